// Package stored is what the streams hold. Every later release must read it.
//
//rpcgen:name rpcgen.natsjs
package stored

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
)

//go:generate go tool rpcgen .

// An Event is a message of the event stream. Its subject gives its topic.
//
//rpcgen:message
type Event struct {
	Publisher string
	Type      string
	Priority  int
	Time      int64 // Unix nanoseconds
	Data      []byte
}

// A Component is the record of a named component. Its next client finds it a
// member if it has subscriptions.
//
//rpcgen:message
type Component struct {
	// Owner is the client that wrote the record. Released says that it has ended.
	Owner    string
	Released bool
	// Idle is how long the component had been idle when the record was written. It is
	// negative if the component was listening, by the time until it would write again.
	Idle          time.Duration
	Subscriptions []Subscription
	// Expired names the subscriptions that the idle time has ended with no client to tell.
	Expired []string
}

// A Subscription is a place in the event stream, in sequence numbers.
type Subscription struct {
	Name string
	Type string
	// Stream is the identity of the stream that the numbers belong to.
	Stream string
	// Rules ascend by From, and there is at least one.
	Rules []Rule
	// Owed holds every event that is not acknowledged. It ascends, and its last span has no end.
	Owed []events.Span
	// Checked is the number up to which the stream's limits have dropped nothing unreported.
	Checked uint64
	// Offered is the number up to which events may have been chosen.
	Offered uint64
	// Untold is the loss that the subscriber has yet to learn of.
	Untold events.Loss
	// Newest is the furthest event that the subscription has passed.
	Newest Mark
}

// A Mark tells an event from one that got its number after the server lost it.
type Mark struct {
	Sequence uint64
	Stored   int64 // Unix nanoseconds, by the server's clock
}

// A Rule selects among the events from one number up to the next rule's.
type Rule struct {
	From           uint64
	Pattern        string
	Filter         events.Filter
	SkipOtherTypes bool
}
