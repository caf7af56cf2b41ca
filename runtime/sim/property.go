package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const checkWaited = "a function given to Invariant, Eventually, Until, Aim or StateKey has waited, as a call or a sleep does. " +
	"Nothing else runs meanwhile, so it may only read memory; make calls from a client"

// properties holds what the test has asked to be checked between steps.
type properties struct {
	world                *World
	invariants, eventual []property
	conditions           []*condition
	unchecked            bool // only the scheduler's goroutine touches it
}

type property struct {
	name   string
	check  func() error
	within time.Duration
}

// A condition is what a caller of Until waits for.
type condition struct {
	holds    func() bool
	deadline time.Duration
	met      bool
	decided  sched.Signal
}

// Invariant fails the run as soon as check returns an error. It is called after
// every step, except while a fiber or a boot function waits for its disk. A parallel
// handler or loop.Blocking may leave it broken while it waits for the disk, as it may
// hold a mutex. But nothing else may break it meanwhile.
//
// Nothing else runs meanwhile, so check may read any node's memory. It must not
// wait or change anything. With "go tool rpcgen test" it may take locks: while a
// goroutine holds one, check goes past it, and its result is not used.
func (w *World) Invariant(name string, check func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.properties.invariants = append(w.properties.invariants, property{name: name, check: check})
}

// Eventually fails the run unless check returns nil at some step within the
// given time, which starts a second after the clients have finished and the
// random faults have ended. The rules for check are those of [World.Invariant].
func (w *World) Eventually(name string, within time.Duration, check func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.properties.eventual = append(w.properties.eventual, property{name, check, within})
}

// Until waits for the first step after which holds is true, and reports whether
// one came within the given time. The rules for holds are those of [World.Invariant].
func (w *World) Until(within time.Duration, holds func() bool) bool {
	if holds() {
		return true
	}
	if w.current() == w.script {
		w.clock.extendLimit(within)
	}
	c := &condition{holds: holds, deadline: w.clock.later(within)}
	w.mu.Lock()
	w.properties.conditions = append(w.properties.conditions, c)
	w.mu.Unlock()
	defer w.agenda.cancel(w.script.after(within, chosen, "timer", w.properties.invalidate))
	c.decided.Block("a condition")
	return c.met
}

// invalidate notes that something has changed, so that a check is due.
func (ps *properties) invalidate() { ps.unchecked = true }

func (ps *properties) due() bool { return ps.unchecked }

// check is called by the scheduler, between steps.
func (ps *properties) check() {
	ps.unchecked = false
	w := ps.world
	w.mu.Lock()
	invariants, conditions := ps.invariants, slices.Clone(ps.conditions)
	w.mu.Unlock()
	if len(invariants)+len(conditions) == 0 {
		return
	}
	defer func() {
		if w.clock.slipped() {
			w.outcome.fail(w.script.node, checkWaited, checkWaited, "")
		}
	}()
	ps.checkInvariants(invariants)
	for _, c := range conditions {
		var holds bool
		if c.met = ps.probe(func() { holds = c.holds() }) && holds; c.met || w.clock.now() >= c.deadline {
			w.mu.Lock()
			ps.conditions = slices.DeleteFunc(ps.conditions, func(other *condition) bool { return other == c })
			w.mu.Unlock()
			w.explorer.touchAll()
			c.decided.Raise()
		}
	}
}

// probe calls check, and reports whether its result counts.
func (ps *properties) probe(check func()) bool {
	if g := ps.world.scheduler.goroutines; g != nil {
		return g.sync.probe(check)
	}
	check()
	return true
}

// awaitEventual fails the run unless each property given to Eventually comes true in its time.
func (ps *properties) awaitEventual() {
	w := ps.world
	w.mu.Lock()
	open := slices.Clone(ps.eventual)
	w.mu.Unlock()
	slices.SortStableFunc(open, func(a, b property) int { return cmp.Compare(a.within, b.within) })
	began, errs := w.clock.now(), make([]error, len(open))
	met := make([]bool, len(open))
	for i, p := range open {
		// The later ones are watched too, because one may hold only for a while.
		held := w.Until(began+p.within-w.clock.now(), func() bool {
			for j := i; j < len(open); j++ {
				if !met[j] {
					errs[j] = open[j].check()
					met[j] = errs[j] == nil
				}
			}
			return met[i]
		})
		if !held {
			w.outcome.fail(w.script.node, "eventually "+p.name, fmt.Sprintf("%q did not come true within %v: %v", p.name, p.within, errs[i]), "")
		}
	}
}
