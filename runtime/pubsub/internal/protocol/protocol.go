// Package protocol holds the calls from a client to the embedded dispatcher.
//
// A client has one stream, on which everything comes down, and one call at a
// time, in which everything goes up. Each carries whatever has gathered since the last.
//
//rpcgen:name rpcgen.pubsub
package protocol

import (
	"context"
	"iter"

	"github.com/rpcgen/rpcgen/internal/events"
)

//go:generate go tool rpcgen .

// Dispatcher passes events from publishers to subscribers.
//
//rpcgen:service
type Dispatcher interface {
	// Attach starts with a Welcome or a Replaced, and supersedes the client's earlier streams.
	Attach(ctx context.Context, hello Hello) iter.Seq2[Delivery, error]
	// Send applies a batch, unless it has the number of the one before. It fails
	// with Aborted, and does nothing, unless that attempt to attach is the latest.
	// The stream need not be open still.
	Send(ctx context.Context, client, attempt uint64, batch Batch) (Receipt, error)
}

// Hello opens a stream.
type Hello struct {
	Name string
	// Client is random, and Since is when it first connected, in Unix nanoseconds.
	Client uint64
	Since  int64
	// Attempt counts the client's streams from 1.
	Attempt   uint64
	Positions []Position
	// LastLife is the Life of the last dispatcher at this address that could keep events
	// and welcomed a client of the same node, or zero.
	LastLife uint64
}

// A Position is the ID of the last event that has reached a subscription.
type Position struct{ Subscription, Received uint64 }

// A Welcome answers a Hello.
type Welcome struct {
	// Stay is another than before if the dispatcher has forgotten the client.
	Stay     uint64
	Keep     bool
	IdleTime int64
	// Life tells this run of the dispatcher from others.
	Life uint64
	// Queues is false for a dispatcher from before work queues, which would ignore their fields.
	Queues bool
}

// A Delivery is an item of the stream.
type Delivery struct {
	Welcome  *Welcome
	Replaced bool
	Parcels  []Parcel
	// Flushed is the number of a batch whose Flush is complete with this item.
	Flushed uint64
}

// A Parcel is the news for one subscription.
type Parcel struct {
	Subscription uint64
	// Lost counts all the events that it has lost.
	Lost uint64
	// Left ends it, because the component was idle.
	Left bool
	Runs []Run
	// OtherType is set if an event that it has newly lost had that type.
	OtherType string
	// Gaps counts all its losses of unknown size.
	Gaps uint64
	// The rest is for a queue's worker. Round grows whenever the queue takes back all
	// its events, Recall asks for unchosen ones, and Deleted says that the queue is gone.
	Round           uint64
	Recall, Deleted bool
}

// A Run is events with consecutive IDs.
type Run struct {
	Topic, Publisher string
	First            uint64
	Redelivered      bool
	// Records has, for each event, its priority as a signed varint, its time in
	// eight bytes of little-endian Unix nanoseconds, and its value after a varint length.
	Records []byte
	Try     int32
}

// A Batch is applied in the order of its fields.
type Batch struct {
	Number uint64
	// Rejoin makes a client that the dispatcher had forgotten a member again.
	Rejoin bool
	Acks   []Ack
	Steps  []Step
	Flush  bool
	Close  bool
}

// An Ack acknowledges events, each once, and reports of loss.
type Ack struct {
	Subscription uint64
	Events       []events.Span
	// Told is how much of Parcel.Lost the subscriber has been told, and ToldGaps of Parcel.Gaps.
	Told, ToldGaps uint64
	// A queue's worker reports with one Ack for each Outcome, and a last one with its
	// Demand. Of those from an earlier Round, only the acknowledgements bind the queue.
	Outcome Outcome
	Demand  *events.Demand
	Round   uint64
}

// An Outcome says what has become of a queue's events, as in [events.Report].
type Outcome uint8

// The outcomes.
const (
	Acknowledged Outcome = iota
	Chosen
	Refused
	Failed
	Returned
	Abandoned
)

// A Step publishes Records, as in a Run, starts or ends a subscription, or deletes a queue.
type Step struct {
	Topic, Type string
	Records     []byte

	// Subscription is the client's number for it. Numbers grow.
	Subscription uint64
	Subscribe    *Subscribe
	// Undo ends it as though it had not been started, which keeps one that it continued.
	Undo bool

	DeleteQueue string
}

// Subscribe starts a subscription.
type Subscribe struct {
	Spec events.Spec
	// If the dispatcher had forgotten it, these say where it stood. Unacknowledged
	// counts the events in its pool.
	Received, Unacknowledged, Lost, Told, Gaps, ToldGaps uint64
}

// A Receipt answers a Batch.
type Receipt struct {
	Refusals []Refusal
	Member   bool
	// Continued lists the new subscriptions that an earlier client had started.
	Continued []uint64
}

// A Refusal says why a step has had no effect.
type Refusal struct {
	Step      int
	Code      uint32
	Text      string
	NotJoined bool
}
