package embedded

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

const (
	// A run and a batch are complete at these sizes, and the queue at this many batches.
	runBytes   = 32 << 10
	batchBytes = 512 << 10
	maxBatches = 8
	// stepBytes is what a step counts for, beside its texts and records.
	stepBytes = 64
	// batchAcks is how many spans and subscriptions one batch acknowledges.
	batchAcks = 4096
)

// An outbox is what a client has yet to get through to the dispatcher.
type outbox struct {
	batches   []*batch
	acks      []protocol.Ack // in no batch yet
	lastBatch uint64
	spare     []byte // the buffer of a finished batch, for reuse

	failures events.Failures
}

// A batch takes steps until it is full, or gets its number by being sent.
type batch struct {
	protocol.Batch // without Steps
	steps          []*step
	records        []byte
	overhead       int
	// inDoubt is true once the dispatcher may have applied it.
	inDoubt bool
	// restores is true if it subscribes again at a dispatcher that has forgotten the client.
	// It takes no acknowledgements, which would be applied before the subscriptions exist.
	restores bool
	settled  bool
}

type step struct {
	protocol.Step     // without Records
	start, end    int // in the batch's records
	// unwatched counts its events that nobody waits for.
	unwatched int
	settled   bool
	err       error
}

func (s *step) publishes() bool { return s.Subscription == 0 }

func (b *batch) complete() bool {
	return b.Number != 0 || b.restores || len(b.records)+b.overhead >= batchBytes
}

// message returns the batch as it is sent.
func (b *batch) message() protocol.Batch {
	m := b.Batch
	m.Steps = make([]protocol.Step, len(b.steps))
	for i, s := range b.steps {
		m.Steps[i] = s.Step
		m.Steps[i].Records = b.records[s.start:s.end]
	}
	return m
}

func (o *outbox) empty() bool { return len(o.batches) == 0 }

func (o *outbox) full() bool {
	return len(o.batches) > maxBatches || len(o.batches) == maxBatches && o.batches[maxBatches-1].complete()
}

func (o *outbox) holds(such func(*batch) bool) bool { return slices.ContainsFunc(o.batches, such) }

// open returns the batch that takes the next step.
func (o *outbox) open() *batch {
	if o.empty() || o.batches[len(o.batches)-1].complete() {
		o.batches, o.spare = append(o.batches, &batch{records: o.spare}), nil
	}
	return o.batches[len(o.batches)-1]
}

func (o *outbox) addStep(message protocol.Step) *step {
	b, s := o.open(), &step{Step: message}
	b.steps, b.overhead = append(b.steps, s), b.overhead+stepBytes+len(s.Topic)+len(s.Type)+len(s.DeleteQueue)
	if s.Subscribe != nil {
		b.overhead += 4*events.MaxName + len(s.Subscribe.Spec.Filter)*events.MaxText
	}
	return s
}

// loadAcks moves acknowledgements into the first batch, or if they are too many
// for one, some of them into a new batch before it.
func (o *outbox) loadAcks() {
	var acks []protocol.Ack
	for room := batchAcks; room > 0 && len(o.acks) > 0; {
		ack := o.acks[0]
		if len(ack.Events) > room {
			ack.Events, o.acks[0].Events = ack.Events[:room], ack.Events[room:]
		} else {
			o.acks = dropFirst(o.acks, 1)
		}
		acks, room = append(acks, ack), room-len(ack.Events)-1
	}
	if len(o.acks) > 0 {
		o.batches = slices.Insert(o.batches, 0, new(batch))
	}
	o.batches[0].Acks = acks
}

// acknowledges reports whether acks have anything that a dispatcher needs: acknowledged
// events, or if it keeps events, a loss that a subscriber has been told of.
func acknowledges(acks []protocol.Ack, keeps bool) bool {
	return slices.ContainsFunc(acks, func(a protocol.Ack) bool {
		return a.Outcome == protocol.Acknowledged && a.Demand == nil && (keeps || len(a.Events) > 0)
	})
}

// addEvent returns the step that p has become part of.
func (o *outbox) addEvent(p *events.Publication) (s *step) {
	b := o.open()
	if len(b.steps) > 0 {
		s = b.steps[len(b.steps)-1]
	}
	if s == nil || s.Topic != p.Topic || s.Type != p.Type || s.end-s.start+len(p.Data) > runBytes {
		s = o.addStep(protocol.Step{Topic: p.Topic, Type: p.Type})
		s.start = len(b.records)
	}
	b.records = appendRecord(b.records, p)
	s.end = len(b.records)
	return s
}

func (o *outbox) settle(s *step, err error) {
	s.settled, s.err = true, err
	o.failures.Add(s.unwatched, err)
}

// failSteps fails the steps of b that which picks, and takes them out.
func (o *outbox) failSteps(b *batch, err error, which func(*step) bool) {
	b.steps = slices.DeleteFunc(b.steps, func(s *step) bool {
		if which(s) {
			o.settle(s, err)
		}
		return s.settled
	})
}
