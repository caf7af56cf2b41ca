package pubsubmodel

import (
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// A Choice is an event, or a number of lost ones. The zero Choice is nothing.
type Choice struct {
	Event
	Redelivered bool
	Lost        int
	// Unknown is true if more may be lost.
	Unknown bool
}

// Choose returns the subscriber's next loss or event, without waiting. It must have subscribed.
func (w World) Choose(who Subscriber) (Choice, error) { return w.ChooseBy(who, Rule{}) }

// A Rule is a subscriber's own way to choose, over the values of events. Either function may be nil.
type Rule struct {
	Match   func(value int) bool
	Compare func(a, b int) int
}

// ChooseBy is Choose for the least of the events that match.
func (w World) ChooseBy(who Subscriber, rule Rule) (Choice, error) {
	if err := w.Ended[who].err(); err != nil {
		return Choice{}, err
	}
	sub := w.find(who)
	w.Step.Require(sub != nil)
	if loss := (Choice{Lost: sub.Lost, Unknown: sub.Gap}); loss != (Choice{}) {
		sub.Lost, sub.Gap = 0, false
		return loss, nil
	}
	offered := sub.offered(w.Interests[sub.Interest].Order)
	if rule.Match != nil {
		offered = slices.DeleteFunc(offered, func(i int) bool { return !rule.Match(sub.Pool[i].Value) })
	}
	if rule.Compare != nil {
		slices.SortStableFunc(offered, func(a, b int) int { return rule.Compare(sub.Pool[a].Value, sub.Pool[b].Value) })
	}
	if len(offered) == 0 {
		return Choice{}, nil
	}
	e := &sub.Pool[offered[0]]
	again := e.Past == seen || e.Past == inDoubt && w.Step.Choose(2) == 1
	e.Chosen, e.Held, e.Past = true, true, seen
	got := Choice{Event: e.Event, Redelivered: again}
	if w.Delivery == pubsub.BestEffort {
		sub.Pool, sub.Taken = slices.Delete(sub.Pool, offered[0], offered[0]+1), append(sub.Taken, got.Value)
		slices.Sort(sub.Taken)
	}
	return got, nil
}

// Ack acknowledges an event that is among those [State.Held].
func (w World) Ack(who Subscriber, value int) {
	w.Step.Require(slices.Contains(w.Held(who), value))
	sub := w.find(who)
	sub.Pool = slices.DeleteFunc(sub.Pool, func(e Entry) bool { return e.Value == value })
	sub.Taken = slices.DeleteFunc(sub.Taken, func(v int) bool { return v == value })
}

// offered returns the indexes of the events not chosen, in the order that they would be.
func (s *Subscription) offered(order pubsub.PoolOrder) (indexes []int) {
	for i, e := range s.Pool {
		if !e.Chosen {
			indexes = append(indexes, i)
		}
	}
	switch order {
	case pubsub.Stack:
		slices.Reverse(indexes)
	case pubsub.ByPriority:
		slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(s.Pool[b].Priority, s.Pool[a].Priority) })
	}
	return indexes
}

// admit moves the oldest waiting event into the pool, and then keeps to its size.
func (s *Subscription) admit(wants Interest) {
	s.Pool, s.Waiting = append(s.Pool, s.Waiting[0]), s.Waiting[1:]
	if len(s.Pool) > wants.Size {
		offered := s.offered(wants.Order)
		last := offered[len(offered)-1]
		s.Pool, s.Lost = slices.Delete(s.Pool, last, last+1), s.Lost+1
	}
}

func (s *Subscription) offerAgain() {
	for _, entries := range [][]Entry{s.Pool, s.Waiting} {
		for i := range entries {
			if entries[i].Chosen = false; entries[i].Past == fresh {
				entries[i].Past = inDoubt
			}
		}
	}
}
