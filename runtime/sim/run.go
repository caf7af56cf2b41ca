package sim

import (
	"fmt"
	"os"
	"testing"
)

// Run calls body once for each of many seeds, each time with a new world, and
// stops at the first run that fails. Body adds nodes and clients, and may go on
// to script faults. A run ends when body and all the clients have returned.
//
// A failure is shrunk to the fewest faults that cause it, and reported with a
// trace, a diagram and the command that replays it. Some runs are repeated, so
// body must keep no state from one to the next.
//
// Seeds run on all cores, in worker processes that each run the calling test
// again. The report is the same with any number of cores. See [OneProcess].
func Run(t *testing.T, body func(w *World), options ...Option) Report {
	t.Helper()
	s := newSession(t, body, options)
	defer s.keepReport()
	if s.actAsWorker() || s.replay() {
		return s.report
	}
	budget := s.newBudget()
	s.freezingIfStuck(func() { t.Helper(); s.trySeeds(budget) })
	cutShort := budget.clipped && s.report.Runs < budget.seeds
	s.report.Finished = s.report.Failure == nil && !cutShort
	s.conclude(fmt.Sprintf("%d seeds passed, with %d steps and %d random faults", s.report.Runs, s.report.Steps, s.report.Faults))
	if s.report.Failure == nil && cutShort {
		t.Fatal("sim: go test's timeout came before the end of the time budget; pass a longer -timeout, or -timeout=0")
	}
	return s.report
}

// trySeeds fills in the report, and stops at the first failure.
func (s *session) trySeeds(budget budget) {
	s.t.Helper()
	pool := newPool(s, budget)
	defer pool.close()
	for s.report.Failure == nil && budget.allows(s.report.Runs) {
		seed := *firstFlag + uint64(s.report.Runs)
		if passed, ok := pool.await(seed); ok {
			s.report.add(passed)
			continue
		}
		w := s.count(s.execute(plan{seed: seed}, nil))
		pool.ranHere(w)
		s.judge(w)
	}
	for seed := range pool.toRepeat {
		s.judge(s.execute(plan{seed: seed}, nil))
	}
}

// longRun is in steps.
const longRun = 100_000

// judge reports a seed's run if it has failed, or does not repeat.
func (s *session) judge(w *World) {
	s.t.Helper()
	if f := w.outcome.failed(); f != nil {
		if steps := w.scheduler.steps.Load(); steps >= longRun && !s.settings.mustFail {
			// The test's log would hold this back, and lose it at go test's timeout.
			fmt.Fprintf(os.Stderr, "sim: %s: %s fails after %d steps, and may take minutes to shrink and trace: %s\n", s.t.Name(), w.plan.name(), steps, f.message)
		}
		s.explain(s.shrink(w))
	} else if s.rechecks(w.plan.seed) {
		s.recheck(w)
	}
}

func (s *session) rechecks(seed uint64) bool {
	every := uint64(s.settings.recheck)
	return every > 0 && (seed-*firstFlag)%every == 0
}

// A tally is what one run adds to the report.
type tally struct {
	Steps, Faults int
	Digest        uint64
}

func tallyOf(w *World) tally {
	return tally{int(w.scheduler.steps.Load()), len(w.chaos.history()), w.scheduler.digest.Load()}
}

func (r *Report) add(run tally) {
	r.Runs++
	r.Steps += run.Steps
	r.Faults += run.Faults
	r.Digest = mix(r.Digest, run.Digest)
}

func (s *session) count(w *World) *World {
	s.report.add(tallyOf(w))
	return w
}
