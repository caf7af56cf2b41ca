package model

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/value"
)

// A Graph holds the states and transitions that [Model.Explore] found. Under a
// scenario, a state counts once for each point of the scenario that has it.
type Graph[S any] struct{ graph *graph }

// Finished reports whether exploration found every state within the bounds.
func (g *Graph[S]) Finished() bool { return g.graph.stopped == "" }

// States returns the number of states.
func (g *Graph[S]) States() int { return len(g.graph.nodes) }

// Transitions returns the number of transitions.
func (g *Graph[S]) Transitions() int { return len(g.graph.edges) }

// String says on one line whether exploration finished, and what it found.
func (g *Graph[S]) String() string { return g.graph.summary() }

// Check returns nil if exploration finished, every invariant held and there is
// no dead end. Otherwise its error shows a shortest path to each kind of fault.
func (g *Graph[S]) Check() error {
	faults := g.graph.faults()
	if first := slices.IndexFunc(g.graph.nodes, func(n node) bool { return n.dead() }); first >= 0 {
		faults = append(faults, g.graph.deadEndError(nodeID(first)))
	}
	return errors.Join(faults...)
}

// Violations yields the name of each invariant that is broken, with a shortest
// path that breaks it.
func (g *Graph[S]) Violations() iter.Seq2[string, Path[S]] {
	return func(yield func(string, Path[S]) bool) {
		for _, v := range g.graph.violations {
			if !yield(v.invariant, g.path(v.at)) {
				return
			}
		}
	}
}

// DeadEnds yields a shortest path to each state from which no accepting state
// can be reached within the bounds, nearest first. If exploration did not
// finish, there may be more.
func (g *Graph[S]) DeadEnds() iter.Seq[Path[S]] { return g.paths((*node).dead) }

// Find yields a shortest path to each state for which match holds, nearest first.
func (g *Graph[S]) Find(match func(s S) bool) iter.Seq[Path[S]] {
	return g.paths(func(n *node) bool { return match(value.Thaw[S](n.state)) })
}

func (g *Graph[S]) paths(match func(*node) bool) iter.Seq[Path[S]] {
	return func(yield func(Path[S]) bool) {
		for n := range g.graph.nodes {
			if match(&g.graph.nodes[n]) && !yield(g.path(nodeID(n))) {
				return
			}
		}
	}
}

func (g *Graph[S]) path(to nodeID) Path[S] { return Path[S]{g.graph, to} }

// A Path leads from the initial state to another.
type Path[S any] struct {
	graph *graph
	end   nodeID
}

// Steps returns the actions taken, such as `call Put("k") = 1`.
func (p Path[S]) Steps() []string { return p.graph.steps(p.graph.pathTo(p.end)) }

// End returns the state that the path leads to.
func (p Path[S]) End() S { return value.Thaw[S](p.graph.nodes[p.end].state) }

// String shows each step and the state after it, one to a line.
func (p Path[S]) String() string { return p.graph.describe(p.end) }

func (g *graph) summary() string {
	accepting, dead := 0, 0
	for _, n := range g.nodes {
		if n.accepting {
			accepting++
		} else if n.dead() {
			dead++
		}
	}
	verdict := "exploration finished"
	if g.stopped != "" {
		verdict = "exploration did NOT finish (stopped at the limit of " + g.stopped + ")"
	}
	return fmt.Sprintf("%s: %s (%d accepting), %s, %s, %s", verdict, count(len(g.nodes), "state"), accepting,
		count(len(g.edges), "transition"), count(dead, "dead end"), count(len(g.violations), "broken invariant"))
}

// faults returns what makes the graph unfit to generate tests from.
func (g *graph) faults() (faults []error) {
	if g.stopped != "" {
		faults = append(faults, fmt.Errorf("model: exploration did not finish: it stopped at the limit of %s; "+
			"bound the model with smaller domains, Within or a scenario, or raise MaxStates", g.stopped))
	}
	for _, v := range g.violations {
		faults = append(faults, fmt.Errorf("model: the invariant %q is broken after\n%s", v.invariant, g.describe(v.at)))
	}
	return faults
}

// deadEndError follows a dead end on to where it stops, if it does, since that
// state is usually the one that shows what went wrong.
func (g *graph) deadEndError(first nodeID) error {
	text := "model: no accepting state can be reached after\n" + g.describe(first)
	visited, n := map[nodeID]bool{}, first
	var onward []edgeID
	for ; !visited[n] && g.nodes[n].first < g.nodes[n].end; n = g.edges[g.nodes[n].first].to {
		visited[n], onward = true, append(onward, g.nodes[n].first)
	}
	if len(onward) > 0 && !visited[n] {
		text += "\nfrom there it can get stuck by\n" + g.table(first, onward)
	}
	return errors.New(text)
}

func (g *graph) steps(path []edgeID) []string {
	steps := make([]string, len(path))
	for i, e := range path {
		steps[i] = g.label(e).String()
	}
	return steps
}

func (g *graph) stateText(n nodeID) string { return g.spec.formatState(g.nodes[n].state) }

func (g *graph) describe(n nodeID) string { return g.table(0, g.pathTo(n)) }

func (g *graph) table(from nodeID, path []edgeID) string {
	const start = "start"
	steps, width := g.steps(path), len(start)
	for _, step := range steps {
		width = max(width, utf8.RuneCountInString(step))
	}
	lines := []string{fmt.Sprintf("      %-*s  %s", width, start, g.stateText(from))}
	for i, e := range path {
		lines = append(lines, fmt.Sprintf("%4d. %-*s  %s", i+1, width, steps[i], g.stateText(g.edges[e].to)))
	}
	return strings.Join(lines, "\n")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
