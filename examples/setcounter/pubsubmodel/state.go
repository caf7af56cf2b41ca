package pubsubmodel

import (
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// Rules are the parameters, which never change.
type Rules struct {
	pubsub.Semantics
	// Backlog is pubsub.Limits.Backlog, with zero for no limit.
	Backlog int
	// Tries is how many the queue gives an event. Its time for an acknowledgement is the idle time, if there is one.
	Tries int
	// Interests are what subscribers can ask for, by name.
	Interests map[string]Interest
}

// An Interest is a subscription's topic and options.
type Interest struct {
	Pattern string
	Order   pubsub.PoolOrder
	Size    int
	Rank    int
	// Accepts is the content filter, if there is one.
	Accepts func(value int) bool
}

// A State is a dispatcher with its clients. The zero State has no members, and
// every component is connected.
type State struct {
	// Members has the number of ticks for which each has been idle.
	Members map[string]int
	Links   map[string]Link
	// Subscriptions are in order of arrival.
	Subscriptions []Subscription
	// Ended says why a subscriber's latest subscription is over, for its client.
	Ended map[Subscriber]ending
	// Expired has the subscriptions that the idle time has ended with no client to tell.
	Expired map[Subscriber]bool
	Queue   Queue
}

// A Link is the state of a component's connection.
type Link string

// The states of a link.
const (
	Up Link = ""
	// Broken is on its way up again. What was sent before may still arrive.
	Broken Link = "broken"
	// Cut carries nothing until it is mended.
	Cut Link = "cut"
	// Closed has no client.
	Closed Link = "closed"
)

// A Subscriber names a subscription: "component", or "component/name".
type Subscriber string

// Component returns the subscription's owner.
func (s Subscriber) Component() string {
	component, _, _ := strings.Cut(string(s), "/")
	return component
}

// A Subscription has both the dispatcher's part and the client's.
type Subscription struct {
	Who      Subscriber
	Interest string
	// Waiting are at the dispatcher or on their way. Both lists are oldest first.
	Waiting, Pool []Entry
	// Taken are the values of the best-effort events that are chosen, and so in no
	// pool, and that have not been acknowledged.
	Taken []int
	// Missed counts the losses that the client has yet to hear of, and Lost those
	// that it has yet to report.
	Missed, Lost int
	// Gap is true if it has yet to report a loss of unknown size.
	Gap bool
}

// An Event is what is published. Values tell events apart.
type Event struct {
	Value     int
	Topic     string
	Publisher string
	Priority  int
	// Foreign is true if its type is not the one that subscribers take.
	Foreign bool
}

// An Entry is an event as one subscription holds it.
type Entry struct {
	Event
	// Chosen entries are not on offer.
	Chosen bool
	// Held is true if the present client has chosen it, and so can acknowledge it.
	Held bool
	Past past
}

// A past decides whether an event is marked as redelivered.
type past string

const (
	fresh past = ""
	// inDoubt was never chosen, but the back end need not know that.
	inDoubt past = "in doubt"
	seen    past = "seen"
)

type ending string

const (
	closed   ending = "closed"
	left     ending = "left"
	replaced ending = "replaced"
)

func (e ending) err() error {
	switch e {
	case closed:
		return pubsub.ErrClosed
	case left:
		return pubsub.ErrLeft
	case replaced:
		return pubsub.ErrReplaced
	}
	return nil
}

// Live returns the subscription that who's client has open, or nil.
func (s *State) Live(who Subscriber) *Subscription {
	if s.Ended[who] != "" {
		return nil
	}
	return s.find(who)
}

func (s *State) find(who Subscriber) *Subscription {
	i := slices.IndexFunc(s.Subscriptions, func(sub Subscription) bool { return sub.Who == who })
	if i < 0 {
		return nil
	}
	return &s.Subscriptions[i]
}

func (s *State) ownedBy(component string) (owned []*Subscription) {
	for i := range s.Subscriptions {
		if sub := &s.Subscriptions[i]; sub.Who.Component() == component {
			owned = append(owned, sub)
		}
	}
	return owned
}

// Held returns the values of the events that who can acknowledge.
func (s *State) Held(who Subscriber) (values []int) {
	if sub := s.Live(who); sub != nil {
		values = slices.Clone(sub.Taken)
		for _, e := range sub.Pool {
			if e.Held {
				values = append(values, e.Value)
			}
		}
	}
	return values
}
