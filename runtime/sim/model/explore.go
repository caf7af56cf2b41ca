package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	defaultMaxStates = 250_000
	// bytesPerState, on average, stops a model whose states grow without end.
	bytesPerState = 256
	// recheckedStates are expanded twice, to catch a model that is not repeatable.
	recheckedStates = 2000
)

// An Option configures [Model.Explore].
type Option struct{ apply func(*options) }

type options struct {
	scenario  Scenario
	maxStates int
}

// Following makes only the calls that s allows. The default is Loop(AnyCall()).
func Following(s Scenario) Option { return Option{func(o *options) { o.scenario = s }} }

// MaxStates leaves exploration unfinished rather than find more than n states.
// The default is 250,000. It also stops once the states take 64 MB, or 256
// bytes times n if that is more.
func MaxStates(n int) Option { return Option{func(o *options) { o.maxStates = n }} }

// Explore finds the model's states and transitions, breadth first. Its error
// is for a model that cannot be run; what it found is in [Graph.Check].
func (m *Model[S]) Explore(with ...Option) (*Graph[S], error) {
	o := options{Loop(AnyCall()), defaultMaxStates}
	for _, option := range with {
		option.apply(&o)
	}
	g, err := explore(m.spec, o)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	return &Graph[S]{g}, nil
}

type explorer struct {
	*graph
	scenario            *compiler
	labelNumbers        map[labelKey]int32
	maxStates, maxBytes int
	bytes               int
}

// A successor is a move and the stage that it leaves the scenario in.
type successor struct {
	move
	stage *stage
}

func explore(s spec, o options) (_ *graph, err error) {
	// An action reports its own panic. This is for the model's conditions and domains.
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	e := explorer{
		graph:        &graph{spec: &s, numbers: map[place]nodeID{}, called: map[*action]bool{}},
		scenario:     newCompiler(&s),
		labelNumbers: map[labelKey]int32{},
		maxStates:    o.maxStates,
		maxBytes:     min(max(o.maxStates, defaultMaxStates), math.MaxInt/bytesPerState) * bytesPerState,
	}
	start := e.scenario.stage(o.scenario.compile(e.scenario))
	switch {
	case s.err != nil:
		return nil, s.err
	case o.maxStates < 1:
		return nil, fmt.Errorf("MaxStates is %d, and must be at least 1", o.maxStates)
	}
	e.reach(place{s.initial, start}, noEdge)
	for n := nodeID(0); int(n) < len(e.nodes) && e.stopped == ""; n++ {
		if err := e.expand(n); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, e.describe(n))
		}
	}
	e.findWaysOut()
	return e.graph, nil
}

// expand adds all of a node's edges or, at a limit, none.
func (e *explorer) expand(n nodeID) error {
	at := e.nodes[n].place
	successors, resting, err := e.successors(at)
	if err != nil {
		return err
	}
	if n < recheckedStates {
		again, _, _ := e.successors(at)
		if err := compareRuns(successors, again); err != nil {
			return err
		}
	}
	if e.stopped = e.limitPassedBy(successors); e.stopped != "" {
		return nil
	}
	first, added := edgeID(len(e.edges)), make(map[edge]bool, len(successors))
	for _, s := range successors {
		to := e.reach(place{s.next, s.stage}, edgeID(len(e.edges)))
		if step := (edge{n, to, e.labelNumber(s.label)}); !added[step] {
			added[step], e.edges = true, append(e.edges, step)
		}
	}
	node := &e.nodes[n]
	node.first, node.end, node.expanded = first, edgeID(len(e.edges)), true
	node.accepting = resting && e.spec.mayEnd(at)
	return nil
}

func (e *explorer) successors(at place) (successors []successor, resting bool, _ error) {
	outside := func(m move) bool { return !allHold(e.spec.bounds, m.next) }
	spontaneous, err := e.spec.spontaneous(at.state)
	if err != nil {
		return nil, false, err
	}
	requests, rests, err := at.stage.requests(at.state)
	if err != nil {
		return nil, false, err
	}
	for _, r := range requests {
		moves, err := r.action.moves(at.state, r.arg)
		if err != nil {
			return nil, false, err
		}
		// The implementation picks the outcome, so all must be within bounds.
		if len(moves) == 0 || slices.ContainsFunc(moves, outside) {
			continue
		}
		next := e.scenario.stage(rests[r]...)
		for _, m := range moves {
			successors = append(successors, successor{m, next})
		}
	}
	for _, m := range spontaneous {
		if !outside(m) {
			successors = append(successors, successor{m, at.stage})
		}
	}
	return successors, atRest(spontaneous), nil
}

func compareRuns(first, second []successor) error {
	if len(first) < len(second) {
		first, second = second, first
	}
	for i, s := range first {
		if i == len(second) || !s.same(second[i].move) {
			return errors.New(s.action.name + " or its domain differs between two runs on one state: " +
				"sort a map's keys before ranging over them, and use Step.Choose in place of randomness, clocks and outside variables")
		}
	}
	return nil
}

// limitPassedBy names the limit that leaves no room for these successors, if any.
func (e *explorer) limitPassedBy(successors []successor) string {
	if e.bytes > e.maxBytes {
		return fmt.Sprintf("%d MB of states", e.maxBytes/1e6)
	}
	if len(e.nodes)+len(successors) <= e.maxStates {
		return ""
	}
	unknown := map[place]bool{}
	for _, s := range successors {
		if _, known := e.numbers[place{s.next, s.stage}]; !known {
			unknown[place{s.next, s.stage}] = true
		}
	}
	if len(e.nodes)+len(unknown) > e.maxStates {
		return count(e.maxStates, "state")
	}
	return ""
}

// reach returns the node of a place, which is new if via is the first edge to it.
func (e *explorer) reach(at place, via edgeID) nodeID {
	if n, known := e.numbers[at]; known {
		return n
	}
	n, broken := nodeID(len(e.nodes)), false
	for _, invariant := range e.spec.invariants {
		if invariant.holds(at.state) {
			continue
		}
		broken = true
		if !slices.ContainsFunc(e.violations, func(v violation) bool { return v.invariant == invariant.name }) {
			e.violations = append(e.violations, violation{invariant.name, n})
		}
	}
	e.numbers[at], e.bytes = n, e.bytes+len(at.state)
	e.nodes = append(e.nodes, node{place: at, via: via, wayOut: noEdge, broken: broken})
	return n
}

func (e *explorer) labelNumber(l label) int32 {
	n, known := e.labelNumbers[l.labelKey]
	if !known {
		n, e.called[l.action] = int32(len(e.labels)), l.action.kind == controllable
		e.labelNumbers[l.labelKey], e.labels = n, append(e.labels, l)
	}
	return n
}
