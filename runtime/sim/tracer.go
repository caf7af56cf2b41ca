package sim

import (
	"fmt"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/audit"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A tracer collects the events of a traced run.
type tracer struct {
	world  *World
	mu     sync.Mutex
	events trace.Trace
	lost   map[int]bool // the messages that can no longer arrive

	messages int // guarded by the world
}

func (n *Node) record(kind trace.Kind, format string, args ...any) {
	if n.world.tracer.enabled() {
		n.world.tracer.add(trace.Event{Kind: kind, Node: n.name, Text: fmt.Sprintf(format, args...)})
	}
}

func (t *tracer) enabled() bool {
	w := t.world
	return w.plan.traced && w.scheduler.steps.Load() >= w.plan.traceFrom
}

// add returns the event's place in the trace, or -1 if the run has ended.
func (t *tracer) add(e trace.Event) int {
	w := t.world
	e.Step, e.At = int(w.scheduler.steps.Load()), w.clock.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.outcome.isStopped() {
		return -1
	}
	t.events = append(t.events, e)
	return len(t.events) - 1
}

// blame ends the trace with what was found after the run, and marks the events that show it.
func (t *tracer) blame(f *audit.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.events) == 0 {
		return
	}
	for _, m := range f.Focus {
		if m.Event >= 0 {
			t.events[m.Event].Focus = true
		}
	}
	last := t.events[len(t.events)-1]
	t.events = append(t.events, trace.Event{Kind: trace.Failure, Step: last.Step, At: last.At, Node: t.world.script.node.name, Text: f.Message})
}

// lose notes that a message will never arrive. What the end of the run tears down stays in flight.
func (t *tracer) lose(message int) {
	if !t.enabled() || t.world.outcome.isStopped() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lost == nil {
		t.lost = map[int]bool{}
	}
	t.lost[message] = true
}

func (t *tracer) shown() trace.Trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.events.Shown(t.lost)
}

// numberMessage returns the number that ties a message's sending to its arrival.
func (t *tracer) numberMessage() int {
	t.messages++
	return t.messages
}
