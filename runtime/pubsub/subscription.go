package pubsub

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/cases"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/loop"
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
	named   bool
	queueing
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
// The default is its topic's name, or one made from the name of its [Queue].
func Named(name string) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.Name, s.named = name, true })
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
	if err := cmp.Or(s.joinQueue(), s.Check()); err != nil {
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
	// Try says which of a [Queue]'s tries this is, from 1. For a dead letter it is the
	// number of tries that it had. Otherwise it is zero.
	Try int

	inbox  *events.Inbox
	ticket events.Ticket
}

// Ack removes the event from its pool under [UntilAcknowledged], and does not wait:
// acknowledgements travel in batches, and [Client.Flush] waits for them. A second
// Ack is harmless. Under [BestEffort] none is needed, except in a [Queue].
//
// In a queue, the first of Ack and [Event.Refuse] counts. An Ack that comes after its time
// or after a reconnect still settles the event, unless that has become a dead letter, but
// another worker may have it by then. Call Ack before Unsubscribe or Close.
func (e Event[T]) Ack() {
	if e.inbox != nil {
		e.inbox.Ack(e.ticket)
	}
}

// Choose waits for an event that has not been chosen, and returns the next in the
// pool's order. Under [BestEffort] that frees the event's place in the pool. Under
// [UntilAcknowledged] it keeps its place until [Event.Ack].
//
// If events have been lost, it first returns a *[Loss], and can be called again.
// What is there already is returned even if ctx has ended. Once the subscription
// has ended, its pool is empty and the error is [ErrClosed], [ErrLeft] or [ErrReplaced].
func (s *Subscription[T]) Choose(ctx context.Context) (event Event[T], err error) {
	var e events.Event
	ticket, loss, err := s.inbox.Choose(ctx, &e)
	if err == nil {
		err = s.deliver(&event, &e, ticket, loss)
	}
	return event, err
}

// ChooseFunc is [Subscription.Choose] by the subscriber's own rule. It waits until match
// holds for an event, and of all such events takes the least by compare, as slices.MinFunc
// does. Of equals it takes the next in the pool's order. A nil match holds for every event,
// and a nil compare finds all equal. The other events stay in the pool.
//
// The functions run on the caller with no lock held. They must not change an event, and
// cannot acknowledge it. A call does not ask match again about an event that it has turned
// down, unless that is delivered again, but the next call does. With compare, or in a pool that
// is [ByPriority], each call goes through the whole pool, so a small [Pool] is faster. An event is
// decoded once for all rules, and again for the caller that takes it.
//
// Events that nobody chooses fill the pool. Under [BestEffort], that leads to a [Loss].
// Otherwise ChooseFunc fails with [ErrPoolFull] once the pool has been full for a second,
// with no event that matches and none that is chosen.
func (s *Subscription[T]) ChooseFunc(ctx context.Context, match func(Event[T]) bool, compare func(a, b Event[T]) int) (event Event[T], err error) {
	if match == nil && compare == nil {
		return s.Choose(ctx)
	}
	rule := events.Rule[Event[T]]{Match: match, Compare: compare, Decode: func(e *events.Event) *Event[T] {
		if offered := new(Event[T]); s.decode(offered, e) == nil {
			return offered
		}
		return nil
	}}
	var e events.Event
	ticket, loss, err := rule.Choose(ctx, s.inbox, &e)
	if err == nil {
		err = s.deliver(&event, &e, ticket, loss)
	}
	return event, err
}

// OnChoose is a case of [loop.Select] that does what [Subscription.Choose] does, and passes the
// result to then. Unless the case is taken, nothing is chosen. Once the subscription has
// ended it is always ready. On a nil subscription it is never ready.
func (s *Subscription[T]) OnChoose(then func(Event[T], error)) loop.Case {
	if s == nil {
		return loop.Case{}
	}
	return cases.New(events.Source{Inbox: s.inbox, Then: func(e events.Event, ticket events.Ticket, loss events.Loss, err error) {
		var event Event[T]
		if err == nil {
			err = s.deliver(&event, &e, ticket, loss)
		}
		if then != nil {
			then(event, err)
		}
	}})
}

// deliver fills in the chosen event, or returns a Loss. An Event is large, and returning it would cost a copy.
func (s *Subscription[T]) deliver(event *Event[T], e *events.Event, ticket events.Ticket, loss events.Loss) error {
	if ticket == (events.Ticket{}) {
		return &Loss{Count: int(loss.Count), Unknown: loss.Unknown, Cause: s.inbox.TakeCause()}
	}
	err := s.decode(event, e)
	if err == nil {
		event.inbox, event.ticket = s.inbox, ticket
		return nil
	}
	report := &Loss{Cause: fmt.Errorf("decoding what %q published on %q: %w", e.Origin.Publisher, e.Origin.Topic, err)}
	switch queue := s.inbox.Spec().Queue; {
	case queue == nil:
		report.Count = 1
		s.inbox.Ack(ticket)
	case !queue.Dead:
		_ = s.inbox.Refuse(ticket) // It fails only outside a queue.
	}
	return report
}

// decode leaves event as it is if it fails.
func (s *Subscription[T]) decode(event *Event[T], e *events.Event) error {
	value, err := s.codec.Decode(e.Data, wire.Options{})
	if err == nil {
		event.Value, event.Topic, event.Publisher, event.Priority = value, e.Origin.Topic, e.Origin.Publisher, e.Priority
		event.Time, event.ID, event.Redelivered, event.Try = time.Unix(0, e.Time), e.ID, e.Redelivered, int(e.Try)
	}
	return err
}

// Continued reports whether the subscription goes on from an earlier client's. If a
// component expects that and it is false, the dispatcher has restarted or the
// component had left, and whatever was kept for it is gone. A [Loss] says so too,
// unless every node that knew the earlier dispatcher has restarted as well or stays
// away: nothing then tells this subscription from a first one.
//
// For a worker, it reports whether an earlier worker had made the [Queue].
func (s *Subscription[T]) Continued() bool { return s.inbox.Continued }

// Len returns the number of events in the pool. Under [UntilAcknowledged] that
// includes those that are chosen and not acknowledged.
func (s *Subscription[T]) Len() int { return s.inbox.Len() }

// Unsubscribe ends the subscription and discards its events, at the dispatcher
// too. A worker of a [Queue] gives its events back instead. If ctx ends first, that still
// happens once the dispatcher is reached. On a subscription that has ended, it does nothing.
func (s *Subscription[T]) Unsubscribe(ctx context.Context) error {
	return s.client.backend().Unsubscribe(ctx, s.inbox)
}
