package model_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/planted"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/jobs"
)

// deviations has each planted bug, and what its failure may say, since timing
// decides which step shows it first.
var deviations = map[string]struct {
	bug      jobs.Bug
	symptoms []string
}{
	"counts itself":      {jobs.CountsItself, []string{"wrong outcome of Submit"}},
	"accepts duplicates": {jobs.AcceptsDuplicates, []string{"wrong outcome of Submit"}},
	"cancel keeps job":   {jobs.CancelKeepsJob, []string{"wrong outcome", "unexpected event Done"}},
	"runs newest first":  {jobs.RunsNewestFirst, []string{"wrong outcome", "unexpected event Done"}},
	"forgets job":        {jobs.ForgetsJob, []string{"wrong outcome", "an event is missing"}},
	"reports twice":      {jobs.ReportsTwice, []string{"wrong outcome", "unexpected event Done"}},
	"cancel hangs":       {jobs.CancelHangs, []string{"did not return within"}},
}

func shows(err error, symptoms []string) bool {
	return err != nil && slices.ContainsFunc(symptoms, func(s string) bool { return strings.Contains(err.Error(), s) })
}

func wantSymptom(t *testing.T, err error, symptoms []string) {
	t.Helper()
	if !shows(err, symptoms) {
		t.Errorf("want one of %q, got: %v", symptoms, err)
	}
	t.Log(err)
}

// simulated runs a test against a new queue, and gives its result to verdict.
func (m queueModel) simulated(test *model.Test, bug jobs.Bug, verdict func(error) error) func(*sim.World) {
	return func(w *sim.World) {
		w.Node("queue", func(n *sim.Node) { jobs.Serve(n.RPC(), bug) })
		w.SetLink(sim.Link{Jitter: time.Duration(1+w.Choose(8)) * time.Millisecond})
		w.Client("tester", func(ctx context.Context, node *rpc.Node) error {
			return verdict(test.Run(ctx, m.connect(node, "queue")))
		})
	}
}

func asItIs(err error) error { return err }

func TestTheQueueConformsInTheSimulator(t *testing.T) {
	m := newQueueModel("a", "b", "c")
	s := suiteOf(t, m.Model)
	s.Run(t, func(t *testing.T, test *model.Test) {
		sim.Run(t, m.simulated(test, jobs.NoBug, asItIs), sim.Seeds(10), sim.Recheck(3))
	})
	// This queue starts a job at once, so it cannot take every transition.
	c := s.Coverage()
	if c.Covered < c.Transitions/4 || c.Covered == c.Transitions || len(c.Missed) > c.Transitions/10 || len(c.Inconclusive) > 0 {
		t.Error(c)
	}
}

func TestTheQueueConformsInEveryInterleaving(t *testing.T) {
	m := newQueueModel("a")
	suiteOf(t, m.Model, model.Following(model.Sequence(m.submit, m.cancel))).Run(t, func(t *testing.T, test *model.Test) {
		report := sim.Explore(t, func(w *sim.World) {
			w.Node("queue", func(n *sim.Node) { jobs.Serve(n.RPC(), jobs.NoBug) })
			w.Client("tester", func(ctx context.Context, node *rpc.Node) error { return test.Run(ctx, m.connect(node, "queue")) })
		})
		if !report.Finished {
			t.Errorf("%+v", report)
		}
	})
}

func TestDeviationsAreCaughtInTheSimulator(t *testing.T) {
	m := newQueueModel("a", "b", "c")
	for name, d := range deviations {
		t.Run(name, func(t *testing.T) {
			var failure error
			keep := func(err error) error {
				failure = errors.Join(failure, err)
				return nil
			}
			for _, test := range suiteOf(t, m.Model).Tests() {
				if sim.Run(t, m.simulated(test, d.bug, keep), sim.Seeds(5)); failure != nil {
					break
				}
			}
			wantSymptom(t, failure, d.symptoms)
		})
	}
}

func TestTheQueueConformsOverQUIC(t *testing.T) {
	t.Parallel()
	m := newQueueModel("a", "b", "c")
	s := suiteOf(t, m.Model)
	s.Run(t, func(t *testing.T, test *model.Test) {
		err := m.overQUIC(jobs.NoBug, func(h *model.Harness) error {
			h.Timeout = time.Minute
			return test.Run(t.Context(), h)
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	if c := s.Coverage(); c.Covered == 0 || len(c.Inconclusive) > 0 {
		t.Error(c)
	}
}

func TestDeviationsAreCaughtOverQUIC(t *testing.T) {
	t.Parallel()
	m := newQueueModel("a", "b", "c")
	for name, d := range deviations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A busy machine can hide a bug from one run, or make a healthy call late.
			var failures error
			tests := suiteOf(t, m.Model).Tests()
			for i := 0; i < 20*len(tests) && !shows(failures, d.symptoms); i++ {
				failures = errors.Join(failures, m.overQUIC(d.bug, func(h *model.Harness) error {
					h.Timeout = 500 * time.Millisecond
					return tests[i%len(tests)].Run(t.Context(), h)
				}))
			}
			wantSymptom(t, failures, d.symptoms)
		})
	}
}

type runningTotal int

func (r *runningTotal) Add(_ context.Context, _ string, n int) (int, error) {
	*r += runningTotal(n)
	return int(*r), nil
}

// A call that a broken connection fails may have run, but not twice.
func TestAModelThatAllowsFaultsCatchesABlindRetry(t *testing.T) {
	m := model.New(0)
	add := model.Controllable(m, "Add", func(step *model.Step, sum *int, n int) (int, error) {
		if step.Choose(2) == 1 {
			*sum += n * step.Choose(2)
			return 0, model.Code(rpc.Unavailable)
		}
		*sum += n
		return *sum, nil
	}).Over(1)
	test := suiteOf(t, m, model.Following(model.Repeat(add, 30, 30))).Tests()[0]
	retrying := func(worthRetrying func(error) bool) func(*sim.World) {
		return func(w *sim.World) {
			w.Node("counter", func(n *sim.Node) { planted.RegisterCounter(n.RPC(), new(runningTotal), rpc.OnLoop) })
			w.Client("tester", func(ctx context.Context, node *rpc.Node) error {
				h, client := new(model.Harness), planted.NewCounterClient(node.Peer("counter"))
				add.Bind(h, func(ctx context.Context, n int) (int, error) {
					sum, err := client.Add(ctx, "", n)
					if worthRetrying(err) {
						return client.Add(ctx, "", n)
					}
					return sum, err
				})
				return test.Run(ctx, h)
			})
			w.Chaos(sim.Breaks)
		}
	}
	sim.Run(t, retrying(rpc.NotExecuted), sim.Seeds(50))
	report := sim.Run(t, retrying(func(err error) bool { return err != nil }), sim.MustFail())
	if report.Failure == nil || !strings.Contains(report.Failure.Message, "wrong outcome of Add") {
		t.Errorf("%+v", report.Failure)
	}
}
