// Package stream is one side's view of a call's items, in both directions: the sender's
// credit, the items that have arrived, and the window that the receiver offers.
package stream

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// firstWindow is the credit that a sender starts with. The protocol fixes it.
	firstWindow = 256 << 10
	maxWindow   = 8 << 20
	// fairShare is how much a fiber sends or receives before it lets others run.
	fairShare = 64 << 10
)

// ErrOver is what sending returns when the call has ended.
var ErrOver = status.Errorf(status.Canceled, "the call is over")

// A Carrier is the connection's part in a stream.
type Carrier interface {
	// Queue takes over an item that there is credit for, unless it returns an error.
	Queue(ctx context.Context, item *buffer.Buffer) error
	// QueueEnd follows the last item of a request stream.
	QueueEnd()
	// Grant gives the sender credit, and returns how much of the asked growth it has added.
	Grant(Grant) (growth int)
}

// A Grant returns credit for what has been read.
type Grant struct {
	Read int
	// Growth is what the receiver would add to its window.
	Growth int
	// Wants asks for an item that is over the budget, and Got says that the last Grant did.
	Wants, Got bool
}

// A Stream has one sender and one receiver. The methods that return a signal are
// for the connection, which must raise it, unless it is nil.
type Stream struct {
	// Writable wakes the sender, which may be waiting in Carrier.Queue.
	Writable sched.Signal
	readable sched.Signal
	// CheckSent and CheckReceived, if set before the stream is used, can object to each item.
	CheckSent, CheckReceived func(item []byte) error

	mu       sync.Mutex
	carrier  Carrier // nil until the call is sent, and fixed once used is set
	credit   int
	used     bool   // something was sent, so the call cannot move to another member
	header   []byte // not nil once it has come
	arrived  []mux.Arrival
	blocked  bool  // the sender waits until those have been read
	inputEnd error // io.EOF, or why the items stop
	over     error // why nothing more can be sent

	receiver

	// Only the sender touches these.
	allowance int // taken from credit, and never negative
	sent      int
}

// Attach is called when the call is sent, or arrives.
func (s *Stream) Attach(c Carrier) {
	s.mu.Lock()
	s.carrier, s.credit = c, firstWindow
	s.mu.Unlock()
	s.Writable.Raise()
}

// Used reports whether either side has sent something. The carrier is then fixed.
func (s *Stream) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Rewind readies the stream for another attempt, unless this one has used it.
func (s *Stream) Rewind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.used {
		s.carrier, s.credit = nil, 0
	}
	return !s.used
}

// Finish ends both directions. Items that have arrived can still be received,
// and then comes why, which is io.EOF for a clean end.
func (s *Stream) Finish(why error) {
	s.mu.Lock()
	s.over, s.inputEnd = cmp.Or(s.over, why), cmp.Or(s.inputEnd, why)
	s.mu.Unlock()
	s.Writable.Raise()
	s.readable.Raise()
}

// Take takes in a frame of the kind More, Blocked, Item or End. Large has an item that is compressed, or too large to pack.
func (s *Stream) Take(f *frame.Frame, large *buffer.Buffer) (wake *sched.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case f.Kind == frame.More:
		s.credit = min(s.credit+int(min(f.Size, 1<<30)), maxWindow)
		return &s.Writable
	case s.inputEnd != nil:
		return nil
	case f.Kind == frame.Blocked:
		s.blocked, s.used = true, true
	case f.Kind == frame.End:
		s.inputEnd = io.EOF
	default:
		awake := len(s.arrived) > 0
		if s.used = true; large != nil {
			s.arrived = append(s.arrived, mux.Whole(large))
		} else {
			s.arrived = mux.Pack(s.arrived, f.Payload)
		}
		if awake {
			return nil
		}
	}
	return &s.readable
}

// TakeHeader takes in the response's header. It returns nil if there has been one.
func (s *Stream) TakeHeader(header []byte) (wake *sched.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.header != nil {
		return nil
	}
	s.header, s.used = append([]byte{}, header...), true
	return &s.readable
}
