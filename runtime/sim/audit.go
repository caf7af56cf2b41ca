package sim

import (
	"fmt"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/audit"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

func init() {
	audit.Of = func(w interface{ Seed() uint64 }) audit.Run { return auditedRun{w.(*World)} }
}

// audits holds the checks that are made after a run. They run outside its
// bubble, so that their work takes no steps and never looks like a hang.
type audits struct {
	mu     sync.Mutex
	checks []func(explain bool) *audit.Finding
	failed bool
}

type auditedRun struct{ *World }

func (w auditedRun) Mark(format string, args ...any) (audit.Moment, bool) {
	if w.outcome.isStopped() {
		return audit.Moment{}, false
	}
	m := audit.Moment{Tick: w.Tick(), At: w.clock.now(), Node: w.current().node.name, Event: -1}
	if w.tracer.enabled() {
		m.Event = w.tracer.add(trace.Event{Kind: trace.Note, Node: m.Node, Text: fmt.Sprintf(format, args...)})
	}
	return m, true
}

func (w auditedRun) AtEnd(check func(explain bool) *audit.Finding) {
	w.audits.mu.Lock()
	defer w.audits.mu.Unlock()
	w.audits.checks = append(w.audits.checks, check)
}

// run fails a run that has passed, if a check finds something.
func (a *audits) run(w *World) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, check := range a.checks {
		if !w.outcome.passed() {
			return
		}
		if f := check(w.plan.traced); f != nil {
			a.failed = true
			w.outcome.failure.Store(&failure{class: f.Class, message: f.Message, detail: f.Detail})
			w.tracer.blame(f)
		}
	}
}
