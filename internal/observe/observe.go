// Package observe is how telemetry and the debug page see a node: each call as it
// begins and ends, and the node's state at one moment.
package observe

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/logs"
)

// An Observer follows every call of a node, those that reach no handler too. Unlike an interceptor it cannot
// change a call, apart from adding metadata and context values. Its methods run on any goroutine, must not wait,
// and must not keep the Call. One that joins a running node may be told of an end without a beginning.
type Observer interface {
	// Begin comes before a call is sent, or before its handler runs or it is refused.
	Begin(*Call)
	// End follows each Begin once. For an incoming call, the caller may have its reply by then.
	End(*Call, error)

	// These two run with a peer's lock held, so they must not use the node.

	// Abandoned says that the caller of an incoming call will not get a handler's outcome. Call.Failure says why.
	Abandoned(*Call)
	// PeerGone is told of each connection that ends and each dial that fails.
	PeerGone(PeerState)
}

// Observers are those of one node.
type Observers struct {
	// Log takes the observers' panics.
	Log *logs.Log
	// MaxMetadata bounds what Call.Set may add.
	MaxMetadata int

	mu   sync.Mutex
	list atomic.Pointer[[]Observer] // copied on write
}

// Add adds o, unless there is an observer of its type. It returns the one that is in the list.
func Add[O Observer](s *Observers, o O) O {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.all() {
		if same, ok := other.(O); ok {
			return same
		}
	}
	s.list.Store(new(append(slices.Clip(s.all()), o)))
	return o
}

// Any reports whether there is an observer. Without one, calls are not even timed.
func (s *Observers) Any() bool { return s.list.Load() != nil }

func (s *Observers) all() []Observer {
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}

// PeerGone tells the observers.
func (s *Observers) PeerGone(p PeerState) {
	for _, o := range s.all() {
		o.PeerGone(p)
	}
}
