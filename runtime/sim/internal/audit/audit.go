// Package audit joins a simulated run to a checker that package sim must not link.
package audit

import "time"

// Of returns the Run of a *sim.World. Package sim sets it.
var Of func(world interface{ Seed() uint64 }) Run

// A Run is what a checker sees of a simulated run.
type Run interface {
	// Mark adds a line to the trace, under the caller's node. It reports false
	// once the run has ended, when nothing counts any more.
	Mark(format string, args ...any) (Moment, bool)
	// AtEnd has check called after the run, unless that has failed. Nobody reads
	// a finding's detail or focus unless explain is set.
	AtEnd(check func(explain bool) *Finding)
}

// A Moment is a point in a run.
type Moment struct {
	Tick int64 // orders moments, without ties
	At   time.Duration
	Node string
	// Event is the line's place in the trace, or -1.
	Event int
}

// A Finding fails a run.
type Finding struct {
	// Class is the same for runs that fail in the same way.
	Class, Message, Detail string
	// Focus has the moments that the trace and the diagram centre on.
	Focus []Moment
}
