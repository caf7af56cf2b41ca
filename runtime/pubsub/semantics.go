package pubsub

import (
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Semantics are a dispatcher's parameters. The zero value is best effort, with
// components that join by either means and leave by unsubscribing. A back end
// refuses, with the code Unimplemented, a parameter that it cannot honour.
type Semantics struct {
	Order    Order
	Join     Join
	Delivery Delivery
	// IdleTime says how a member leaves. If it is zero, a member leaves by ending
	// its last subscription.
	//
	// Otherwise it leaves once it has neither published nor listened for this long. It
	// listens while its client is connected and has a subscription, even if no event comes
	// or it chooses none. The subscriptions of a component that leaves end with [ErrLeft], and
	// their events are discarded. Those of a [Queue] go to other workers.
	IdleTime time.Duration
}

// An Order says in which order the dispatcher notifies the subscribers of an
// event. It sends in that order and waits for none of them, so subscribers on
// different nodes can still overtake each other.
type Order uint8

const (
	// NotifyInAnyOrder leaves the order to the back end.
	NotifyInAnyOrder Order = iota
	// NotifyByArrival goes from the oldest subscription to the newest.
	NotifyByArrival
	// NotifyByPriority goes from the highest [Rank] to the lowest, and then by arrival.
	NotifyByPriority
	// NotifyAtRandom draws a new order each time.
	NotifyAtRandom
)

// Join says what makes a component a member. Connecting does not.
type Join uint8

const (
	// JoinByEither makes it one when it first subscribes or publishes.
	JoinByEither Join = iota
	// JoinBySubscribing refuses the events of a non-member, with [ErrNotJoined].
	JoinBySubscribing
	// JoinByPublishing refuses the subscriptions of a non-member, with [ErrNotJoined].
	JoinByPublishing
)

// Delivery says what becomes of an event that a subscriber cannot take now. It does
// not apply to a [Queue], which always keeps its events until they are acknowledged.
type Delivery uint8

const (
	// BestEffort delivers an event at most once. It is lost if the subscriber is not
	// connected. When an event comes to a full pool, the one that would be chosen
	// last is lost, which may be the newcomer. Choosing an event frees its place.
	BestEffort Delivery = iota
	// UntilAcknowledged keeps an event at the dispatcher until the subscriber has
	// acknowledged it. Events that the pool has no room for wait there, and enter
	// it oldest first. Past [Limits.Backlog], new ones are lost.
	//
	// After a reconnect, events that were chosen and not acknowledged can be chosen
	// again. A named component's subscriptions outlast its client: the next client
	// of that name gets their events by subscribing again.
	UntilAcknowledged
)

// Check returns an error if a parameter has no meaning.
func (s Semantics) Check() error {
	if s.Order > NotifyAtRandom || s.Join > JoinByPublishing || s.Delivery > UntilAcknowledged || s.IdleTime < 0 {
		return rpc.Errorf(rpc.InvalidArgument, "a parameter is out of range in %+v", s)
	}
	return nil
}
