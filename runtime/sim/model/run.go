package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const (
	// attempts is how often a run tries an edge that the implementation does not take.
	attempts = 2
	// detoursPerGoal and endings bound the routes that a run tries towards its
	// goals, and then towards an accepting state.
	detoursPerGoal = 4
	endings        = 100
)

// Run drives the implementation behind h, which must be in the model's initial
// state. It returns an error unless some path of the model explains all that it
// saw. It works on a goroutine or a fiber, and makes one call at a time.
//
// Where the implementation takes another path that the model allows, Run
// steers back to the transitions that this test is for, and then to an
// accepting state. See [Suite.Coverage] for what it reached.
func (t *Test) Run(ctx context.Context, h *Harness) error {
	g := t.suite.graph
	r := &run{
		graph: g, harness: h, history: newHistory(g.spec, g.nodes[0].stage),
		goals: map[edgeID]bool{}, refusals: map[edgeID]int{},
	}
	err := h.begin(g)
	if err == nil {
		defer h.end()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err = r.play(ctx, t.tour)
	}
	return t.record(r, err)
}

// record adds a run's verdict to the suite, and returns what Run does.
func (t *Test) record(r *run, verdict error) (failure error) {
	var (
		s        = t.suite
		taken    map[edgeID]evidence
		doubtful string
	)
	if reason, ok := errors.AsType[inconclusive](verdict); ok {
		doubtful = fmt.Sprintf("test %d: %s", t.number, reason)
	} else if verdict != nil {
		failure = fmt.Errorf("model: test %d of %d: %w%s\nrerun: %s", t.number, len(s.tests), verdict, r.transcript(), t.rerun())
	} else {
		taken = r.history.evidence(r.graph, r.accepting())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for e, evidence := range taken {
		s.evidence[e] = max(s.evidence[e], evidence)
	}
	if doubtful != "" && !slices.Contains(s.inconclusive, doubtful) {
		s.inconclusive = append(s.inconclusive, doubtful)
	}
	if t.subtest != nil {
		t.subtest.ran, t.subtest.failure = true, cmp.Or(t.subtest.failure, failure)
	}
	return failure
}

// inconclusive ends a run that found no fault and cannot go on.
type inconclusive string

func (i inconclusive) Error() string { return string(i) }

// A run steers one implementation. Its history alone judges it, so a poor
// route costs coverage and never changes a verdict.
type run struct {
	graph   *graph
	harness *Harness
	history *history
	log     []entry
	// fault is the first entry since which no path has explained the history.
	fault *fault

	goals    map[edgeID]bool
	refusals map[edgeID]int
	// expected is the number of events that the route has accounted for.
	expected int
}

func (r *run) play(ctx context.Context, t tour) error {
	for _, e := range t.goals {
		r.goals[e] = true
	}
	if err := r.follow(ctx, t.path); err != nil {
		return err
	}
	for range detoursPerGoal * len(r.goals) {
		route := r.route(r.promising, func(e edgeID) bool { return r.goals[e] })
		if route == nil {
			break
		}
		if err := r.follow(ctx, route); err != nil {
			return err
		}
	}
	for range endings {
		if ended, err := r.tryToEnd(ctx); ended || err != nil {
			return err
		}
	}
	return inconclusive(fmt.Sprintf("the implementation kept out of accepting states on %d attempts to end", endings))
}

func (r *run) promising(e edgeID) bool { return r.refusals[e] < attempts }

// route plans from the states that the implementation may now be in.
func (r *run) route(usable, wanted func(edgeID) bool) []edgeID {
	r.expected = len(r.history.events)
	var sources []nodeID
	for _, p := range r.history.current() {
		if n, explored := r.graph.numbers[r.history.place(p)]; explored {
			sources = append(sources, n)
		}
	}
	return r.graph.nearest(sources, len(r.graph.nodes), usable, wanted)
}

// follow takes a route until the implementation leaves it.
func (r *run) follow(ctx context.Context, route []edgeID) error {
	for _, e := range route {
		taken, err := true, error(nil)
		switch r.graph.label(e).action.kind {
		case controllable:
			taken, err = r.call(ctx, e)
		case observable:
			taken, err = r.expect(ctx, e)
		}
		if err != nil || !taken {
			r.refusals[e]++
			if !r.promising(e) {
				delete(r.goals, e)
			}
			return err
		}
		delete(r.goals, e)
	}
	return nil
}

// tryToEnd takes one route towards an accepting state or, in one, listens for
// events that should not come.
func (r *run) tryToEnd(ctx context.Context) (ended bool, _ error) {
	if len(r.accepting()) == 0 {
		accepts := func(e edgeID) bool { return r.graph.nodes[r.graph.edges[e].to].accepting }
		for _, usable := range []func(edgeID) bool{r.promising, anyEdge} {
			if route := r.route(usable, accepts); route != nil {
				return false, r.follow(ctx, route)
			}
		}
	}
	before, owed := len(r.history.events), r.owed()
	err := r.listen(ctx, r.listenTime(), func() bool { return owed && len(r.history.events) > before })
	switch {
	case err != nil:
		return false, err
	case len(r.accepting()) > 0:
		return !owed, nil
	case len(r.history.events) == before:
		return false, inconclusive("no accepting state can be reached within the bounds from " + strings.Join(r.states(r.history.current()), " or "))
	}
	return false, nil
}

// accepting returns the current points at which a test may end.
func (r *run) accepting() []*point {
	return slices.DeleteFunc(slices.Clone(r.history.current()), func(p *point) bool {
		return !r.history.resting(p) || !r.graph.spec.mayEnd(r.history.place(p))
	})
}

// owed reports that the implementation must take a step, whichever state it is in.
func (r *run) owed() bool { return !slices.ContainsFunc(r.history.current(), r.history.resting) }

func (r *run) listenTime() time.Duration {
	if r.owed() {
		return r.harness.timeout()
	}
	return r.harness.quiet()
}

// call makes an edge's call if it is enabled in every state that the
// implementation may be in, and reports whether it had the edge's outcome.
func (r *run) call(ctx context.Context, e edgeID) (taken bool, _ error) {
	if err := r.catchUp(ctx); err != nil {
		return false, err
	}
	h, planned := r.history, r.graph.label(e)
	enabled := func(p *point) bool { return len(h.outcomes(p, planned)) > 0 }
	safe := func() bool { return !slices.ContainsFunc(h.current(), func(p *point) bool { return !enabled(p) }) }
	decided := func() bool {
		return safe() || !slices.ContainsFunc(h.current(), enabled) ||
			!slices.ContainsFunc(h.current(), func(p *point) bool { return !h.resting(p) })
	}
	if !decided() {
		if err := r.listen(ctx, r.harness.timeout(), decided); err != nil {
			return false, err
		}
	}
	if !safe() {
		return false, nil
	}
	outcome, err := r.invoke(ctx, planned)
	if err != nil {
		return false, err
	}
	r.note(entry{label: outcome}, func() { h.addCall(outcome, r.graph.nodes[r.graph.edges[e].to].stage) })
	return planned.allows(outcome), r.catchUp(ctx)
}

func (r *run) invoke(ctx context.Context, call label) (label, error) {
	// Not a deadline, which would also end a stream that the call starts.
	ctx, cancel := context.WithCancelCause(ctx)
	late := fmt.Errorf("call %s did not return within %v", call.action.invocation(call.arg), r.harness.timeout())
	defer sched.CurrentHost().AfterFunc(r.harness.timeout(), func() { cancel(late) })()
	outcome, err := r.harness.binding(call.action)(ctx, call.arg)
	return outcome, cmp.Or(context.Cause(ctx), err)
}

// expect reports whether an edge's event comes before the implementation has
// left the edge's source. It may have come already, racing with a call.
func (r *run) expect(ctx context.Context, e edgeID) (taken bool, _ error) {
	h, source := r.history, r.graph.nodes[r.graph.edges[e].from].state
	decided := func() bool {
		for r.expected < len(h.events) {
			r.expected++
			if taken = r.graph.label(e).allows(h.events[r.expected-1]); taken {
				return true
			}
		}
		return !slices.ContainsFunc(h.current(), func(p *point) bool { return p.state == source })
	}
	if decided() {
		return taken, nil
	}
	err := r.listen(ctx, r.listenTime(), decided)
	return taken, err
}

// listen takes in events until enough says so or the time is up. If it waits
// for a whole Timeout and no owed event comes, it records a silence. Other events,
// such as heartbeats, may have come meanwhile.
func (r *run) listen(ctx context.Context, limit time.Duration, enough func() bool) error {
	silent, overdue, paid := true, r.owed(), r.history.paid
	for deadline := time.Now().Add(limit); ; {
		events, err := r.harness.await(ctx, deadline)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			break
		}
		r.noteEvents(events)
		if err := r.judge(ctx); err != nil || enough() {
			return err
		}
		silent, overdue = false, overdue && r.owed() && r.history.paid == paid
	}
	if (silent || overdue) && limit >= r.harness.timeout() {
		r.note(entry{silence: limit}, r.history.addSilence)
	}
	return r.judge(ctx)
}

