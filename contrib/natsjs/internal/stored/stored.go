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

// A Queue is the record of a work queue. Its place in the events is its consumer's.
//
//rpcgen:message
type Queue struct {
	// ID tells it from an earlier queue of its name.
	ID string
	// Home is the identity of the stream that holds the record.
	Home string
	// Deleted says that what it has stored is being removed.
	Deleted        bool
	Pattern, Type  string
	Filter         events.Filter
	SkipOtherTypes bool
	// Tries is zero until its first worker has come.
	Tries   int
	AckTime time.Duration
	// Stream and Checked are as for a Subscription.
	Stream  string
	Checked uint64
	// Base is added to a sequence number to make an event's ID. It grows when the stream is lost.
	Base uint64
	// Untold says that no worker has learnt of a loss. One has it in its pool, and others
	// leave it to that one until TellBy, in Unix nanoseconds by the server's clock.
	Untold bool
	TellBy int64
	// Witness names the consumer, and the run of a lone server, that count deliveries. An
	// earlier one may have delivered the events with IDs up to Repeats.
	Witness string
	Repeats uint64
}

// A Page has the histories of some of a queue's events. An event that is acknowledged at once gets none.
//
//rpcgen:message
type Page struct {
	// Consumer is the identity of the consumer whose deliveries are counted.
	Consumer  string
	Histories []History
}

// A History is what has become of an event, as of one delivery.
type History struct {
	ID       uint64
	Delivery uint64
	// Tries, Suspect and Doubts are an events.Blame. Until the delivery is returned, they are as its worker's crash would leave them.
	Tries int
	// Returned is true if the worker has given that delivery back.
	Returned bool
	Suspect  bool
	// Failer is the worker of the last try. It leaves the event to others until
	// Until, in Unix nanoseconds by its own clock.
	Failer uint64
	Until  int64
	Doubts uint8
	// Departures are counted from the Unix epoch, by the clocks of the workers that noted them.
	Departures events.Departures `rpc:",optional"`
}
