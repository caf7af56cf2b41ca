package actor

import (
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// A portion is the first signals and records of an outbox, which travel as one parcel.
type portion struct {
	box                      *outbox
	signals, records, length int
}

// nextPortion returns what fits in room bytes. Only a single signal or record can be larger.
func (o *outbox) nextPortion(room int) portion {
	mail := o.mail[o.head:]
	part := portion{o, min(len(o.signals), room/signalBytes+1), o.records, len(mail)}
	room -= part.signals * signalBytes
	if part.signals < len(o.signals) || room <= 0 {
		// A Watch must not be overtaken, nor held up by a message that is too large.
		part.records, part.length = 0, 0
	} else if part.records > o.quota || part.length > room {
		part.length, part.records = measure(mail, o.quota, room)
	}
	return part
}

// depart marks the outbox as in flight, and returns the parcel.
func (part portion) depart() protocol.Parcel {
	o := part.box
	o.turn.Remove()
	o.inFlight, o.woken = true, false
	parcel := protocol.Parcel{Node: o.to.Home.Incarnation, Serial: o.to.Serial, Signals: o.signals[:part.signals], Mail: o.mail[o.head:][:part.length]}
	if o.kind != nil {
		parcel.Type = o.kind.label().hash
	}
	return parcel
}

// settle takes out of the outbox what the receipt says was accepted or rejected.
func (part portion) settle(receipt protocol.Receipt) {
	o := part.box
	switch receipt.Status {
	case protocol.Frozen:
		o.parked, o.signals = !o.woken, withoutUndone(o.signals)
		return
	case protocol.Moved:
		// Only a newer place is followed. An older one could lead back to this node.
		if o.sys.places.relocate(o.to.key(), receipt.Place); o.sys.places.of(o.to).Node.Incarnation == o.session.node.Incarnation && !o.woken {
			for _, signal := range o.signals {
				o.sys.answerForAbsent(o.to.key(), signal)
			}
			o.signals = nil
			o.drop(part.records, ErrNoActor)
		}
		return
	}
	o.signals = slices.Delete(o.signals, 0, part.signals)
	switch {
	case receipt.Status == protocol.Gone:
		o.drop(part.records, ErrNoActor)
	case receipt.Records == part.records && receipt.Rejected == nil:
		o.pop(part.records, part.length)
	default:
		done := 0
		for _, r := range receipt.Rejected {
			o.drop(r.First-done, nil)
			o.drop(r.Count, cmp.Or(errorOf(r.Reason), ErrNoActor))
			done = r.First + r.Count
		}
		o.drop(receipt.Records-done, nil)
	}
	if receipt.Status == protocol.Full {
		o.parked, o.quota = !o.woken && len(o.signals) == 0, max(2*receipt.Records, minQuota)
	} else {
		o.quota = min(2*o.quota, outboxRecords)
	}
}

// withoutUndone takes each Watch out of signals that have not arrived, if a later
// Unwatch undoes it. Every Wait or Ask that gives up on a saved actor leaves such a pair.
func withoutUndone(signals []protocol.Signal) []protocol.Signal {
	watches, undone := map[tieKey]int{}, map[int]bool{}
	for i, signal := range signals {
		t := tieKey{ID(signal.From).key(), signal.Tie}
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
