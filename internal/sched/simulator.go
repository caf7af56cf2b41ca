package sched

import "slices"

// A Simulator is a Host that wants to know of loops and panics.
type Simulator interface {
	Host
	// AdoptLoop is told of each new loop.
	AdoptLoop(*Loop)
	// Panicked ends the run, and the calling goroutine with it.
	Panicked(where string, cause any)
}

// ReportPanic is called from the deferred function that recovered cause. It
// does not return if host is a Simulator.
func ReportPanic(host Host, where string, cause any) {
	if s, ok := host.(Simulator); ok {
		s.Panicked(where, cause)
	}
}

// ThreadOf returns the simulator's thread that runs p: the driver of a fiber's
// loop, or else p itself.
func ThreadOf(p Parker) Parker {
	if l := LoopOf(p); l != nil {
		return l.driver
	}
	return p
}

// Idle is what the driver of a loop with no work waits for.
const Idle = "work"

// A Waiter is a fiber in the middle of a task.
type Waiter struct {
	Goroutine int64
	// Reason is what it waits for. It is empty for the fiber that has the turn.
	Reason string
}

// Waiters is for a simulator, while the loop's driver stands still.
func (l *Loop) Waiters() (waiters []Waiter) {
	for f := range l.fibers.All() {
		switch {
		case f == l.running:
			waiters = append(waiters, Waiter{Goroutine: f.goid.Load()})
		case !slices.Contains(l.spare, f):
			waiters = append(waiters, Waiter{f.goid.Load(), f.reason})
		}
	}
	return waiters
}

// Abandon is for a simulator that will never resume the loop's driver. It ends
// the loop's context and returns a function for each parked fiber, which unwinds
// that fiber and may then end the calling goroutine too.
func (l *Loop) Abandon() (unwinds []func()) {
	for f := range l.fibers.All() {
		if f != l.running {
			f.link.Remove()
			unwinds = append(unwinds, f.stop)
		}
	}
	l.spare = nil
	l.cancel(ErrClosed)
	return unwinds
}
