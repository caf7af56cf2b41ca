// Package history checks that a simulated service is linearizable: that each
// operation seems to take effect at one instant between its call and its return.
//
//	h := history.New(w, history.KV())
//	...
//	op := h.Call(history.Get("x"))
//	value, err := client.Get(ctx, "x")
//	op.Return(value, err)
//
// Any client, fiber or goroutine of the run may record operations. When the run
// ends, porcupine checks them against the [Model]. A failure is shrunk like any
// other. It names the operations in conflict, and the trace and the diagram
// centre on them.
//
// An operation that fails, or that never returns because its caller has crashed,
// has an unknown outcome: it may take effect at any time after its call, or never.
//
// Under [sim.Explore], a [sim.World.StateKey] merges runs whose histories differ,
// and only one of them is checked, unless the key covers the operations so far.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/audit"
)

// A Model says what a service would do if it ran one operation at a time.
//
// States and outputs are compared with ==, so make them of numbers, strings,
// arrays and structs, and not of pointers. Inputs and outputs are printed with
// %+v, which uses a String method if there is one.
type Model[State comparable, In any, Out comparable] struct {
	// Initial is the state before any operation.
	Initial State
	// Step returns the state after an operation, and the operation's output.
	// Both must depend on its arguments alone.
	Step func(state State, in In) (State, Out)
	// Key, if set, splits the history into parts that have a state each.
	// Small parts are much quicker to check.
	Key func(in In) string
	// MaxSteps bounds the work and the memory of checking one part, and a run
	// that needs more fails. The default of a million takes under a second.
	MaxSteps int
}

const defaultMaxSteps = 1_000_000

// A History records the operations of one run.
type History[In any, Out comparable] struct {
	world *sim.World
	run   audit.Run

	mu         sync.Mutex
	operations []*Operation[In, Out]
}

// An Operation has been called, and waits for its outcome.
type Operation[In any, Out comparable] struct {
	history          *History[In, Out]
	in               In
	out              Out
	called, returned audit.Moment
	outcome          outcome
}

type outcome uint8

const (
	pending outcome = iota
	failed
	succeeded
	discarded
)

// New returns an empty history, which is checked against the model when w's run ends.
func New[State comparable, In any, Out comparable](w *sim.World, model Model[State, In, Out]) *History[In, Out] {
	if model.Step == nil || model.MaxSteps < 0 {
		w.Fatalf("a history's Model needs a Step, and its MaxSteps must not be negative")
	}
	model.MaxSteps = cmp.Or(model.MaxSteps, defaultMaxSteps)
	h := &History[In, Out]{world: w, run: audit.Of(w)}
	h.run.AtEnd(func(explain bool) *audit.Finding {
		h.mu.Lock()
		defer h.mu.Unlock()
		return model.judge(h.operations, explain)
	})
	return h
}

// Call records that an operation begins. In must not change afterwards.
func (h *History[In, Out]) Call(in In) *Operation[In, Out] {
	op := &Operation[In, Out]{history: h, in: in}
	var counts bool
	if op.called, counts = h.run.Mark("calls %+v", in); counts {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.operations = append(h.operations, op)
	}
	return op
}

// Return records how the operation ended. With an error, out is ignored and the
// outcome is unknown, unless [rpc.NotExecuted] says that it had no effect. So if
// one operation makes several attempts, report an error of one that may have run.
//
// An error that is an answer, such as "not found", belongs in out.
func (op *Operation[In, Out]) Return(out Out, err error) {
	switch {
	case err == nil:
		op.end(succeeded, out, "%+v returns %s", op.in, output[Out]{out})
	case rpc.NotExecuted(err):
		op.end(discarded, out, "%+v had no effect: %v", op.in, err)
	default:
		op.end(failed, out, "%+v has an unknown outcome: %v", op.in, err)
	}
}

// Discard is in place of [Operation.Return] for an operation that is known to
// have had no effect, such as one that a follower has refused.
func (op *Operation[In, Out]) Discard() {
	var none Out
	op.end(discarded, none, "%+v had no effect", op.in)
}

func (op *Operation[In, Out]) end(how outcome, out Out, format string, args ...any) {
	h := op.history
	now, counts := h.run.Mark(format, args...)
	if !counts {
		return
	}
	h.mu.Lock()
	first := op.outcome == pending
	op.outcome, op.out, op.returned = how, out, now
	h.mu.Unlock()
	if !first {
		h.world.Errorf("the operation %+v has ended twice; give each attempt a Call of its own", op.in)
	}
}

// An output prints a string in quotes, so that an empty one shows.
type output[Out comparable] struct{ value Out }

func (o output[Out]) String() string {
	if text, ok := any(o.value).(string); ok {
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprintf("%+v", o.value)
}

// judge returns what is wrong with a history, or nil.
func (m Model[State, In, Out]) judge(operations []*Operation[In, Out], explain bool) (finding *audit.Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			p := asPanic(cause)
			finding = &audit.Finding{Class: "panic in a model", Message: fmt.Sprint("panic in a history's Model: ", p.cause), Detail: p.stack}
		}
	}()
	parts := map[string][]entry[In, Out]{}
	for _, op := range operations {
		if op.outcome == discarded {
			continue
		}
		var key string
		if m.Key != nil {
			key = m.Key(op.in)
		}
		parts[key] = append(parts[key], entry[In, Out]{op, op.outcome == succeeded})
	}
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		name := "the history"
		if m.Key != nil {
			name = fmt.Sprintf("the history of %q", key)
		}
		switch verdict, _ := m.check(parts[key], m.MaxSteps); {
		case verdict == illegal:
			finding = &audit.Finding{Class: "not linearizable", Message: name + " is not linearizable"}
			if explain {
				finding.Detail, finding.Focus = describe(m.conflict(parts[key]))
			}
			return finding
		case verdict == undecided && finding == nil: // a later part may still show a bug
			finding = &audit.Finding{Class: "hard history", Message: fmt.Sprintf(
				"%s is too hard to check in %d steps: it has %d operations, %d of them with unknown outcomes. "+
					"Make fewer operations at once, split them with Model.Key, or raise Model.MaxSteps",
				name, m.MaxSteps, len(parts[key]), len(parts[key])-len(known(parts[key])))}
		}
	}
	return finding
}
