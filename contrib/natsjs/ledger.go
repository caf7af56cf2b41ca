package natsjs

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
)

const endless = math.MaxUint64

// newPlace returns a subscription to the events after newest.
func newPlace(spec events.Spec, stream string, newest stored.Mark) stored.Subscription {
	last := newest.Sequence
	return stored.Subscription{
		Name: spec.Name, Type: spec.Type, Stream: stream, Checked: last, Newest: newest,
		Rules: []stored.Rule{{From: last + 1, Pattern: spec.Pattern, Filter: spec.Filter, SkipOtherTypes: spec.SkipOtherTypes}},
		Owed:  []events.Span{{First: last + 1, Last: endless}},
	}
}

// resume returns the earlier subscription, with the rule of a new one for new events.
func resume(earlier, fresh stored.Subscription) stored.Subscription {
	before, now := earlier.Rules[len(earlier.Rules)-1], fresh.Rules[0]
	if before.Pattern != now.Pattern || before.SkipOtherTypes != now.SkipOtherTypes || !reflect.DeepEqual(before.Filter, now.Filter) {
		earlier.Rules = append(slices.Clip(earlier.Rules), now)
	}
	return earlier
}

func malformed(s stored.Subscription) bool {
	return len(s.Owed) == 0 || s.Owed[0].First == 0 || s.Owed[len(s.Owed)-1].Last != endless || len(s.Rules) == 0 ||
		slices.ContainsFunc(s.Rules, func(r stored.Rule) bool { return r.Filter.Check() != nil })
}

// shareSpans leaves the subscriptions about limit spans in all, by joining the
// last ones of those with most. The events between them will be delivered again.
func shareSpans(subscriptions []stored.Subscription, limit int) {
	slices.SortFunc(subscriptions, func(a, b stored.Subscription) int { return cmp.Compare(len(a.Owed), len(b.Owed)) })
	for i := range subscriptions {
		s := &subscriptions[i]
		if share := max(limit/(len(subscriptions)-i), 2); len(s.Owed) > share {
			n := len(s.Owed)
			s.Owed = append(s.Owed[:share-2:share-2], events.Span{First: s.Owed[share-2].First, Last: s.Owed[n-2].Last}, s.Owed[n-1])
		}
		limit -= len(s.Owed)
	}
}

// A ledger records how far a subscription has read in the stream, and which of those
// events are not acknowledged. Its Owed has only the spans that it has yet to read.
type ledger struct {
	stored.Subscription
	// cursor is the sequence number that it has read up to.
	cursor uint64
	// base is added to a sequence number to make an ID, so that IDs grow in a new stream too.
	base uint64
	// held ascends by ID. It has acknowledged events too, until they are half of it.
	held         []heldEvent
	count, bytes int // of the unacknowledged
	// previous is the ID of the last event that was the subscription's, whatever became of it.
	previous uint64
}

type heldEvent struct {
	id, previous uint64
	size         int32
	acknowledged bool
}

func newLedger(place stored.Subscription) ledger {
	l := ledger{Subscription: place, cursor: place.Owed[0].First - 1}
	l.Checked = min(l.Checked, l.cursor)
	return l
}

// restart goes on after last, in a stream whose numbers no longer mean what they did.
func (l *ledger) restart(stream string, last uint64) {
	l.base += l.cursor
	l.Stream, l.cursor, l.Checked, l.Offered, l.Newest = stream, last, last, 0, stored.Mark{}
	l.Owed = []events.Span{{First: last + 1, Last: endless}}
	rule := l.Rules[len(l.Rules)-1]
	rule.From = last + 1
	l.Rules = []stored.Rule{rule}
}

// pass advances to an event of the stream.
func (l *ledger) pass(event stored.Mark) (owed bool) {
	if event.Sequence > l.Newest.Sequence {
		l.Newest = event
	}
	return l.advance(event.Sequence)
}

// advance moves the cursor, and reports whether the event at seq is owed.
func (l *ledger) advance(seq uint64) (owed bool) {
	if l.Checked == l.cursor && seq == l.cursor+1 {
		l.Checked = seq
	}
	l.cursor = max(l.cursor, seq)
	for l.Owed[0].Last < seq {
		l.Owed = l.Owed[1:]
	}
	return l.Owed[0].First <= seq
}

// rulesFrom returns the rule for seq and those after it.
func (l *ledger) rulesFrom(seq uint64) []stored.Rule {
	rules := l.Rules
	for len(rules) > 1 && rules[1].From <= seq {
		rules = rules[1:]
	}
	return rules
}

// pattern covers the topics of all the events that are still to be read.
func (l *ledger) pattern() string {
	rules := l.rulesFrom(l.cursor + 1)
	if slices.ContainsFunc(rules, func(r stored.Rule) bool { return r.Pattern != rules[0].Pattern }) {
		return ">"
	}
	return rules[0].Pattern
}

// hold keeps an event until it is acknowledged.
func (l *ledger) hold(id uint64, size int) {
	l.held = append(l.held, heldEvent{id: id, previous: l.previous, size: int32(size)})
	l.count++
	l.bytes += size
}

func (l *ledger) acknowledge(ids events.Span) {
	i, _ := slices.BinarySearchFunc(l.held, ids.First, func(e heldEvent, id uint64) int { return cmp.Compare(e.id, id) })
	for ; i < len(l.held) && l.held[i].id <= ids.Last; i++ {
		l.held[i].acknowledged = true
		l.count--
		l.bytes -= int(l.held[i].size)
	}
	if len(l.held) > 2*l.count {
		l.held = slices.DeleteFunc(l.held, func(e heldEvent) bool { return e.acknowledged })
	}
}

// place returns where the component's next client would go on.
func (l *ledger) place() stored.Subscription {
	place := l.Subscription
	place.Owed = nil
	for _, e := range l.held {
		switch n := len(place.Owed); {
		case e.acknowledged:
		case e.id <= l.base:
			// Only the pool has it, since its stream is gone.
			place.Untold.Count++
		case n > 0 && place.Owed[n-1].Last+l.base == e.previous:
			place.Owed[n-1].Last = e.id - l.base
		default:
			place.Owed = append(place.Owed, events.Span{First: e.id - l.base, Last: e.id - l.base})
		}
	}
	for _, span := range l.Owed {
		if span.First = max(span.First, l.cursor+1); span.First <= span.Last {
			place.Owed = append(place.Owed, span)
		}
	}
	place.Rules = l.rulesFrom(place.Owed[0].First)
	return place
}
