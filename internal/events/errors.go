package events

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/status"
)

// The errors that package pubsub exports and documents.
var (
	ErrNotJoined = errors.New("the component has not joined")
	ErrLeft      = errors.New("the component has left, after its idle time")
	ErrReplaced  = errors.New("another client has taken over the component's name (to share events, give each its own name and use pubsub.Queue)")
	ErrClosed    = errors.New("the subscription or its client is closed")
	ErrPoolFull  = errors.New("the pool is full of events that do not match")
)

// The refusals of a component that has not joined.
var (
	ErrSubscribeFirst error = status.Errorf(status.FailedPrecondition, "%w: it must subscribe before it publishes", ErrNotJoined)
	ErrPublishFirst   error = status.Errorf(status.FailedPrecondition, "%w: it must publish before it subscribes", ErrNotJoined)
)

// NameTaken refuses a subscription whose client already has one of that name.
func (s *Spec) NameTaken() error {
	return status.Errorf(status.AlreadyExists, "the client has a subscription named %q: give this one another name, with pubsub.Named", s.Name)
}

// OtherType refuses a subscription that would continue one to events of the type earlier.
func (s *Spec) OtherType(earlier string) error {
	return status.Errorf(status.FailedPrecondition, "the subscription %q is to events of the type %s, not %s", s.Name, earlier, s.Type)
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

// Failures counts the enqueued events that have failed, until Flush or Close reports them.
type Failures struct {
	Count int
	First error
}

// Add notes that count events have failed with err. It does nothing if err is nil.
func (f *Failures) Add(count int, err error) {
	if count > 0 && err != nil {
		f.Count, f.First = f.Count+count, cmp.Or(f.First, err)
	}
}

// Take returns an error for the failures since its last call, or nil if there were none.
func (f *Failures) Take() (err error) {
	if f.Count > 0 {
		err = fmt.Errorf("%d of the queued events failed: %w", f.Count, f.First)
	}
	*f = Failures{}
	return err
}
