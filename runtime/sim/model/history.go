package model

import (
	"fmt"
	"slices"
)

// maxHiddenStates stops hidden actions that never run out of new states.
const maxHiddenStates = 100_000

// A history is what a test has done and seen, with every path of the model that
// explains it.
//
// Acts (calls and silences) are in order, and so are events. Between the two,
// all that is known is that an event which arrived before an act began came
// before it: one that arrived later may have been on its way for any time. So
// the paths are the ways to merge the two lists, and they meet at points.
type history struct {
	spec   *spec
	acts   []act
	events []label
	// stages has the scenario's stage after each number of acts.
	stages []*stage

	start  *point
	points map[position]*point
	cells  map[cell][]*point
	// caughtUp are the points that have explained every event.
	caughtUp []*point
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

// An act is a call with its outcome or, with no action, a silence long enough
// for everything owed to have arrived.
type act struct {
	label
	// after is the number of events that arrived before it began.
	after int
}

// A cell is a number of acts and of events explained.
type cell struct{ acts, events int }

type position struct {
	cell
	state string
}

type point struct {
	position
	// links are the ways to get here.
	links []*link
}

type link struct {
	from  *point
	label labelKey
}

func newHistory(s *spec, start *stage) *history {
	h := &history{
		spec: s, stages: []*stage{start},
		points: map[position]*point{}, cells: map[cell][]*point{}, spontaneous: map[string][]move{},
	}
	h.start, _ = h.point(position{state: s.initial})
	h.extend([]*point{h.start}, h.takeHidden)
	return h
}

// current returns the points that explain everything: the states that the
// implementation may be in.
func (h *history) current() []*point { return h.cells[cell{len(h.acts), len(h.events)}] }

func (h *history) place(p *point) place { return place{p.state, h.stages[p.acts]} }

func (h *history) stage() *stage { return h.stages[len(h.acts)] }

// addCall adds a call that began after all the events so far.
func (h *history) addCall(outcome label, next *stage) {
	before := h.current()
	h.acts, h.stages = append(h.acts, act{outcome, len(h.events)}), append(h.stages, next)
	h.extend(before, h.takeAct)
}

func (h *history) addSilence() {
	h.addCall(label{}, h.stage())
	h.settled = len(h.acts)
}

func (h *history) addEvent(event label) {
	before := h.caughtUp
	h.events, h.caughtUp = append(h.events, event), nil
	h.extend(before, h.takeEvent)
}

// A taker reports the moves of one sort from a point that fit the history.
type taker func(from *point, found func(to cell, m move))

// extend takes one sort of move from known points, and then every sort from
// the points that this adds.
func (h *history) extend(known []*point, take taker) {
	var added []*point
	apply := func(take taker, from *point) {
		take(from, func(to cell, m move) {
			p, fresh := h.point(position{to, m.next})
			p.links = append(p.links, &link{from, m.labelKey})
			if fresh {
				added = append(added, p)
			}
		})
	}
	for _, p := range known {
		apply(take, p)
	}
	for ; len(added) > 0 && h.err == nil; added = added[1:] {
		apply(h.takeHidden, added[0])
		apply(h.takeEvent, added[0])
		apply(h.takeAct, added[0])
	}
}

func (h *history) point(at position) (p *point, fresh bool) {
	if p = h.points[at]; p != nil {
		return p, false
	}
	p = &point{position: at}
	h.points[at], h.cells[at.cell] = p, append(h.cells[at.cell], p)
	if at.events == len(h.events) {
		h.caughtUp = append(h.caughtUp, p)
	}
	if len(h.cells[at.cell]) > maxHiddenStates {
		h.fail(at.state, fmt.Errorf("more than %d states fit what was seen: guard the hidden actions", maxHiddenStates))
	}
	return p, true
}

func (h *history) takeHidden(from *point, found func(cell, move)) {
	for _, m := range h.unprompted(from.state) {
		if m.action.kind == hidden {
			found(from.cell, m)
		}
	}
}

func (h *history) takeEvent(from *point, found func(cell, move)) {
	if from.events == len(h.events) {
		return
	}
	for _, m := range h.unprompted(from.state) {
		if m.allows(h.events[from.events]) {
			found(cell{from.acts, from.events + 1}, m)
			if !m.optional {
				h.paid = max(h.paid, from.events+1)
			}
		}
	}
}

func (h *history) takeAct(from *point, found func(cell, move)) {
	if from.acts == len(h.acts) || from.events < h.acts[from.acts].after {
		return
	}
	a, to := h.acts[from.acts], cell{from.acts + 1, from.events}
	if a.action == nil {
		if from.events == a.after && h.resting(from) {
			found(to, move{next: from.state})
		}
		return
	}
	moves := h.outcomes(from, a.label)
	if len(moves) == 0 {
		h.races = append(h.races, from)
	}
	for _, m := range moves {
		if m.allows(a.label) {
			found(to, m)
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
	return slices.ContainsFunc(h.caughtUp, func(p *point) bool {
		return p.acts >= h.settled &&
			slices.ContainsFunc(h.unprompted(p.state), func(m move) bool { return m.action.kind == observable })
	})
}

// lostRace returns a point at which an event overtook a call and disabled it,
// if no other order explains both. The model then says nothing of what follows.
func (h *history) lostRace() *point {
	for _, race := range h.races {
		explained := false
		for c := range h.cells {
			explained = explained || c.acts > race.acts && c.events >= race.events
		}
		if !explained {
			return race
		}
	}
	return nil
}
