package rig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Contender is one way to make echo calls or to pass messages. Its functions run
// in child processes, start their work in the background and never clean up.
type Contender struct {
	About   string
	Options []string
	// Spreads says that Drive makes as many connections as the workload has.
	Spreads bool
	// Serve starts a server and returns its address.
	Serve func(Job) string
	// Drive keeps one call in flight for each slot.
	Drive func(Job, []Slot)
	// Flow stands in for Drive where messages are counted and not timed.
	Flow func(Job, *Counter)
}

// The options that follow a contender's name.
const (
	Deadline  = "deadline" // a fresh context with a timeout for each call
	Debug     = "debug"    // a debug page on each node, which times every call
	Fiber     = "fiber"    // call from a fiber in place of a goroutine
	Inspect   = "inspect"  // the server's middleware sees each request and response
	Metadata  = "metadata" // two keys on each call, which the handler reads
	Mutual    = "mutual"   // the client proves who it is too, as a node always does
	Parallel  = "parallel" // rpc.Parallel in place of rpc.OnLoop
	QUIC      = "quic"     // QUIC alone, for any contender that has the option TCP
	Telemetry = "otel"     // a span and metrics for each call, at both ends
	TCP       = "tcp"      // TLS over TCP alone
	Tuned     = "tuned"    // large windows and buffers, and a pool of stream workers
)

// choices are the options that an entry may have. Unlike c.Options, they do not all go together.
func (c Contender) choices() []string {
	if slices.Contains(c.Options, TCP) {
		return append(slices.Clip(c.Options), QUIC)
	}
	return c.Options
}

func (s Suite) describeContenders() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Contenders)) {
		c := s.Contenders[name]
		fmt.Fprintf(&b, "  %-14s %s", name, c.About)
		for _, option := range c.choices() {
			fmt.Fprintf(&b, " [+%s]", option)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// An Entry is a contender with options.
type Entry struct {
	Name    string
	Options []string
}

func (s Suite) parseEntry(text string) (Entry, error) {
	words := strings.Split(text, "+")
	e := Entry{words[0], words[1:]}
	c, ok := s.Contenders[e.Name]
	if !ok {
		return e, fmt.Errorf("there is no contender %q; choose from\n%s", e.Name, s.describeContenders())
	}
	for _, option := range e.Options {
		if !slices.Contains(c.choices(), option) {
			return e, fmt.Errorf("%s has no option %q, only %v", e.Name, option, c.choices())
		}
	}
	return e, nil
}

func (e Entry) String() string { return strings.Join(append([]string{e.Name}, e.Options...), "+") }

func (e Entry) Has(option string) bool { return slices.Contains(e.Options, option) }

// A ContextMaker returns the context for one call.
type ContextMaker func() (context.Context, context.CancelFunc)

func (e Entry) Contexts() ContextMaker {
	if e.Has(Deadline) {
		return func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(context.Background(), 10*time.Second)
		}
	}
	return func() (context.Context, context.CancelFunc) { return context.Background(), func() {} }
}

// An EchoFunc makes one blocking call. Many run at once.
type EchoFunc func(ctx context.Context, request []byte) ([]byte, error)

// FromGoroutines returns a Drive function with a goroutine for each slot.
func FromGoroutines(dial func(Job) EchoFunc) func(Job, []Slot) {
	return func(j Job, slots []Slot) {
		echoes := Connect(j, func() EchoFunc {
			echo := dial(j)
			// Some libraries connect at the first call.
			ctx, cancel := j.Entry.Contexts()()
			defer cancel()
			Must(echo(ctx, slots[0].Request))
			return echo
		})
		for i := range slots {
			go slots[i].Repeat(j.Entry.Contexts(), echoes[i%len(echoes)])
		}
	}
}

// Connect calls dial for each of the workload's connections, a few at a time.
func Connect[T any](j Job, dial func() T) []T {
	all := make([]T, max(j.Load.Connections, 1))
	var dialers errgroup.Group
	dialers.SetLimit(8)
	for i := range all {
		dialers.Go(func() error {
			all[i] = dial()
			return nil
		})
	}
	Check(dialers.Wait())
	return all
}
