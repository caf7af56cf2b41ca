package transport

import (
	"cmp"
	"time"
)

// Timings say how patient a node is with its peers. A zero field has its default.
type Timings struct {
	// Silence is the length of a pause that a connection survives.
	Silence time.Duration
	// Dial is how long a dial waits for an answer.
	Dial time.Duration
	// Backoff is the longest wait between two dials.
	Backoff time.Duration
}

const (
	// MaxTiming bounds each of the Timings.
	MaxTiming = 24 * time.Hour
	// KeepAlivePeriod is the longest that a healthy connection is quiet. It is the
	// same for all nodes, so each can choose its Silence by itself.
	KeepAlivePeriod = 2 * time.Second
	// grace is added to Silence. A pause may start just before a keep-alive, and
	// after it, lost packets have to be sent again.
	grace = KeepAlivePeriod + 750*time.Millisecond

	defaultDial = 5 * time.Second
)

// WithDefaults fills in the zero fields.
func (t Timings) WithDefaults() Timings {
	return Timings{cmp.Or(t.Silence, 7*time.Second), cmp.Or(t.Dial, defaultDial), cmp.Or(t.Backoff, 2*time.Second)}
}

// Notice is the longest that it takes to notice a vanished peer.
func (t Timings) Notice() time.Duration { return t.Silence + grace }

// Accept is how long a listener waits for a dialer. Being quick to give up on
// its own dials does not make a node turn slow callers away.
func (t Timings) Accept() time.Duration { return max(t.Dial, defaultDial) }