// catchUp takes in the events that have arrived.
func (r *run) catchUp(ctx context.Context) error {
	events, err := r.harness.take()
	if err != nil {
		return err
	}
	r.noteEvents(events)
	return r.judge(ctx)
}

// judge returns nil once some path explains the history. That may take events
// which are still on their way, as when a result shows that one has happened.
func (r *run) judge(ctx context.Context) error {
	h := r.history
	for deadline := time.Now().Add(r.harness.timeout()); h.err == nil && r.fault != nil; {
		if err := h.lostRace(); err != nil {
			return err
		}
		if !h.awaitsEvent() {
			return r.fault
		}
		events, err := r.harness.await(ctx, deadline)
		if err != nil || len(events) == 0 {
			return r.fault
		}
		r.noteEvents(events)
	}
	return h.err
}

func (r *run) noteEvents(events []report) {
	for _, event := range events {
		r.note(entry{label: event.label}, func() { r.history.addEvent(event) })
	}
}

// note logs an entry, which add puts in the history.
func (r *run) note(e entry, add func()) {
	before := r.history.current()
	add()
	r.log = append(r.log, e)
	if len(r.history.current()) > 0 {
		r.fault = nil
	} else if r.fault == nil {
		r.fault = &fault{entry: e, step: len(r.log), before: before}
	}
}
