// Package conformance tests any back end of package pubsub against the model of
// package pubsubmodel.
//
// Each [Case] fixes the parameters and a pattern of calls. Its tests are generated
// from the model, take every transition that those allow, and end by emptying
// every subscription. [Run] runs them in real time. In the simulator, call
// [Test.Run] from a fiber.
//
// What the model leaves out, such as how a queue spreads its events, is checked by scripts.
package conformance

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/examples/setcounter/pubsubmodel"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

// A Backend is a fresh dispatcher, for one run of one test.
type Backend struct {
	// Node, if it is set, runs the test as a fiber. The order of notification can be
	// observed only from there, with every component but [Publisher] on that node.
	Node *rpc.Node
	// Connect returns a new client, which the test closes.
	Connect func(ctx context.Context, component string) (*pubsub.Client, error)
	// Break ends the connection of a component's client, which reconnects by itself.
	Break func(component string) error
	// Cut is Break that keeps the client from reconnecting until mend is called.
	Cut func(component string) (mend func(), err error)
	// Members is as pubsub.Dispatcher.Members.
	Members func(ctx context.Context) ([]string, error)
}

// A Case is the parameters that a back end must be given, and what is tried on it.
type Case struct {
	// Name starts with the family, as in "pool/stack/best-effort".
	Name      string
	Semantics pubsub.Semantics
	// Backlog is pubsub.Limits.Backlog, unless it is zero.
	Backlog int
	// Only the cases that say so use these functions of a Backend.
	NeedsCut, NeedsMembers bool

	racing, queued bool
	scenario       func(*actions) model.Scenario
	// script stands in for the scenario in a case that has one fixed test.
	script func(*stage)
}

// A Test is one sequence of calls. It can be run any number of times.
type Test struct {
	// Case is what the back end must be given.
	Case    Case
	actions *actions
	// test is nil for a script, and for the check that a random order varies.
	test  *model.Test
	suite *model.Suite
}

// Sleeps reports whether the case's tests mostly wait, and so are best run beside others.
func (c Case) Sleeps() bool { return c.Semantics.IdleTime > 0 || c.queued || c.script != nil }

// Tests explores the case's model and returns its tests. If most is not zero,
// those of the model are a sample of at most that many, which is the same each time.
func (c Case) Tests(most int) ([]Test, error) {
	a := newActions(&pubsubmodel.Rules{Semantics: c.Semantics, Backlog: c.Backlog, Tries: modelTries, Interests: interests()}, c.racing)
	if c.script != nil {
		return []Test{{Case: c, actions: a}}, nil
	}
	graph, err := a.model.Explore(model.Following(model.Sequence(c.scenario(a), a.drain)))
	if err != nil {
		return nil, err
	}
	if err := graph.Check(); err != nil {
		return nil, err
	}
	suite, err := graph.Suite()
	if err != nil {
		return nil, err
	}
	all := suite.Tests()
	picked := rand.New(rand.NewPCG(1, 1)).Perm(len(all))
	if most > 0 {
		picked = picked[:min(most, len(all))]
	}
	slices.Sort(picked)
	tests := make([]Test, len(picked))
	for i, n := range picked {
		tests[i] = Test{c, a, all[n], suite}
	}
	if c.Semantics.Order == pubsub.NotifyAtRandom {
		tests = append(tests, Test{c, a, nil, suite})
	}
	return tests, nil
}

// Name returns the test's number among all those of its case.
func (t Test) Name() string {
	if t.Case.script != nil {
		return "script"
	}
	if t.test == nil {
		return "shuffling"
	}
	return t.test.Name()
}

// errTooSlow marks a failure that proves nothing, because the calls took much of the idle time.
var errTooSlow = errors.New("the run was too slow for its idle time")

// Run returns an error unless the model explains all that the back end does.
func (t Test) Run(ctx context.Context, backend Backend) error {
	if node := backend.Node; node != nil {
		backend.Node = nil
		return node.Do(ctx, func(ctx context.Context) error { return t.Run(ctx, backend) })
	}
	idleTime := t.Case.Semantics.IdleTime
	// Drain finds any event that should not have come, so there is no need to listen long.
	h := &model.Harness{Timeout: 20*time.Second + idleTime, Quiet: time.Microsecond}
	d, began := newDriver(t.actions, backend, h, idleTime), time.Now()
	defer d.release(ctx)
	if t.Case.script != nil {
		return d.play(ctx, t.Case.script)
	}
	if t.test == nil {
		return d.checkShuffling(ctx)
	}
	err := t.test.Run(ctx, h)
	if err != nil && idleTime > 0 && time.Since(began)-d.ticked >= idleTime-d.tickTime {
		return errors.Join(errTooSlow, err)
	}
	return err
}

// Run runs a sample of most tests of the case, or with zero all of them, as a
// subtest of t. For each, open starts a back end with the parameters of the case
// that it is given, and stops it in a cleanup.
//
// Tests with an idle time sleep for about a second and a half, so they run side by
// side. One that fails on a machine too slow to keep to its times is run again with
// longer ones.
func Run(t *testing.T, c Case, most int, open func(t *testing.T, c Case) Backend) {
	t.Helper()
	t.Run(c.Name, func(t *testing.T) {
		tests, err := c.Tests(most)
		if err != nil {
			t.Fatal(err)
		}
		var sleepers sync.WaitGroup
		for _, test := range tests {
			run := func() {
				t.Run(test.Name(), func(t *testing.T) {
					if err := runPatiently(t, test, open); err != nil {
						t.Error(err)
					}
				})
			}
			if c.Semantics.IdleTime > 0 {
				sleepers.Go(run)
			} else if run(); t.Failed() {
				return
			}
		}
		sleepers.Wait()
		Conclude(t, tests)
	})
}

// Conclude logs the coverage of a case's tests once they have run, and fails t if
// a run was inconclusive.
func Conclude(t *testing.T, tests []Test) {
	t.Helper()
	if tests[0].suite == nil {
		return
	}
	c := tests[0].suite.Coverage()
	t.Logf("%d tests covered %d of %d transitions, and possibly %d more", len(tests), c.Covered, c.Transitions, c.Possible)
	for _, reason := range c.Inconclusive {
		t.Error("inconclusive:", reason)
	}
}

func runPatiently(t *testing.T, test Test, open func(*testing.T, Case) Backend) error {
	const longest = 16 * time.Second
	for {
		err := test.Run(t.Context(), open(t, test.Case))
		if !errors.Is(err, errTooSlow) || test.Case.Semantics.IdleTime >= longest {
			return err
		}
		test.Case.Semantics.IdleTime *= 4
	}
}
