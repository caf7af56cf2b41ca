package sched

import (
	"cmp"
	"context"
	"runtime/pprof"
	"slices"
	"time"
)

// The profiler labels.
const (
	loopLabel   = "rpcgen.loop"
	methodLabel = "rpcgen.method"
	roleLabel   = "rpcgen.role"
)

// An Activity is the part of a call that a fiber works on. There are few, and loops keep them.
type Activity struct{ Role, Method string }

// Labels returns the profiler labels of the activity on l, which may be nil.
func (a *Activity) Labels(l *Loop) context.Context {
	base := context.Background()
	if l != nil {
		base = l.labels
	}
	return pprof.WithLabels(base, pprof.Labels(methodLabel, a.Method, roleLabel, a.Role))
}

// A Performer is a task that calls Perform before it runs a user's code.
type Performer interface{ Performs() }

// Perform says what the fiber that has the turn, and calls it, is about to do.
func (l *Loop) Perform(a *Activity) { l.running.become(Traits{Activity: a}) }

func (f *fiber) become(traits Traits) {
	if f.Traits != traits {
		f.change(traits)
	}
	// Always, because the last task may have set labels of its own.
	pprof.SetGoroutineLabels(f.labels)
}

func (f *fiber) change(traits Traits) {
	l := f.loop
	if a := traits.Activity; a == nil {
		f.labels = l.labels
	} else if f.labels = l.labelsOf[a]; f.labels == nil {
		f.labels = a.Labels(l)
		l.labelsOf[a] = f.labels
	}
	l.fibersMu.Lock()
	f.Traits = traits
	l.fibersMu.Unlock()
}

// note records what the fiber waits for. A task that never waits never reads the clock.
func (f *fiber) note(reason string) {
	l, since := f.loop, f.since
	if f.reason == "" {
		since = time.Since(l.born)
	}
	l.fibersMu.Lock()
	if f.reason == "" {
		l.parked++
	} else if reason == "" {
		l.parked--
	}
	f.reason, f.since = reason, since
	l.fibersMu.Unlock()
}

// A Report describes a fiber that is in the middle of a task.
type Report struct {
	Traits
	Goroutine int64
	Age       time.Duration
	// Reason is what it waits for. It is empty for the fiber that has the turn.
	Reason string
}

// Fibers may be called from any goroutine, even while the loop is stalled. The oldest comes first.
func (l *Loop) Fibers() (reports []Report) {
	now, running := time.Since(l.born), l.watch.running.Load()
	held := l.watch.turnAge()
	l.fibersMu.Lock()
	for f := range l.fibers.All() {
		r := Report{Traits: f.Traits, Goroutine: f.goid.Load(), Age: held}
		if f.reason != "" {
			r.Age = max(now-f.since, 0)
		} else if f != running {
			continue
		}
		if f != running {
			r.Reason = f.reason
		}
		reports = append(reports, r)
	}
	l.fibersMu.Unlock()
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Compare(b.Age, a.Age) })
	return reports
}

func (f *fiber) enlist() {
	f.loop.fibersMu.Lock()
	defer f.loop.fibersMu.Unlock()
	f.loop.fibers.Push(&f.entry, f)
}

func (f *fiber) delist() {
	f.loop.fibersMu.Lock()
	defer f.loop.fibersMu.Unlock()
	f.entry.Remove()
}
