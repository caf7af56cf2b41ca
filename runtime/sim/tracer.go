package sim

import (
	"fmt"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A tracer collects the events of a traced run.
type tracer struct {
	world  *World
	mu     sync.Mutex
	events trace.Trace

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

func (t *tracer) add(e trace.Event) {
	w := t.world
	e.Step, e.At = int(w.scheduler.steps.Load()), w.clock.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !w.outcome.isStopped() {
		t.events = append(t.events, e)
	}
}

func (t *tracer) shown() trace.Trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.events.Shown()
}

// numberMessage returns the number that ties a message's sending to its arrival.
func (t *tracer) numberMessage() int {
	t.messages++
	return t.messages
}
