package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/value"
)

const (
	defaultTimeout = 5 * time.Second
	defaultQuiet   = 50 * time.Millisecond
)

// A Harness connects a model's actions to one instance of an implementation,
// for one run of one test. Its zero value is ready for [Call.Bind] and
// [Event.Emit]. Its times are virtual in the simulator and under testing/synctest.
type Harness struct {
	// Timeout is how long a call may take, and how long the implementation has
	// for the steps that it owes. The default is 5 seconds.
	Timeout time.Duration
	// Quiet is how long a test listens for events that are not owed: an optional
	// one on its path, and any unexpected one at its end. The default is 50
	// milliseconds, or Timeout in the simulator.
	Quiet time.Duration

	arrival sched.Signal

	mu             sync.Mutex
	calls          map[*action]binding
	inbox          []report
	err            error
	started, ended bool
}

// A report is an event as it was observed.
type report struct {
	label
	source string
}

type binding func(ctx context.Context, arg string) (label, error)

// Bind says how to make the call, for which a generated client's method often
// serves as it is. The context lasts until the test ends, so a stream may go on
// using it; it ends sooner if the call outlasts [Harness.Timeout].
func (c *Call[S, A, R]) Bind(h *Harness, call func(ctx context.Context, arg A) (R, error)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calls == nil {
		h.calls = map[*action]binding{}
	}
	h.calls[c.action] = func(ctx context.Context, arg string) (label, error) {
		result, failure := call(ctx, value.Thaw[A](arg))
		return newLabel(c.action, arg, result, failure)
	}
}

// Emit reports that the event was observed. It never waits, and may be called
// from any goroutine or fiber, during a call too.
//
// An event may be reported any time after it happened, but in order with the
// others. Where events come by separate routes, use [Event.EmitFrom] for all.
func (e *Event[E]) Emit(h *Harness, observed E) { e.EmitFrom(h, "", observed) }

// EmitFrom is [Event.Emit] for events that come by several routes, such as a
// stream for each subscriber. Only those with the same source must be in order.
func (e *Event[E]) EmitFrom(h *Harness, source string, observed E) {
	event, err := newLabel(e.action, "", observed, nil)
	h.mu.Lock()
	if !h.ended {
		h.inbox, h.err = append(h.inbox, report{event, source}), cmp.Or(h.err, err)
	}
	h.mu.Unlock()
	h.arrival.Raise()
}

func (h *Harness) timeout() time.Duration { return cmp.Or(h.Timeout, defaultTimeout) }

func (h *Harness) quiet() time.Duration {
	if sched.CurrentHost().Simulated() {
		return cmp.Or(h.Quiet, h.timeout())
	}
	return cmp.Or(h.Quiet, defaultQuiet)
}

// begin claims the harness for a run that may make any call that the graph has.
func (h *Harness) begin(g *graph) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.started:
		return errors.New("the harness has been used: each run needs a new one, and a fresh implementation")
	case h.Timeout < 0 || h.Quiet < 0:
		return errors.New("the harness has a negative Timeout or Quiet")
	}
	for _, a := range g.spec.actions {
		if h.calls[a] == nil && g.called[a] {
			return fmt.Errorf("%s is not bound: call its Bind with this harness", a.name)
		}
	}
	h.started = true
	return nil
}

func (h *Harness) end() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = true
}

func (h *Harness) binding(a *action) binding {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[a]
}

// take returns the events that have arrived since it was last called.
func (h *Harness) take() (events []report, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	events, h.inbox = h.inbox, nil
	return events, h.err
}

// await is take that waits for an event until the deadline. After the
// deadline it returns none, so that a flood of events cannot prolong a wait.
func (h *Harness) await(ctx context.Context, deadline time.Time) ([]report, error) {
	left := time.Until(deadline)
	if left <= 0 {
		return nil, nil
	}
	var expired atomic.Bool
	defer sched.CurrentHost().AfterFunc(left, func() {
		expired.Store(true)
		h.arrival.Raise()
	})()
	for {
		last := expired.Load()
		if events, err := h.take(); len(events) > 0 || err != nil || last {
			return events, err
		}
		if err := h.arrival.Wait(ctx, "an event of the model"); err != nil {
			return nil, err
		}
	}
}
