package pubsub

import (
	"fmt"

	"github.com/rpcgen/rpcgen/internal/events"
)

// These errors are matched with errors.Is.
var (
	// ErrNotJoined refuses what a component may do only as a member; see [Join].
	ErrNotJoined = events.ErrNotJoined
	// ErrLeft ends the subscriptions of a component that was cut off for
	// [Semantics.IdleTime]. Its client can join again.
	ErrLeft = events.ErrLeft
	// ErrReplaced ends a client, and its subscriptions, when another connects under its
	// name. Clients that are to share events need names of their own, or none, and a [Queue].
	ErrReplaced = events.ErrReplaced
	// ErrClosed comes after [Subscription.Unsubscribe], [Client.Close],
	// [Client.DeleteQueue] or the end of the client's node.
	ErrClosed = events.ErrClosed
	// ErrPoolFull fails a [Subscription.ChooseFunc] that no further event can reach. The subscription goes on.
	ErrPoolFull = events.ErrPoolFull
)

// A Loss is the error with which [Subscription.Choose] reports the events that
// the subscriber has missed since the last report. The subscription goes on.
type Loss struct {
	// Count is how many events are known to be lost.
	Count int
	// Unknown is true if there may be more: the dispatcher has restarted or
	// forgotten the subscription, or its storage has dropped events unseen.
	Unknown bool
	// Cause is nil unless one of the events had another type or could not be decoded. A
	// [Queue] keeps an event that cannot be decoded, so Count is then zero.
	Cause error
}

func (l *Loss) Error() string {
	if l.Cause != nil {
		return fmt.Sprintf("%s: %v", l.amount(), l.Cause)
	}
	return l.amount()
}

func (l *Loss) amount() string {
	switch {
	case l.Unknown:
		return fmt.Sprintf("an unknown number of events were lost, at least %d", l.Count)
	case l.Count == 0:
		return "an event was passed over"
	case l.Count == 1:
		return "1 event was lost"
	}
	return fmt.Sprintf("%d events were lost", l.Count)
}

// Unwrap returns the Cause.
func (l *Loss) Unwrap() error { return l.Cause }
