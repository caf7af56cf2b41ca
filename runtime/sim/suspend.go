package sim

import "time"

// A suspension is why a process stands still, and the tasks that it has missed
// meanwhile. It is guarded by the agenda.
type suspension struct {
	pauses     int
	diskWaiter *thread // the only one that may run, while it waits for the disk
	deferred   []*task
}

// mayRun reports whether t can run now. If its process is suspended, t is put
// aside until the suspension changes.
func (t *task) mayRun() bool {
	if !t.pending || t.proc.dead.Load() {
		return false
	}
	s := &t.proc.suspension
	if s.pauses > 0 || s.diskWaiter != nil && t.thread != nil && t.class != plumbing && t.thread != s.diskWaiter {
		s.deferred = append(s.deferred, t)
		return false
	}
	return true
}

// requeue gives the tasks that were put aside another chance.
func (a *agenda) requeue(s *suspension) {
	for _, t := range s.deferred {
		a.enqueue(t)
	}
	s.deferred = nil
	a.wake()
}

// addPauses counts the pauses of p, which may overlap.
func (a *agenda) addPauses(p *process, n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.suspension.pauses += n
	a.requeue(&p.suspension)
}

func (a *agenda) paused(p *process) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return p.suspension.pauses > 0
}

// setDiskWaiter lets only t run on p. A nil t ends the wait.
func (a *agenda) setDiskWaiter(p *process, t *thread) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t != nil {
		a.diskWaits.Add(1)
	} else if p.suspension.diskWaiter != nil {
		a.diskWaits.Add(-1)
	}
	p.suspension.diskWaiter = t
	a.requeue(&p.suspension)
}

// waitsForDisk reports whether any process is in the middle of a disk operation.
func (a *agenda) waitsForDisk() bool { return a.diskWaits.Load() > 0 }

// How long the disk takes to make something durable.
const minSync, maxSync = 200 * time.Microsecond, 5 * time.Millisecond

// awaitDisk ends the step, so that a fault can come between two operations on
// the disk. The rest of the caller's process stands still meanwhile: on a real
// loop no other fiber would run, and a goroutine may be holding a mutex.
func (w *World) awaitDisk(durable bool) {
	t := currentThread()
	if t == nil || t.class != chosen || w.explorer != nil && !w.explorer.mayInject(Crashes) {
		return
	}
	w.agenda.setDiskWaiter(t.proc, t)
	var pause time.Duration
	if durable && w.explorer == nil {
		pause = spread(t.proc.node.random, minSync, maxSync)
	}
	w.scheduler.schedule(&t.task, pause)
	t.Park("the disk")
	w.agenda.setDiskWaiter(t.proc, nil)
}
