// Package events is what the back ends of runtime/pubsub have in common: the
// interface that they implement, topic matching, content filters, and the
// subscriber's pool with its reports of loss and its part in a work queue.
//
// A back end makes its *pubsub.Client with opaque.New[pubsub.Client](backend).
package events

import (
	"cmp"
	"context"
)

// The limits that hold on every back end.
const (
	// MaxEvent is the size of an encoded value.
	MaxEvent = 1 << 20
	// MaxName is the length of a topic, and of a component's, subscription's or type's name.
	MaxName = 255
	// MaxPool is the most events that a pool can be made for.
	MaxPool = 1 << 22
	// PoolBytes is how many bytes of encoded values make a pool full.
	PoolBytes = 64 << 20
	// Envelope is the most that a back end counts towards PoolBytes for an event, beside its data.
	Envelope = 24
)

// A Backend is one component's connection to a dispatcher. Its methods are
// called from any goroutine or fiber, with arguments that have been checked, and
// do what the methods of pubsub's Topic, Subscription and Client document.
type Backend interface {
	// Publish queues p, and with wait, waits until the dispatcher has accepted it.
	// It must not keep p.Data.
	Publish(ctx context.Context, p Publication, wait bool) error
	// Subscribe returns the inbox that the back end fills from now on.
	Subscribe(ctx context.Context, spec Spec) (*Inbox, error)
	// Unsubscribe ends the subscription of that inbox, and the inbox.
	Unsubscribe(ctx context.Context, inbox *Inbox) error
	// DeleteQueue fails with [NoQueue], or ends the queue's inboxes everywhere with [Queue.Deleted].
	DeleteQueue(ctx context.Context, name string) error
	Flush(ctx context.Context) error
	// Close ends every inbox.
	Close(ctx context.Context) error
}

// A Publication is an event on its way to the dispatcher.
type Publication struct {
	Topic, Type string
	Priority    int
	Time        int64 // Unix nanoseconds
	Data        []byte
}

// A Spec describes a subscription.
type Spec struct {
	// Name is unique within the component.
	Name          string
	Pattern, Type string
	Filter        Filter
	// Priority is the subscriber's, for the order of notification.
	Priority  int
	PoolSize  int
	PoolOrder Order
	// SkipOtherTypes passes over the events of other types, which are otherwise lost.
	SkipOtherTypes bool
	// Queue is nil unless the subscription shares a work queue. It then ends with its client.
	Queue *Queue
}

// An Origin says where an event was published. Many events share one, so it never changes.
type Origin struct{ Topic, Publisher string }

// An Event is on its way to a subscriber.
type Event struct {
	// ID is above zero, grows in the order of acceptance, and stays the same on redelivery.
	ID          uint64
	Origin      *Origin
	Priority    int
	Time        int64 // Unix nanoseconds
	Data        []byte
	Redelivered bool
	// Try is one more than the tries that a queue's event has used up. For a dead letter it is all of them.
	Try int32
}

// Check returns an error unless a back end can rely on the spec.
func (s *Spec) Check() error {
	switch err := s.checkQueue(); {
	case err != nil:
		return err
	case s.Name == "":
		return invalid("the subscription's name is empty")
	case s.PoolSize < 1 || s.PoolSize > MaxPool:
		return invalid("a pool holds from 1 to %d events, not %d", MaxPool, s.PoolSize)
	case s.PoolOrder > ByPriority:
		return invalid("there is no pool order %d", s.PoolOrder)
	}
	return cmp.Or(CheckPattern(s.Pattern), CheckName("subscription's name", s.Name), CheckName("type's name", s.Type), s.Filter.Check())
}
