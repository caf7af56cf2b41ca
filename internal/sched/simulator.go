package sched

// A Simulator is a Host that wants to know of loops and panics.
type Simulator interface {
	Host
	// AdoptLoop is told of each new loop.
	AdoptLoop(*Loop)
	// Panicked ends the run, and the calling goroutine with it.
	Panicked(where string, cause any)
}

// HostOfGoroutine is set by a simulator that also runs ordinary goroutines. It returns nil for any other.
var HostOfGoroutine func() Host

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

// Abandon is for a simulator that will never resume the loop's driver. It ends
// the loop's context and returns a function for each parked fiber, which unwinds
// that fiber and may then end the calling goroutine too.
func (l *Loop) Abandon() (unwinds []func()) {
	for f := range l.fibers.All() {
		if f != l.running {
			f.delist()
			unwinds = append(unwinds, f.stop)
		}
	}
	l.spare = nil
	l.cancel(ErrClosed)
	return unwinds
}
