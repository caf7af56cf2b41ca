package pubsubmodel

import (
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

// A World is a state under some rules, during one step of a model.
type World struct {
	*Rules
	*State
	Step *model.Step
}

// join makes a component an active member, unless the rule for joining is refusedUnder.
func (w World) join(component string, refusedUnder pubsub.Join) error {
	w.Step.Require(w.Links[component] == Up || w.Links[component] == Broken)
	if _, member := w.Members[component]; !member && w.Join == refusedUnder {
		return pubsub.ErrNotJoined
	}
	w.Members[component] = 0
	return nil
}

func (w World) leave(component string, why ending) {
	w.endAll(component, why)
	w.Subscriptions = slices.DeleteFunc(w.Subscriptions, func(sub Subscription) bool { return sub.Who.Component() == component })
	delete(w.Members, component)
}

func (w World) endAll(component string, why ending) {
	for _, sub := range w.ownedBy(component) {
		if w.Live(sub.Who) != nil {
			w.Ended[sub.Who] = why
		}
	}
}

// Subscribe starts a subscription, or continues one that an earlier client left.
func (w World) Subscribe(who Subscriber, interest string) (continued bool, _ error) {
	if w.Live(who) != nil {
		return false, model.Code(rpc.AlreadyExists)
	}
	if err := w.join(who.Component(), pubsub.JoinByPublishing); err != nil {
		return false, err
	}
	delete(w.Ended, who)
	if kept := w.find(who); kept != nil {
		kept.Interest = interest
		kept.offerAgain()
		return true, nil
	}
	w.Subscriptions = append(w.Subscriptions, Subscription{Who: who, Interest: interest, Gap: w.Expired[who]})
	delete(w.Expired, who)
	return false, nil
}

// Unsubscribe ends a subscription, if it is live.
func (w World) Unsubscribe(who Subscriber) {
	if w.Live(who) == nil {
		return
	}
	w.Ended[who] = closed
	w.Subscriptions = slices.DeleteFunc(w.Subscriptions, func(sub Subscription) bool { return sub.Who == who })
	w.unsubscribed(who.Component())
}

func (w World) unsubscribed(component string) {
	if w.Members[component] = 0; w.IdleTime == 0 && len(w.ownedBy(component)) == 0 && !w.Queue.Workers[component] {
		delete(w.Members, component)
	}
}

// Tick lets more than half of the idle time pass, and less than all of it.
func (w World) Tick() {
	if w.IdleTime == 0 {
		return
	}
	w.Queue.tick()
	for _, component := range w.Names() {
		if w.listening(component) {
			w.Members[component] = 0
		} else if w.Members[component]++; w.Members[component] == 2 {
			for _, sub := range w.ownedBy(component) {
				if w.Live(sub.Who) == nil {
					w.Expired[sub.Who] = true
				}
			}
			w.leave(component, left)
		}
	}
}

// listening reports whether a component has a subscription on a connected client.
func (s *State) listening(component string) bool {
	live := func(sub *Subscription) bool { return s.Live(sub.Who) != nil }
	return s.Links[component] != Cut && (s.Queue.Workers[component] || slices.ContainsFunc(s.ownedBy(component), live))
}

// Names returns the members, sorted.
func (s *State) Names() []string { return slices.Sorted(maps.Keys(s.Members)) }

// Close closes a component's client.
func (w World) Close(component string) {
	w.Step.Require(w.Links[component] == Up)
	w.dropClient(component, closed)
	w.Links[component] = Closed
}

// Connect gives a component a new client, which replaces any that it has.
func (w World) Connect(component string) {
	w.dropClient(component, replaced)
	delete(w.Links, component)
}

func (w World) dropClient(component string, why ending) {
	w.Queue.dismiss(component)
	kept := w.ownedBy(component)
	if w.Delivery == pubsub.BestEffort || len(kept) == 0 {
		w.leave(component, why)
		return
	}
	w.endAll(component, why)
	for _, sub := range kept {
		for i := range sub.Pool {
			sub.Pool[i].Held = false
		}
		sub.Waiting, sub.Pool = append(sub.Pool, sub.Waiting...), nil
		sub.Missed, sub.Lost = sub.Missed+sub.Lost, 0
	}
}

// Switch changes a link from one state to another. Only the model takes a broken
// link up again.
func (w World) Switch(component string, from, to Link) {
	w.Step.Require(w.Links[component] == from)
	w.Links[component] = to
}
