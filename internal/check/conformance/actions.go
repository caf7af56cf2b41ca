package conformance

import (
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/examples/setcounter/pubsubmodel"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

type (
	none       = model.None
	subscriber = pubsubmodel.Subscriber
	event      = pubsubmodel.Event
	choice     = pubsubmodel.Choice
)

// A state is the dispatcher's, and how far the test has got.
type state struct {
	pubsubmodel.State
	Published int
	// Parked are the subscribers that wait in Choose, and Turns those of them that
	// have been notified.
	Parked map[subscriber]bool
	Turns  []subscriber
}

type (
	request struct {
		Who      subscriber
		Interest string
	}
	preference struct {
		Who  subscriber
		Rule string
	}
	receipt struct {
		Who   subscriber
		Value int
	}
	wakening struct {
		Who subscriber
		choice
	}
	// A remainder is all that a subscriber had yet to get.
	remainder struct {
		Events  []choice
		Lost    int
		Unknown bool
	}
	remainders = map[subscriber]remainder
)

// actions are the model of one case.
type actions struct {
	model *model.Model[state]
	rules *pubsubmodel.Rules
	// racing leaves out the flush after each call.
	racing bool

	publish                              *model.Call[state, event, none]
	subscribe                            *model.Call[state, request, bool]
	burst                                *model.Call[state, []event, none]
	unsubscribe, wait                    *model.Call[state, subscriber, none]
	choose                               *model.Call[state, subscriber, choice]
	chooseBy                             *model.Call[state, preference, choice]
	ack                                  *model.Call[state, receipt, none]
	length                               *model.Call[state, subscriber, int]
	connect, close, interrupt, cut, mend *model.Call[state, string, none]
	tick                                 *model.Call[state, none, none]
	members                              *model.Call[state, none, []string]
	drain                                *model.Call[state, none, remainders]
	woken                                *model.Event[wakening]
	work
}

// A world is the model's, with the test's part of the state.
type world struct {
	pubsubmodel.World
	test *state
}

func (a *actions) world(step *model.Step, s *state) world {
	return world{pubsubmodel.World{Rules: a.rules, State: &s.State, Step: step}, s}
}

func query[A, R any](a *actions, name string, body func(world, A) (R, error)) *model.Call[state, A, R] {
	return model.Controllable(a.model, name, func(step *model.Step, s *state, arg A) (R, error) {
		step.Require(len(s.Turns) == 0)
		w := a.world(step, s)
		result, err := body(w, arg)
		if !a.racing {
			w.Settle()
		}
		return result, err
	})
}

func attempt[A any](a *actions, name string, body func(world, A) error) *model.Call[state, A, none] {
	return query(a, name, func(w world, arg A) (none, error) { return none{}, body(w, arg) })
}

func command[A any](a *actions, name string, body func(world, A)) *model.Call[state, A, none] {
	return attempt(a, name, func(w world, arg A) error {
		body(w, arg)
		return nil
	})
}

func newActions(rules *pubsubmodel.Rules, racing bool) *actions {
	a := &actions{model: model.New(state{}), rules: rules, racing: racing}
	switching := func(from, to pubsubmodel.Link) func(world, string) {
		return func(w world, component string) { w.Switch(component, from, to) }
	}
	a.publish = attempt(a, "Publish", world.publish)
	a.subscribe = query(a, "Subscribe", func(w world, r request) (bool, error) { return w.Subscribe(r.Who, r.Interest) })
	a.burst = attempt(a, "Burst", func(w world, events []event) (err error) {
		for _, e := range events {
			err = cmp.Or(err, w.publish(e))
		}
		return err
	})
	a.unsubscribe = command(a, "Unsubscribe", world.Unsubscribe)
	a.wait = command(a, "Wait", world.wait)
	a.choose = query(a, "Choose", world.Choose)
	a.chooseBy = query(a, "ChooseFunc", func(w world, p preference) (choice, error) { return w.ChooseBy(p.Who, ownRules[p.Rule]) })
	a.work = newWork(a)
	a.ack = command(a, "Ack", func(w world, r receipt) { w.Ack(r.Who, r.Value) })
	a.length = query(a, "Len", func(w world, who subscriber) (int, error) {
		w.Step.Require(w.Live(who) != nil)
		return len(w.Live(who).Pool), nil
	})
	a.connect = command(a, "Connect", world.Connect)
	a.close = command(a, "Close", world.Close)
	a.interrupt = command(a, "Break", switching(pubsubmodel.Up, pubsubmodel.Broken))
	a.cut = command(a, "Cut", switching(pubsubmodel.Up, pubsubmodel.Cut))
	a.mend = command(a, "Mend", switching(pubsubmodel.Cut, pubsubmodel.Broken))
	a.tick = command(a, "Tick", func(w world, _ none) { w.Tick() })
	a.members = query(a, "Members", func(w world, _ none) ([]string, error) { return w.Names(), nil })
	a.drain = query(a, "Drain", world.drain)
	a.woken = model.Observable(a.model, "Woken", func(step *model.Step, s *state) wakening { return a.world(step, s).wake() })
	if racing {
		model.Hidden(a.model, "Advance", func(step *model.Step, s *state) { a.world(step, s).Advance() })
	}
	a.ack.OverFunc(func(s state) (held []receipt) {
		for _, sub := range s.Subscriptions {
			for _, value := range s.Held(sub.Who) {
				held = append(held, receipt{sub.Who, value})
			}
		}
		return held
	})
	a.model.Invariant("no pool is larger than its size", func(s state) bool {
		return !slices.ContainsFunc(s.Subscriptions, func(sub pubsubmodel.Subscription) bool {
			return len(sub.Pool) > rules.Interests[sub.Interest].Size
		})
	})
	return a
}

// publishing is a call that publishes any of these events, with the next value up to most.
func (a *actions) publishing(most int, events ...event) model.Scenario {
	return a.publish.OverFunc(func(s state) (next []event) {
		for _, e := range events {
			if e.Value = s.Published + 1; e.Value <= most {
				next = append(next, e)
			}
		}
		return next
	})
}

func (w world) publish(e event) error {
	notified, err := w.Publish(e)
	if err == nil {
		w.test.Published++
		w.test.Turns = slices.DeleteFunc(notified, func(who subscriber) bool { return !w.test.Parked[who] })
	}
	return err
}

// wait starts a choice that blocks.
func (w world) wait(who subscriber) {
	sub := w.Live(who)
	w.Step.Require(sub != nil && len(sub.Pool) == 0 && !w.test.Parked[who])
	w.test.Parked[who] = true
}

// wake ends a choice that was blocked. The subscriber acknowledges what it got.
func (w world) wake() wakening {
	turn := 0
	if w.Step.Require(len(w.test.Turns) > 0); !w.Ordered() {
		turn = w.Step.Choose(len(w.test.Turns))
	}
	who := w.test.Turns[turn]
	w.test.Turns = slices.Delete(w.test.Turns, turn, turn+1)
	delete(w.test.Parked, who)
	got, _ := w.Choose(who)
	w.Ack(who, got.Value)
	return wakening{who, got}
}

// drain acknowledges and chooses until every live subscription is empty. Every
// test ends with it, to check the state that its last transition led to.
func (w world) drain(none) (remainders, error) {
	w.Settle()
	all := remainders{}
	for _, sub := range w.Subscriptions {
		w.Step.Require(w.Links[sub.Who.Component()] == pubsubmodel.Up)
		var rest remainder
		for w.Live(sub.Who) != nil {
			for _, value := range w.Held(sub.Who) {
				w.Ack(sub.Who, value)
			}
			w.Settle()
			if got, _ := w.Choose(sub.Who); !rest.add(got) {
				break
			}
		}
		rest.recordIn(all, sub.Who)
	}
	*w.test = state{}
	return all, nil
}

// add reports whether there was anything to add.
func (r *remainder) add(got choice) bool {
	if r.Lost, r.Unknown = r.Lost+got.Lost, r.Unknown || got.Unknown; got.Value != 0 {
		r.Events = append(r.Events, got)
	}
	return got != choice{}
}

func (r remainder) recordIn(all remainders, who subscriber) {
	if r.Lost > 0 || r.Unknown || len(r.Events) > 0 {
		all[who] = r
	}
}
