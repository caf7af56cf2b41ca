package actor

import (
	"context"
	"errors"
	"maps"
	"slices"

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
// from link to link, with at most one parcel under way, and that keeps the order.
//
// It exists only while it holds something, and belongs to the system's lock.
type outbox struct {
	sys  *System
	to   ID
	kind anyKind // nil until it has had a message
	link *link
	turn ring.Link[outbox] // on the link's list of ready ones

	signals []protocol.Signal
	mail    []byte
	head    int // of the records in mail that are still to go
	records int
	quota   int

	flying bool
	parked bool // until a notice
	woken  bool // a notice has come during the flight

	// These count records, and go on counting when the outbox is used again.
	added, settled uint64
	// senders has the value of added after the last message of each actor that can move.
	senders map[*cell]uint64
	changed sched.Cond
	// room wakes one sender, who wakes the next.
	room sched.Cond
}

// absent reports that a message to id could go nowhere.
func (s *System) absent(id ID) bool {
	k := id.key()
	if s.closed || k.Node == 0 {
		return true
	}
	return s.cells[k] == nil && s.outboxes[k] == nil && s.placeOf(id).Node.Incarnation == s.incarnation
}

// outboxFor is followed by adding something.
func (s *System) outboxFor(id ID) *outbox {
	k := id.key()
	o := s.outboxes[k]
	if o != nil {
		return o
	}
	if last := len(s.spare) - 1; last >= 0 {
		o, s.spare = s.spare[last], s.spare[:last]
	} else {
		o = &outbox{sys: s}
	}
	o.to, o.quota = id, outboxRecords
	s.outboxes[k] = o
	if c := s.cells[k]; c != nil {
		c.divert(&c.detour, true)
	}
	return o
}

// enqueue queues a message. If the actor turns out to be open, it returns errRerouted.
func (s *System) enqueue(ctx context.Context, sender *cell, to ID, kind anyKind, r record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for woken := false; ; woken = true {
		o := s.outboxes[to.key()]
		switch {
		case s.closed:
			return errClosed
		case o != nil:
		case s.open(to.key()) != nil:
			return errRerouted
		case s.absent(to):
			return ErrNoActor
		default:
			o = s.outboxFor(to)
		}
		// A parcel has one type, and only the actor's node knows which of two is wrong.
		alike := o.kind == nil || o.kind == kind || o.records == 0
		if alike && o.records < outboxRecords && len(o.mail)-o.head < outboxBytes {
			o.kind = kind
			if o.addRecord(r); woken {
				o.room.Signal()
			}
			if sender != nil && sender.image != nil {
				if o.senders == nil {
					o.senders = map[*cell]uint64{}
				}
				o.senders[sender] = o.added
			}
			return nil
		}
		if err := awaitRoom(ctx, &o.room, &s.mu, func() uint64 { return o.settled }); err != nil {
			return err
		}
	}
}

func (o *outbox) addRecord(r record) {
	o.mail = r.appendTo(o.mail)
	o.records++
	o.added++
	if o.link == nil {
		o.schedule()
	}
}

func (o *outbox) addSignal(signal protocol.Signal) {
	o.signals = append(o.signals, signal)
	o.wake()
}

// withoutUndone takes each Watch out of signals that have not arrived, if a later
// Unwatch undoes it. Every Wait or Ask that gives up on a saved actor leaves such a pair.
func withoutUndone(signals []protocol.Signal) []protocol.Signal {
	watches, undone := map[tied]int{}, map[int]bool{}
	for i, signal := range signals {
		t := tied{ID(signal.From).key(), signal.Tie}
		if at, ok := watches[t]; ok && signal.Verb == protocol.Unwatch {
			undone[at], undone[i] = true, true
			delete(watches, t)
		} else if signal.Verb == protocol.Watch {
			undone[i] = ok // it repeats one
			if !ok {
				watches[t] = i
			}
		}
	}
	kept := signals[:0]
	for i, signal := range signals {
		if !undone[i] {
			kept = append(kept, signal)
		}
	}
	return kept
}

// wake has the outbox try again, at the place where its actor now is.
func (o *outbox) wake() {
	if o.flying {
		o.woken = true
		return
	}
	o.parked = false
	o.schedule()
}

// schedule finds an outbox that is not flying its next turn, or retires it.
func (o *outbox) schedule() {
	s := o.sys
	if o.records == 0 && len(o.signals) == 0 {
		o.retire()
		return
	}
	if l := s.linkTo(s.placeOf(o.to).Node); l != o.link {
		o.turn.Remove()
		o.link, o.parked = l, false
	}
	if !o.parked && !o.turn.Linked() {
		o.link.ready.Push(&o.turn, o)
		o.link.work.Raise()
	}
}

func (o *outbox) retire() {
	s, k := o.sys, o.to.key()
	o.turn.Remove()
	delete(s.outboxes, k)
	s.tidy(k)
	if c := s.cells[k]; c != nil {
		c.divert(&c.detour, false)
	}
	if len(s.spare) < maxSpareOutboxes && cap(o.mail) <= maxSpareBytes {
		o.kind, o.link, o.parked, o.signals = nil, nil, false, nil
		clear(o.senders)
		s.spare = append(s.spare, o)
	}
}

// pop takes the first records off, which are length bytes.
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
			s.stranded++
		}
		s.letters.add(DeadLetter{o.to, o.kind.decodeAny(r.body), cause})
		if asker := s.cells[key{Node: s.incarnation, Serial: r.asker}]; asker != nil {
			asker.interrupt(cause)
		}
	}
	o.pop(records, len(mail)-len(rest))
	return down
}

// sortedOutboxes returns those that keep accepts, in an order that repeats.
func (s *System) sortedOutboxes(keep func(*outbox) bool) []*outbox {
	boxes := slices.DeleteFunc(slices.Collect(maps.Values(s.outboxes)), func(o *outbox) bool { return !keep(o) })
	slices.SortFunc(boxes, func(a, b *outbox) int { return compareKeys(a.to.key(), b.to.key()) })
	return boxes
}

// Flush waits until every message that has been sent from this node so far is in
// its mailbox or a dead letter.
func (s *System) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flush(ctx, func(o *outbox) uint64 { return o.added })
}

// flush waits until each outbox has settled as many records as mark says.
func (s *System) flush(ctx context.Context, mark func(*outbox) uint64) error {
	boxes := s.sortedOutboxes(func(o *outbox) bool { return o.settled < mark(o) })
	marks := make([]uint64, len(boxes))
	for i, o := range boxes {
		marks[i] = mark(o)
	}
	for i, o := range boxes {
		for o.settled < marks[i] {
			if err := o.changed.Wait(ctx, &s.mu, "messages to arrive"); err != nil {
				return err
			}
		}
	}
	return nil
}
