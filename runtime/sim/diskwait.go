package sim

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// How long the disk takes to make something durable.
const minSync, maxSync = 200 * time.Microsecond, 5 * time.Millisecond

// A diskWait is a thread's wait for one operation on a disk.
type diskWait struct {
	thread  *thread
	node    *Node // whose disk it is
	durable bool
	freezes bool // no other thread of the process may run
	midTurn bool // it leaves memory in a state that invariants must not see
	serial  int64
}

// diskWaits sums up those of all living processes. It changes under the agenda's lock.
type diskWaits struct {
	all     []*diskWait // oldest first
	midTurn atomic.Int64
	// The waits are numbered, and invariants have held since the first vetted of them began.
	begun, vetted int64
	unvetted      atomic.Int64
	// overlapped is set once a thread has waited while the rest of its process could run.
	overlapped atomic.Bool
}

// awaitDisk ends the step, so that a fault or another thread can come between two
// operations on the disk. On a fiber, the waiting thread is the whole loop's.
func (n *Node) awaitDisk(durable bool) {
	w := n.world
	t := w.callingThread()
	if t == nil || t.class != chosen {
		return
	}
	onLoop := sched.CurrentLoop() != nil
	if w.explorer != nil && onLoop && !durable && !w.explorer.mayInject(Crashes|Kills|FullDisks|WriteErrors) {
		return
	}
	wait := &diskWait{thread: t, node: n, durable: durable}
	wait.freezes = t == t.proc.suspension.boot || w.plan.freeze.covers(durable) || w.rescuer.used.Load()
	wait.midTurn = onLoop || wait.freezes
	if !wait.freezes && !HasOverlay() {
		w.rescuer.prepare(&w.agenda)
	}
	w.agenda.beginDiskWait(wait)
	w.scheduler.schedule(&t.task, n.diskTime(durable))
	t.Park("the disk")
	w.agenda.endDiskWait(wait)
}

func (n *Node) diskTime(durable bool) time.Duration {
	if !durable {
		return 0
	}
	delay := min(n.disk.Delay(), math.MaxInt64-maxSync)
	if n.world.explorer != nil {
		return delay
	}
	return delay + spread(n.random, minSync, maxSync)
}

// diskHoldsUp reports whether t must wait for a stalled disk, or for a thread that freezes the process.
func (s *suspension) diskHoldsUp(t *task) bool {
	if t.thread == nil || t.class == plumbing {
		return false
	}
	return slices.ContainsFunc(s.diskWaits, func(wait *diskWait) bool {
		if wait.thread == t.thread {
			return wait.durable && wait.node == t.proc.node && wait.node.disk.Stalled()
		}
		return wait.freezes
	})
}

func (a *agenda) beginDiskWait(wait *diskWait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := wait.thread.proc
	if p.dead.Load() {
		return
	}
	p.suspension.diskWaits = append(p.suspension.diskWaits, wait)
	a.diskWaits.begun++
	wait.serial = a.diskWaits.begun
	a.diskWaits.all = append(a.diskWaits.all, wait)
	a.diskWaits.count(wait, 1)
	if !wait.freezes {
		a.diskWaits.overlapped.Store(true)
	}
}

func (a *agenda) endDiskWait(wait *diskWait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &wait.thread.proc.suspension
	if at := slices.Index(s.diskWaits, wait); at >= 0 {
		s.diskWaits = slices.Delete(s.diskWaits, at, at+1)
		a.diskWaits.remove(wait)
		a.requeue(s)
	}
}

// dropDiskWaits forgets those of a process that has died.
func (a *agenda) dropDiskWaits(p *process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, wait := range p.suspension.diskWaits {
		a.diskWaits.remove(wait)
	}
	p.suspension.diskWaits = nil
}

func (d *diskWaits) remove(wait *diskWait) {
	d.all = slices.DeleteFunc(d.all, func(other *diskWait) bool { return other == wait })
	d.count(wait, -1)
}

func (d *diskWaits) count(wait *diskWait, n int64) {
	if wait.midTurn {
		d.midTurn.Add(n)
	}
	if wait.serial > d.vetted {
		d.unvetted.Add(n)
	}
}

// vetDiskWaits notes that the invariants hold with every waiting thread where it is.
func (a *agenda) vetDiskWaits() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.diskWaits.vetted = a.diskWaits.begun
	a.diskWaits.unvetted.Store(0)
}

// checkInvariants fails the run if one does not hold.
//
// A thread that waits for the disk off the loops may hold a mutex, and have left
// what that guards half changed. So an invariant may be broken, or even panic, from
// the step in which such a wait begins. It may not break during the wait.
func (ps *properties) checkInvariants(invariants []property) {
	w := ps.world
	waits := &w.agenda.diskWaits
	if waits.midTurn.Load() > 0 {
		return
	}
	excused := waits.unvetted.Load() > 0
	if excused {
		defer func() { _ = recover() }()
	}
	for _, p := range invariants {
		var err error
		if ps.probe(func() { err = p.check() }) && err != nil {
			if !excused {
				w.outcome.fail(w.scheduler.active.node, "invariant "+p.name, fmt.Sprintf("the invariant %q does not hold: %v", p.name, err), "")
			}
			return
		}
	}
	if excused {
		w.agenda.vetDiskWaits()
	}
}
