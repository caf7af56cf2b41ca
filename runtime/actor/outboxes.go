package actor

import (
	"context"
	"maps"
	"slices"
)

// An outboxTable holds the outboxes that are not empty. It is guarded by the system's lock.
type outboxTable struct {
	sys     *System
	byActor map[key]*outbox
	spare   []*outbox
}

// has reports whether anything is queued for the actor.
func (ot *outboxTable) has(k key) bool { return ot.byActor[k] != nil }

// wake has the actor's outbox, if there is one, try again.
func (ot *outboxTable) wake(k key) {
	if o := ot.byActor[k]; o != nil {
		o.wake()
	}
}

// nowhereToSend reports that the system has closed, or that the actor should be here and is not.
func (ot *outboxTable) nowhereToSend(id ID) bool {
	s := ot.sys
	k := id.key()
	if s.closed || k.Node == 0 {
		return true
	}
	return s.cells.get(k) == nil && ot.byActor[k] == nil && s.places.of(id).Node.Incarnation == s.incarnation
}

// obtain returns the actor's outbox, which may be new. The caller must add something to it.
func (ot *outboxTable) obtain(id ID) *outbox {
	k := id.key()
	o := ot.byActor[k]
	if o != nil {
		return o
	}
	if last := len(ot.spare) - 1; last >= 0 {
		o, ot.spare = ot.spare[last], ot.spare[:last]
	} else {
		o = &outbox{sys: ot.sys}
	}
	o.to, o.quota = id, outboxRecords
	ot.byActor[k] = o
	if c := ot.sys.cells.get(k); c != nil {
		c.setFlag(&c.behindOutbox, true)
	}
	return o
}

// enqueue queues a message. If the actor turns out to be open, it returns errRerouted.
func (ot *outboxTable) enqueue(ctx context.Context, sender *cell, to ID, kind anyKind, r record) error {
	s := ot.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	for woken := false; ; woken = true {
		o := ot.byActor[to.key()]
		switch {
		case s.closed:
			return errClosed
		case o != nil:
		case s.cells.open(to.key()) != nil:
			return errRerouted
		case ot.nowhereToSend(to):
			return ErrNoActor
		default:
			o = ot.obtain(to)
		}
		// A parcel holds one type of message. If references to the actor disagree on its type,
		// the second waits for an empty outbox, and the actor's node rejects the wrong one.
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

// sorted returns the outboxes that keep accepts, sorted so that simulations repeat.
func (ot *outboxTable) sorted(keep func(*outbox) bool) []*outbox {
	boxes := slices.DeleteFunc(slices.Collect(maps.Values(ot.byActor)), func(o *outbox) bool { return !keep(o) })
	slices.SortFunc(boxes, func(a, b *outbox) int { return compareKeys(a.to.key(), b.to.key()) })
	return boxes
}

// of returns the outboxes that a session serves.
func (ot *outboxTable) of(ses *outSession) []*outbox {
	return ot.sorted(func(o *outbox) bool { return o.session == ses })
}

// flushFrom waits until the messages of a sender that can move have been settled.
func (ot *outboxTable) flushFrom(ctx context.Context, sender *cell) error {
	return ot.flush(ctx, func(o *outbox) uint64 { return o.senders[sender] })
}

// flush waits until each outbox has settled as many records as mark says.
func (ot *outboxTable) flush(ctx context.Context, mark func(*outbox) uint64) error {
	boxes := ot.sorted(func(o *outbox) bool { return o.settled < mark(o) })
	marks := make([]uint64, len(boxes))
	for i, o := range boxes {
		marks[i] = mark(o)
	}
	for i, o := range boxes {
		for o.settled < marks[i] {
			if err := o.changed.Wait(ctx, &ot.sys.mu, "messages to arrive"); err != nil {
				return err
			}
		}
	}
	return nil
}

// backlogs returns one for each outbox to another node.
func (ot *outboxTable) backlogs() (backlogs []backlog) {
	for _, o := range ot.byActor {
		if mark := o.added; !o.session.local() {
			backlogs = append(backlogs, func() uint64 { return mark - min(mark, o.settled) })
		}
	}
	return backlogs
}

// retire removes an empty outbox, and may keep it for reuse.
func (ot *outboxTable) retire(o *outbox) {
	s, k := ot.sys, o.to.key()
	o.turn.Remove()
	delete(ot.byActor, k)
	s.places.forgetIfEnded(k)
	if c := s.cells.get(k); c != nil {
		c.setFlag(&c.behindOutbox, false)
	}
	if len(ot.spare) < maxSpareOutboxes && cap(o.mail) <= maxSpareBytes {
		o.kind, o.session, o.parked, o.signals = nil, nil, false, nil
		clear(o.senders)
		ot.spare = append(ot.spare, o)
	}
}

// Flush waits until every message that has been sent from this node so far is in
// its mailbox or a dead letter. It does not wait for those of [Ref.SendAfter].
func (s *System) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outboxes.flush(ctx, func(o *outbox) uint64 { return o.added })
}
