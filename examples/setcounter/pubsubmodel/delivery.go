package pubsubmodel

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// Publish has the dispatcher accept an event. It returns the subscribers that
// are to get it, in the order that they are notified if [Rules.Ordered].
func (w World) Publish(e Event) (notified []Subscriber, _ error) {
	if err := w.join(e.Publisher, pubsub.JoinBySubscribing); err != nil {
		return nil, err
	}
	for i := range w.Subscriptions {
		if sub := &w.Subscriptions[i]; w.route(e, sub) {
			sub.Waiting, notified = append(sub.Waiting, Entry{Event: e}), append(notified, sub.Who)
		}
	}
	if w.Queue.Interest != "" && w.Interests[w.Queue.Interest].covers(e) && !e.Foreign {
		w.Queue.Jobs = append(w.Queue.Jobs, Job{Event: e})
	}
	if w.Order == pubsub.NotifyByPriority {
		rank := func(who Subscriber) int { return w.Interests[w.find(who).Interest].Rank }
		slices.SortStableFunc(notified, func(a, b Subscriber) int { return cmp.Compare(rank(b), rank(a)) })
	}
	return notified, nil
}

// Ordered reports whether the order of notification is fixed.
func (r *Rules) Ordered() bool {
	return r.Order == pubsub.NotifyByArrival || r.Order == pubsub.NotifyByPriority
}

// route reports whether sub gets e, and counts a loss if it should have.
func (w World) route(e Event, sub *Subscription) bool {
	wants := w.Interests[sub.Interest]
	switch {
	case !wants.covers(e):
		return false
	case e.Foreign,
		w.Delivery == pubsub.BestEffort && w.Links[sub.Who.Component()] == Cut,
		w.Backlog > 0 && len(sub.Pool)+len(sub.Waiting) >= wants.Size+w.Backlog:
		sub.Missed++
		return false
	}
	return true
}

// covers reports whether e has the topic and, unless it is foreign, passes the filter.
func (i Interest) covers(e Event) bool {
	return matches(strings.Split(i.Pattern, "."), strings.Split(e.Topic, ".")) && (e.Foreign || i.Accepts == nil || i.Accepts(e.Value))
}

func matches(pattern, topic []string) bool {
	if len(pattern) == 0 || len(topic) == 0 {
		return len(pattern) == len(topic)
	}
	return pattern[0] == ">" || (pattern[0] == "*" || pattern[0] == topic[0]) && matches(pattern[1:], topic[1:])
}

// Advance takes any one of the steps that happen by themselves.
func (w World) Advance() {
	due := w.due()
	due[w.Step.Choose(len(due))]()
}

// Settle takes those steps until none is left, as when every client has flushed.
func (w World) Settle() {
	for due := w.due(); len(due) > 0; due = w.due() {
		due[0]()
	}
}

func (w World) due() (steps []func()) {
	for _, component := range slices.Sorted(maps.Keys(w.Links)) {
		if w.Links[component] == Broken {
			steps = append(steps, func() { w.reconnect(component) })
		}
	}
	for i := range w.Subscriptions {
		sub := &w.Subscriptions[i]
		if w.Live(sub.Who) == nil || w.Links[sub.Who.Component()] == Cut {
			continue
		}
		wants := w.Interests[sub.Interest]
		if len(sub.Waiting) > 0 && (w.Delivery == pubsub.BestEffort || len(sub.Pool) < wants.Size) {
			steps = append(steps, func() { sub.admit(wants) })
		}
		if sub.Missed > 0 {
			steps = append(steps, func() { sub.Missed, sub.Lost = sub.Missed-1, sub.Lost+1 })
		}
	}
	return steps
}

func (w World) reconnect(component string) {
	delete(w.Links, component)
	for _, sub := range w.ownedBy(component) {
		if w.Delivery == pubsub.UntilAcknowledged {
			sub.offerAgain()
			continue
		}
		// Some may have been accepted after the dispatcher saw the client return.
		lost := w.Step.Choose(len(sub.Waiting) + 1)
		sub.Waiting, sub.Missed = sub.Waiting[lost:], sub.Missed+lost
	}
}
