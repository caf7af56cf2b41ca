package pubsub

import (
	"context"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A PoolOrder says which event of a pool is chosen next.
type PoolOrder uint8

const (
	// FIFO chooses the oldest.
	FIFO = PoolOrder(events.FIFO)
	// Stack chooses the newest.
	Stack = PoolOrder(events.Stack)
	// ByPriority chooses the oldest of those with the highest [Priority].
	ByPriority = PoolOrder(events.ByPriority)
)

const defaultPoolSize = 1 << 16

// A SubscribeOption configures [Topic.Subscribe]. A [Filter] is one, and of
// several filters all must hold.
type SubscribeOption interface{ applyTo(*subscribing) }

type subscribing struct {
	events.Spec
	filters []Filter
}

type subscribeOption func(*subscribing)

func (o subscribeOption) applyTo(s *subscribing) { o(s) }

// Pool sets the order of a subscription's pool, and how many events it holds:
// from 1 to 4,194,304. The default is FIFO and 65,536. A pool is also full with 64 MiB.
func Pool(order PoolOrder, size int) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.PoolOrder, s.PoolSize = events.Order(order), size })
}

// Rank sets a subscriber's priority, for [NotifyByPriority]. The default is 0.
func Rank(rank int) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.Priority = rank })
}

// Named names a subscription, so that a component can have several to one topic.
// The default is its topic's name.
func Named(name string) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.Name = name })
}

// SkipOtherTypes passes over events of other types, for a wildcard whose topics
// carry several. That includes the subscription's own type under another name.
func SkipOtherTypes() SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.SkipOtherTypes = true })
}

// Subscribe returns a subscription to the events that the dispatcher accepts from
// now on. Only the call is bound to ctx. It fails with AlreadyExists if the client
// has a subscription of that name.
//
// If an earlier client of the component has left one of that name, this one
// continues it. Its events are kept, and the topic and options apply to new ones.
// One of another type is refused, with FailedPrecondition.
func (t *Topic[T]) Subscribe(ctx context.Context, c *Client, options ...SubscribeOption) (*Subscription[T], error) {
	if t.badPattern != nil {
		return nil, t.badPattern
	}
	s := subscribing{Spec: events.Spec{Name: t.name, Pattern: t.name, Type: t.typeName, PoolSize: defaultPoolSize}}
	for _, option := range options {
		option.applyTo(&s)
	}
	var err error
	if s.Filter, err = compile(t.codec, s.filters); err != nil {
		return nil, err
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	inbox, err := c.backend().Subscribe(ctx, s.Spec)
	if err != nil {
		return nil, err
	}
	return &Subscription[T]{c, inbox, t.codec}, nil
}

// A Subscription is a subscriber's pool of events. Several fibers or goroutines
// may choose from it, and each event goes to one of them.
type Subscription[T any] struct {
	client *Client
	inbox  *events.Inbox
	codec  wire.Codec[T]
}

// An Event is a published value, as one subscriber has it.
type Event[T any] struct {
	Value T
	// Topic is where it was published, without wildcards.
	Topic string
	// Publisher is the name of the component that published it.
	Publisher string
	Priority  int
	// Time is when it was published, by the publisher's clock.
	Time time.Time
	// ID grows, within a subscription, in the order that the dispatcher accepted the
	// events. It is the same on redelivery.
	ID uint64
	// Redelivered is true if the event may have been chosen before.
	Redelivered bool

	inbox *events.Inbox
	slot  events.Slot
}

// Ack removes the event from its pool under [UntilAcknowledged], and does not wait:
// acknowledgements travel in batches, and [Client.Flush] waits for them. A second
// Ack is harmless. Under [BestEffort] none is needed, and one only counts as
// activity for [Semantics.IdleTime].
func (e Event[T]) Ack() {
	if e.inbox != nil {
		e.inbox.Ack(e.slot, e.ID)
	}
}

// Choose waits for an event that has not been chosen, and returns the next in the
// pool's order. Under [BestEffort] that frees the event's place in the pool. Under
// [UntilAcknowledged] it keeps its place until [Event.Ack].
//
// If events have been lost, it first returns a *[Loss], and can be called again.
// What is there already is returned even if ctx has ended. Once the subscription
// has ended, its pool is empty and the error is [ErrClosed], [ErrLeft] or [ErrReplaced].
func (s *Subscription[T]) Choose(ctx context.Context) (Event[T], error) {
	var e events.Event
	slot, loss, err := s.inbox.Choose(ctx, &e)
	if err != nil {
		return Event[T]{}, err
	}
	if slot == 0 {
		return Event[T]{}, &Loss{Count: int(loss.Count), Unknown: loss.Unknown, Cause: s.inbox.TakeCause()}
	}
	value, err := s.codec.Decode(e.Data, wire.Options{})
	if err != nil {
		s.inbox.Ack(slot, e.ID)
		return Event[T]{}, &Loss{Count: 1, Cause: fmt.Errorf("decoding what %q published on %q: %w", e.Origin.Publisher, e.Origin.Topic, err)}
	}
	return Event[T]{
		Value: value, Topic: e.Origin.Topic, Publisher: e.Origin.Publisher, Priority: e.Priority,
		Time: time.Unix(0, e.Time), ID: e.ID, Redelivered: e.Redelivered, inbox: s.inbox, slot: slot,
	}, nil
}

// Continued reports whether the subscription goes on from an earlier client's. If a
// component expects that and it is false, the dispatcher has restarted or the
// component had left, and whatever was kept for it is gone. A [Loss] says so too,
// unless every node that knew the earlier dispatcher has restarted as well or stays
// away: nothing then tells this subscription from a first one.
func (s *Subscription[T]) Continued() bool { return s.inbox.Continued }

// Len returns the number of events in the pool. Under [UntilAcknowledged] that
// includes those that are chosen and not acknowledged.
func (s *Subscription[T]) Len() int { return s.inbox.Len() }

// Unsubscribe ends the subscription and discards its events, at the dispatcher
// too. If ctx ends first, that still happens once the dispatcher is reached. On a
// subscription that has ended, it does nothing.
func (s *Subscription[T]) Unsubscribe(ctx context.Context) error {
	return s.client.backend().Unsubscribe(ctx, s.inbox)
}
