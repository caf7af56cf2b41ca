package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/examples/setcounter/pubsubmodel"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

const counterName, setName = "counter", "set"

// A reading is what the two components show.
type reading struct {
	Size, Count int
	// Warned is true once either has had an error, such as a report of loss.
	Warned bool
}

// A state is the components and the dispatcher between them.
type state struct {
	reading
	dispatcher       pubsubmodel.State
	changes, highest int
	// Each of these happens once at most.
	started, wasCut, wasIdle bool
	// quiet is true if the counter is connected and has nothing more to take.
	quiet bool
}

func (s state) disagrees() bool { return s.quiet && s.Size != s.Count }

// String is a state's label in the graph.
func (s state) String() string {
	text := fmt.Sprintf("size %d, count %d", s.Size, s.Count)
	if sub := s.dispatcher.Live(counterName); sub != nil {
		text += list("pool", sub.Pool) + list("waiting", sub.Waiting)
		if lost := sub.Lost + sub.Missed; lost > 0 {
			text += fmt.Sprintf(", lost %d", lost)
		}
	} else {
		text += ", no subscription"
	}
	if s.dispatcher.Links[counterName] == pubsubmodel.Cut {
		text += ", cut off"
	}
	if s.Warned {
		text += ", warned"
	}
	return text
}

// list shows insertions as + and removals as -, in brackets once they are taken.
func list(title string, entries []pubsubmodel.Entry) string {
	if len(entries) == 0 {
		return ""
	}
	var signs []string
	for _, e := range entries {
		sign := "-"
		if e.Topic == inserted.String() {
			sign = "+"
		}
		if e.Chosen {
			sign = "(" + sign + ")"
		}
		signs = append(signs, sign)
	}
	return ", " + title + " " + strings.Join(signs, " ")
}

// A system is a state under one setting, during one step.
type system struct {
	*state
	setting     setting
	mostChanges int
	pubsubmodel.World
}

var steps = []struct {
	name string
	take func(system) error
}{
	{"Subscribe", system.subscribe},
	{"Insert", func(s system) error { return s.change(+1, inserted.String(), 0) }},
	{"Remove", func(s system) error { return s.change(-1, removed.String(), removalPriority) }},
	{"Take", system.take},
	{"Ack", system.ack},
	{"Cut", system.cut},
	{"Mend", system.mend},
	{"Idle", system.idle},
}

func (s system) subscribe() error {
	s.Step.Require(!s.started)
	s.started = true
	_, err := s.Subscribe(counterName, "changes")
	return err
}

func (s system) change(by int, topic string, priority int) error {
	s.Step.Require(s.changes < s.mostChanges && s.Size+by >= 0 && (s.started || !s.setting.counterFirst()))
	s.Size, s.changes = s.Size+by, s.changes+1
	_, err := s.Publish(pubsubmodel.Event{Value: s.changes, Topic: topic, Publisher: setName, Priority: priority})
	return err
}

func (s system) take() error {
	s.Step.Require(s.hasNews())
	got, err := s.Choose(counterName)
	switch {
	case err != nil || got.Lost > 0:
		s.Warned = true
	case s.setting.skipsOld() && got.Value <= s.highest:
	case got.Topic == inserted.String():
		s.Count++
	default:
		s.Count--
	}
	if s.setting.skipsOld() {
		s.highest = max(s.highest, got.Value)
	}
	return nil
}

// hasNews reports whether the counter has an event, a loss or its own end to learn of.
func (s system) hasNews() bool {
	sub := s.Live(counterName)
	if sub == nil {
		return s.started && !s.Warned && s.connected()
	}
	return sub.Lost > 0 || slices.ContainsFunc(sub.Pool, func(e pubsubmodel.Entry) bool { return !e.Chosen })
}

func (s system) ack() error {
	held := s.Held(counterName)
	s.Step.Require(len(held) > 0)
	for _, value := range held {
		s.Ack(counterName, value)
	}
	return nil
}

func (s system) cut() error {
	s.Step.Require(s.setting.hasOutage() && !s.wasCut && s.Live(counterName) != nil)
	s.wasCut = true
	s.Switch(counterName, pubsubmodel.Up, pubsubmodel.Cut)
	return nil
}

func (s system) mend() error {
	s.Switch(counterName, pubsubmodel.Cut, pubsubmodel.Broken)
	return nil
}

// idle lets the whole idle time pass, which the counter survives unless it is cut off.
func (s system) idle() error {
	s.Step.Require(s.IdleTime > 0 && !s.wasIdle)
	s.wasIdle = true
	s.Tick()
	s.Tick()
	return nil
}

func (s system) connected() bool { return s.Links[counterName] == pubsubmodel.Up }

type call = model.Call[state, model.None, reading]

// newModel returns the model under a setting, and the call of each step.
func newModel(with setting, mostChanges int) (*model.Model[state], map[string]*call) {
	order, size := with.pool()
	rules := &pubsubmodel.Rules{
		Semantics: with.semantics(),
		Interests: map[string]pubsubmodel.Interest{"changes": {Pattern: changes.String(), Order: order, Size: size}},
	}
	m, calls := model.New(state{}), map[string]*call{}
	for _, next := range steps {
		calls[next.name] = model.Controllable(m, next.name, func(step *model.Step, now *state, _ model.None) (reading, error) {
			s := system{now, with, mostChanges, pubsubmodel.World{Rules: rules, State: &now.dispatcher, Step: step}}
			if next.take(s) != nil {
				s.Warned = true
			}
			s.Settle()
			sub := s.Live(counterName)
			s.quiet = s.started && s.connected() && !s.hasNews() && (sub == nil || len(sub.Waiting) == 0)
			return s.reading, nil
		})
	}
	m.Accepting(func(s state) bool { return s.quiet })
	return m, calls
}
