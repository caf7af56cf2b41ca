package model

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// maxHiddenStates stops hidden actions that never run out of new states.
const maxHiddenStates = 100_000

// A history is what a test has done and seen, with every path of the model that
// explains it.
//
// Acts (calls and silences) are in order, and so are the events of each source.
// Beyond that, all that is known is that an event which arrived before an act
// began came before it: one that arrived later may have been on its way for any
// time. So the paths are the ways to merge the lists, and they meet at points.
type history struct {
	spec    *spec
	acts    []act
	events  []label
	sources []*source
	// stages has the scenario's stage after each number of acts.
	stages []*stage

	// all has the points in the order found, from the start.
	all    []*point
	points map[position]*point
	cells  map[cell][]*point
	// races are the points at which the next call turned out to be disabled.
	races []*point
	// settled is the number of acts up to the last silence.
	settled int
	// paid is the number of events up to the last that may have been owed.
	paid        int
	spontaneous map[string][]move
	// err is the model's own failure, after which the history means nothing.
	err error
}

// A source reports events in the order that they happened.
type source struct {
	name string
	// events has indexes into the history's.
	events []int
	// caughtUp are the points that have explained them all.
	caughtUp []*point
}

// counts has a number of events for each source, and never ends in a zero.
type counts []int

func (c counts) of(source int) int {
	if source < len(c) {
		return c[source]
	}
	return 0
}

func (c counts) plusOne(source int) counts {
	next := make(counts, max(len(c), source+1))
	copy(next, c)
	next[source]++
	return next
}

// beyond returns a source of which c has more events than other, or -1.
func (c counts) beyond(other counts) int {
	for source, n := range c {
		if n > other.of(source) {
			return source
		}
	}
	return -1
}

// An act is a call with its outcome or, with no action, a silence long enough
// for everything owed to have arrived.
type act struct {
	label
	// after counts the events that arrived before it began.
	after counts
}

// A cell is a number of acts and of events explained.
type cell struct{ acts, events int }

type position struct {
	acts          int
	counts, state string
}

type point struct {
	cell
	explained counts
	state     string
	// links are the ways to get here.
	links []*link
}

type link struct {
	from  *point
	label labelKey
	// explains has the number, from 1, of one act or one event; of neither for a hidden step.
	explains cell
}

func newHistory(s *spec, start *stage) *history {
	h := &history{
		spec: s, stages: []*stage{start},
		points: map[position]*point{}, cells: map[cell][]*point{}, spontaneous: map[string][]move{},
	}
	h.extend(func() { h.reach(point{state: s.initial}) })
	return h
}

// current returns the points that explain everything: the states that the
// implementation may be in.
func (h *history) current() []*point { return h.cells[cell{len(h.acts), len(h.events)}] }

func (h *history) place(p *point) place { return place{p.state, h.stages[p.acts]} }

func (h *history) stage() *stage { return h.stages[len(h.acts)] }

// addCall adds a call that began after all the events so far.
func (h *history) addCall(outcome label, next *stage) {
	before, after := h.current(), make(counts, len(h.sources))
	for i, s := range h.sources {
		after[i] = len(s.events)
	}
	h.acts, h.stages = append(h.acts, act{outcome, after}), append(h.stages, next)
	h.extend(func() {
		for _, p := range before {
			h.takeAct(p)
		}
	})
}

func (h *history) addSilence() {
	h.addCall(label{}, h.stage())
	h.settled = len(h.acts)
}

func (h *history) addEvent(event report) {
	i := slices.IndexFunc(h.sources, func(s *source) bool { return s.name == event.source })
	if i < 0 {
		i, h.sources = len(h.sources), append(h.sources, &source{name: event.source, caughtUp: slices.Clone(h.all)})
	}
	s, before := h.sources[i], h.sources[i].caughtUp
	s.events, s.caughtUp = append(s.events, len(h.events)), nil
	h.events = append(h.events, event.label)
	h.extend(func() {
		for _, p := range before {
			h.takeEvent(p, i)
		}
	})
}

// extend calls add, and then takes every move that fits from the new points.
func (h *history) extend(add func()) {
	next := len(h.all)
	for add(); next < len(h.all) && h.err == nil; next++ {
		p := h.all[next]
		h.takeHidden(p)
		for source := range h.sources {
			h.takeEvent(p, source)
		}
		h.takeAct(p)
	}
}

