package model

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/rerun"
)

// A Suite is the tests generated from a graph, and the coverage that their runs
// have reached. Its tests may run in parallel, and any number of times.
type Suite struct {
	graph *graph
	tests []*Test

	mu           sync.Mutex
	evidence     []evidence // by edge
	inconclusive []string
}

// A Test is a path of the model from its initial state to an accepting one.
type Test struct {
	suite  *Suite
	number int
	tour   tour
	// subtest is set in the copies that Suite.Run hands out.
	subtest *subtest
}

type subtest struct {
	name string
	// These are guarded by the suite's mutex.
	ran     bool
	failure error
}

// Suite generates tests that together take every transition, except those into
// dead ends. It refuses a graph that is unfinished, breaks an invariant or has
// no accepting state.
func (g *Graph[S]) Suite() (*Suite, error) {
	faults := g.graph.faults()
	if g.graph.nodes[0].dead() {
		faults = append(faults, g.graph.deadEndError(0))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	s := &Suite{graph: g.graph, evidence: make([]evidence, len(g.graph.edges))}
	for i, t := range g.graph.tours() {
		s.tests = append(s.tests, &Test{suite: s, number: i + 1, tour: t})
	}
	return s, nil
}

// Tests returns the tests, which are the same each time for the same model.
func (s *Suite) Tests() []*Test { return slices.Clone(s.tests) }

// Run makes a subtest of t for each test, and logs the coverage when t ends.
// The function must start a fresh implementation and call [Test.Run].
func (s *Suite) Run(t *testing.T, run func(t *testing.T, test *Test)) {
	t.Helper()
	t.Cleanup(func() { fmt.Fprintln(t.Output(), s.Coverage()) })
	for _, test := range s.tests {
		t.Run(test.Name(), func(t *testing.T) {
			named := *test
			named.subtest = &subtest{name: t.Name()}
			t.Cleanup(func() {
				if err := s.overlooked(named.subtest); err != nil && !t.Failed() && !t.Skipped() {
					t.Error(err)
				}
			})
			run(t, &named)
		})
	}
}

// overlooked returns why a subtest must not pass.
func (s *Suite) overlooked(sub *subtest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !sub.ran {
		return errors.New("model: the function given to Suite.Run did not run its test to the end")
	}
	return sub.failure
}

// Name returns the test's number, from 1, which is also its subtest's name.
func (t *Test) Name() string { return strconv.Itoa(t.number) }

// Steps returns what the test expects, if the implementation makes the same
// choices as its path.
func (t *Test) Steps() []string { return t.suite.graph.steps(t.tour.path) }

// rerun says how to run this test alone.
func (t *Test) rerun() string {
	if t.subtest == nil {
		return fmt.Sprintf("Suite.Tests()[%d]", t.number-1)
	}
	return rerun.Command() + " -run '" + rerun.Pattern(t.subtest.name) + "'"
}
