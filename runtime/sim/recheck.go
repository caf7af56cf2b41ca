package sim

import (
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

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
		case HasOverlay():
			b.WriteString("state that is kept between runs, as in a package's variable. Otherwise look for the address of a variable, and for real files, sockets and processes.\n")
		case o != nil:
			fmt.Fprintf(&b, "%s:\n%s", o.what, o.stack)
		case d.Reordered:
			b.WriteString("map order: the node does the same things in another order. Range over sorted keys, or use go tool rpcgen test.\n")
		default:
			b.WriteString("global randomness: use World.Rand in place of math/rand and crypto/rand, or use go tool rpcgen test. " +
				"Otherwise look for a value picked by map order or by select, and for state that is kept between runs.\n")
		}
		return b.String() + "sim.Recheck(0) turns this check off.\n"
	}
	return fmt.Sprintf("In %d further runs the traces were all alike. The likely cause is state that is kept between runs.\n", maxDiagnosisRuns)
}
