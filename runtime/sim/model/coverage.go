package model

import (
	"fmt"
	"slices"
	"strings"
)

// listed is how many items of a list a message shows.
const listed = 10

// Coverage is what the passing runs of a suite's tests have exercised.
type Coverage struct {
	// Transitions is how many the graph has.
	Transitions int
	// Covered is how many the implementation certainly took.
	Covered int
	// Possible is how many more it may have taken: where steps are hidden or
	// race, several paths of the model fit what was seen.
	Possible int
	// Missed describes the rest. An implementation need not make every choice
	// that its model allows.
	Missed []string
	// Inconclusive gives the reason for each test that found no fault but could
	// not end in an accepting state. Such a run adds no coverage.
	Inconclusive []string
}

// String gives the figures, and the first few entries of each list.
func (c Coverage) String() string {
	text := fmt.Sprintf("covered %d of %s", c.Covered, count(c.Transitions, "transition"))
	if c.Possible > 0 {
		text += fmt.Sprintf(", and possibly %d more", c.Possible)
	}
	return text + section("missed", c.Missed) + section("inconclusive", c.Inconclusive)
}

func section(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	if len(items) > listed {
		items = append(items[:listed:listed], fmt.Sprintf("and %d more", len(items)-listed))
	}
	return "\n" + title + ":\n    " + strings.Join(items, "\n    ")
}

// Coverage returns the coverage so far.
func (s *Suite) Coverage() Coverage {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Coverage{Transitions: len(s.evidence), Inconclusive: slices.Clone(s.inconclusive)}
	for e, evidence := range s.evidence {
		switch evidence {
		case certain:
			c.Covered++
		case possible:
			c.Possible++
		default:
			step := s.graph.edges[e]
			c.Missed = append(c.Missed, fmt.Sprintf("%v, from %s to %s",
				s.graph.labels[step.label], s.graph.stateText(step.from), s.graph.stateText(step.to)))
		}
	}
	return c
}

// evidence is how sure it is that a transition was taken.
type evidence uint8

const (
	possible evidence = iota + 1
	certain
)

// evidence returns the graph's edges on the paths through a history to any of
// its ends. One that is on all of them is certain.
func (h *history) evidence(g *graph, ends []*point) map[edgeID]evidence {
	// A path explains each act and event with exactly one link, so an edge that alone
	// explains one is certain without a search.
	explains, found := map[cell]edgeID{}, map[edgeID]evidence{}
	edgeOf := map[*link]edgeID{}
	walkBack(ends, func(l *link, to *point) bool {
		e := noEdge
		if l.label.action != nil {
			e = g.find(h.place(l.from), h.place(to), l.label)
		}
		edgeOf[l], found[e] = e, possible
		if l.explains != (cell{}) {
			if other, known := explains[l.explains]; known && other != e {
				e = noEdge
			}
			explains[l.explains] = e
		}
		return true
	})
	for _, e := range explains {
		found[e] = certain
	}
	delete(found, noEdge)
	for e := range found {
		if found[e] != certain && !walkBack(ends, func(l *link, _ *point) bool { return edgeOf[l] != e })[h.all[0]] {
			found[e] = certain
		}
	}
	return found
}

// walkBack returns the points that lead to the ends by links that follow accepts.
func walkBack(ends []*point, follow func(l *link, to *point) bool) map[*point]bool {
	reached := map[*point]bool{}
	for _, p := range ends {
		reached[p] = true
	}
	for queue := slices.Clone(ends); len(queue) > 0; queue = queue[1:] {
		for _, l := range queue[0].links {
			if follow(l, queue[0]) && !reached[l.from] {
				reached[l.from], queue = true, append(queue, l.from)
			}
		}
	}
	return reached
}
