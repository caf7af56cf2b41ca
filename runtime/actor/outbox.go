package actor

import (
	"errors"
	"maps"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

const (
	// A sender waits while an outbox holds this much.
	outboxRecords = 1 << 15
	outboxBytes   = 4 * batchBytes
	// minQuota is the fewest records that are offered to a mailbox which has been full.
	minQuota         = 16
	maxSpareOutboxes = 256
	maxSpareBytes    = 64 << 10
)

// An outbox holds what this node has for one actor, until the actor's node says
// that it is in the mailbox. Nothing is ever forwarded: an outbox follows its actor
// from session to session, with at most one parcel under way, and that keeps the order.
//
// It exists only while it holds something, and is guarded by the system's lock.
type outbox struct {
	sys     *System
	to      ID
	kind    anyKind // nil until it has had a message
	session *outSession
	turn    ring.Link[outbox] // on the session's list of ready ones

	signals []protocol.Signal
	mail    []byte
	head    int // the offset in mail of the first record that is still to go
	records int
	quota   int // the most records for the next parcel

	inFlight bool // a parcel is under way
	parked   bool // the actor has refused a parcel, so nothing is sent until a notice comes
	woken    bool // a notice has come while the parcel was under way

	// These count records, and go on counting when the outbox is used again.
	added, settled uint64
	// senders has the value of added after the last message of each actor that can move.
	senders map[*cell]uint64
	changed sched.Cond
	// room wakes one sender, who wakes the next.
	room sched.Cond
}

func (o *outbox) addRecord(r record) {
	o.mail = r.appendTo(o.mail)
	o.records++
	o.added++
	if o.session == nil {
		o.schedule()
	}
}

func (o *outbox) addSignal(signal protocol.Signal) {
	o.signals = append(o.signals, signal)
	o.wake()
}

// wake has the outbox try again, at the place where its actor now is.
func (o *outbox) wake() {
	if o.inFlight {
		o.woken = true
		return
	}
	o.parked = false
	o.schedule()
}

// schedule queues an outbox that is not in flight with the session for its actor's node,
// or retires it if it is empty.
func (o *outbox) schedule() {
	s := o.sys
	if o.records == 0 && len(o.signals) == 0 {
		s.outboxes.retire(o)
		return
	}
	if ses := s.outbound.to(s.places.of(o.to).Node); ses != o.session {
		o.turn.Remove()
		o.session, o.parked = ses, false
	}
	if !o.parked && !o.turn.Linked() {
		o.session.push(o)
	}
}

// land schedules the outbox again, once its parcel has been answered or has failed.
func (o *outbox) land() {
	o.inFlight = false
	o.schedule()
}

// dropAll empties the outbox, and reports whether it had a Down or a signal.
func (o *outbox) dropAll(cause error) bool {
	missed := o.drop(o.records, cause) || len(o.signals) > 0
	o.signals = nil
	return missed
}

// pop removes the first records, which take length bytes.
func (o *outbox) pop(records, length int) {
	o.records -= records
	o.settled += uint64(records)
	if o.head += length; o.head >= len(o.mail)/2 {
		o.mail, o.head = o.mail[:copy(o.mail, o.mail[o.head:])], 0
	}
	// An outbox that is never empty would keep every actor that has used it.
	if len(o.senders) > 2*o.records {
		maps.DeleteFunc(o.senders, func(_ *cell, last uint64) bool { return last <= o.settled })
	}
	o.changed.Broadcast()
	if o.records == 0 {
		o.room.Broadcast()
	} else if records > 0 {
		o.room.Signal()
	}
}

// drop turns the first records into dead letters, or with a nil cause, just takes
// them off. It reports whether a Down was among the dead.
func (o *outbox) drop(records int, cause error) (down bool) {
	s, mail := o.sys, o.mail[o.head:]
	records = max(0, min(records, o.records))
	rest, lost := mail, errors.Is(cause, ErrNodeLost)
	for range records {
		var r record
		if r, rest, _ = cutRecord(rest); cause == nil {
			continue
		}
		if r.form == formDown {
			down = true
			continue
		}
		if lost {
			s.shutdown.countLost()
		}
		s.letters.add(DeadLetter{o.to, o.kind.decodeAny(r.body), cause})
		if asker := s.cells.get(key{Node: s.incarnation, Serial: r.asker}); asker != nil {
			asker.interrupt(cause)
		}
	}
	o.pop(records, len(mail)-len(rest))
	return down
}
