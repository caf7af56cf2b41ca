package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// Run calls body once for each of many seeds, each time with a new world, and
// stops at the first run that fails. Body adds nodes and clients, and may go on
// to script faults. A run ends when body and all the clients have returned.
//
// A failure is shrunk to the fewest faults that cause it, and reported with a
// trace, a diagram and the command that replays it. Some runs are repeated, so
// body must keep no state from one to the next.
func Run(t *testing.T, body func(w *World), options ...Option) Report {
	t.Helper()
	s := newSession(t, body, options)
	if s.replay() {
		return s.report
	}
	seeds := s.settings.seeds
	if *seedsFlag > 0 && !s.settings.mustFail {
		seeds = *seedsFlag
	}
	for i := 0; i < seeds && s.report.Failure == nil; i++ {
		w := s.count(s.execute(plan{seed: *firstFlag + uint64(i)}, nil))
		if w.outcome.failed() != nil {
			s.explain(s.shrink(w))
		} else if every := s.settings.recheck; every > 0 && i%every == 0 {
			s.recheck(w)
		}
	}
	s.report.Finished = s.report.Failure == nil
	s.conclude(fmt.Sprintf("%d seeds passed, with %d steps and %d random faults", s.report.Runs, s.report.Steps, s.report.Faults))
	return s.report
}

func (s *session) count(w *World) *World {
	s.report.Runs++
	s.report.Steps += int(w.scheduler.steps.Load())
	s.report.Faults += len(w.chaos.history())
	s.report.Digest = mix(s.report.Digest, w.scheduler.digest.Load())
	return w
}

// The bounds on shrinking are in steps, not time, so that its result repeats.
const (
	shrinkSteps = 1_000_000
	shrinkSeeds = 200
)

// shrink returns a run that fails as failed did, and in which every random fault is needed.
func (s *session) shrink(failed *World) *World {
	s.t.Helper()
	class, budget := failed.outcome.failed().class, int64(shrinkSteps)
	if !failed.outcome.repeatable() {
		return failed
	}
	try := func(seed uint64, faults []int) bool {
		if budget <= 0 {
			return false
		}
		w := s.execute(plan{seed: seed, selective: true, faults: faults}, nil)
		budget -= w.scheduler.steps.Load()
		if !w.outcome.repeatable() {
			budget = 0
		}
		if f := w.outcome.failed(); f == nil || f.class != class {
			return false
		}
		failed = w
		return true
	}
	for otherSeed := failed.plan.seed + 1; ; {
		// Leave out ever shorter stretches, and start over after each success.
		for size := len(failed.chaos.faultNumbers()); size > 0; size /= 2 {
			for at := 0; at < len(failed.chaos.faultNumbers()); {
				faults := failed.chaos.faultNumbers()
				if !try(failed.plan.seed, slices.Delete(faults, at, min(at+size, len(faults)))) {
					at += size
				} else {
					at = 0
				}
			}
		}
		// A fault may be needed only because it sets the timing of another, and then some other seed fails with one fault fewer.
		count := len(failed.chaos.faultNumbers())
		if count < 2 {
			return failed
		}
		first := make([]int, count-1)
		for i := range first {
			first[i] = i + 1
		}
		for last := otherSeed + shrinkSeeds; !try(otherSeed, first); {
			if otherSeed++; otherSeed == last {
				return failed
			}
		}
	}
}

// recheck makes a run again, and reports any difference.
func (s *session) recheck(first *World) {
	s.t.Helper()
	again := s.execute(first.plan, nil)
	if again.outcome.failed() != nil {
		s.explain(again)
	} else if again.scheduler.digest.Load() != first.scheduler.digest.Load() {
		s.report.Failure = s.describe(first, &failure{message: "the same seed gives different runs", detail: s.diagnose(first.plan)})
	}
}

const maxDiagnosisRuns = 30

// diagnose says where the runs of one plan part, and why they might.
func (s *session) diagnose(p plan) string {
	s.t.Helper()
	p.traced = true
	first := s.execute(p, nil)
	for range maxDiagnosisRuns {
		second := s.execute(p, nil)
		if !first.outcome.repeatable() || !second.outcome.repeatable() {
			break
		}
		d := trace.Compare(first.tracer.events, second.tracer.events)
		if d == nil {
			continue
		}
		var b strings.Builder
		fmt.Fprintf(&b, "The runs first differ at step %d:\n    once:  %s\n    again: %s\nThe likely cause is ", d.Step, d.First, d.Second)
		switch o := first.outsiders.seen(); {
		case o != nil:
			fmt.Fprintf(&b, "%s:\n%s", o.what, o.stack)
		case d.Reordered:
			b.WriteString("map order: the node does the same things in another order. Range over sorted keys.\n")
		default:
			b.WriteString("global randomness: use World.Rand, not math/rand or crypto/rand. " +
				"Otherwise look for a value picked by map order or by select, and for state that is kept between runs.\n")
		}
		return b.String() + "sim.Recheck(0) turns this check off.\n"
	}
	return fmt.Sprintf("In %d further runs the traces were all alike. The likely cause is state that is kept between runs, or a rare race with a stray goroutine.\n", maxDiagnosisRuns)
}
