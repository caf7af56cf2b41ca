package sim

import (
	"fmt"
	"testing"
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