// reach adds links to the point that equals at, which it adds if it is new.
func (h *history) reach(at point, links ...*link) {
	var encoded []byte
	for _, n := range at.explained {
		encoded = binary.AppendUvarint(encoded, uint64(n))
	}
	key := position{at.acts, string(encoded), at.state}
	p := h.points[key]
	if p == nil {
		p = &at
		h.all, h.points[key], h.cells[p.cell] = append(h.all, p), p, append(h.cells[p.cell], p)
		for i, s := range h.sources {
			if p.explained.of(i) == len(s.events) {
				s.caughtUp = append(s.caughtUp, p)
			}
		}
		if len(h.cells[p.cell]) > maxHiddenStates {
			h.fail(p.state, fmt.Errorf("more than %d states fit what was seen: guard the hidden actions", maxHiddenStates))
		}
	}
	p.links = append(p.links, links...)
}

func (h *history) takeHidden(from *point) {
	for _, m := range h.unprompted(from.state) {
		if m.action.kind == hidden {
			h.reach(point{cell: from.cell, explained: from.explained, state: m.next}, &link{from: from, label: m.labelKey})
		}
	}
}

func (h *history) takeEvent(from *point, source int) {
	waiting := h.sources[source].events[from.explained.of(source):]
	if len(waiting) == 0 {
		return
	}
	for _, m := range h.unprompted(from.state) {
		if !m.allows(h.events[waiting[0]]) {
			continue
		}
		to := point{cell: cell{from.acts, from.events + 1}, explained: from.explained.plusOne(source), state: m.next}
		h.reach(to, &link{from, m.labelKey, cell{events: waiting[0] + 1}})
		if !m.optional {
			h.paid = max(h.paid, waiting[0]+1)
		}
	}
}

func (h *history) takeAct(from *point) {
	if from.acts == len(h.acts) || h.acts[from.acts].after.beyond(from.explained) >= 0 {
		return
	}
	a := h.acts[from.acts]
	take := func(m move) {
		to := point{cell: cell{from.acts + 1, from.events}, explained: from.explained, state: m.next}
		h.reach(to, &link{from, m.labelKey, cell{acts: to.acts}})
	}
	if a.action == nil {
		if from.explained.beyond(a.after) < 0 && h.resting(from) {
			take(move{next: from.state})
		}
		return
	}
	moves := h.outcomes(from, a.label)
	if len(moves) == 0 {
		h.races = append(h.races, from)
	}
	for _, m := range moves {
		if m.allows(a.label) {
			take(m)
		}
	}
}

// outcomes returns what a call may do at a point.
func (h *history) outcomes(at *point, call label) []move {
	moves, err := call.action.moves(at.state, call.arg)
	h.fail(at.state, err)
	return moves
}

func (h *history) unprompted(state string) []move {
	moves, known := h.spontaneous[state]
	if !known {
		var err error
		moves, err = h.spec.spontaneous(state)
		h.fail(state, err)
		h.spontaneous[state] = moves
	}
	return moves
}

func (h *history) resting(p *point) bool { return atRest(h.unprompted(p.state)) }

func (h *history) fail(state string, err error) {
	if err != nil && h.err == nil {
		h.err = fmt.Errorf("the model failed in state %s: %w", h.spec.formatState(state), err)
	}
}

// awaitsEvent reports whether an event still on its way could explain the history.
func (h *history) awaitsEvent() bool {
	candidates := h.all // since a source that has said nothing yet may still do so
	if len(h.sources) == 1 && h.sources[0].name == "" {
		candidates = h.sources[0].caughtUp
	}
	return slices.ContainsFunc(candidates, func(p *point) bool {
		return p.acts >= h.settled &&
			slices.ContainsFunc(h.unprompted(p.state), func(m move) bool { return m.action.kind == observable })
	})
}

// lostRace is not nil if an event may have overtaken a call and disabled it,
// and no other order explains both. The model then says nothing of what follows.
func (h *history) lostRace() error {
	for _, race := range h.races {
		if slices.ContainsFunc(h.all, func(p *point) bool { return p.acts > race.acts && race.explained.beyond(p.explained) < 0 }) {
			continue
		}
		call := h.acts[race.acts]
		source := race.explained.beyond(call.after)
		if source < 0 { // the run had found the call enabled at this very point
			return fmt.Errorf("the model's %s differs between two runs on one state", call.action.name)
		}
		return inconclusive(fmt.Sprintf("%v may have overtaken call %s, which is disabled in %s: give the call an outcome there",
			h.events[h.sources[source].events[race.explained[source]-1]], call.action.invocation(call.arg), h.spec.formatState(race.state)))
	}
	return nil
}
