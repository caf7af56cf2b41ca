package sched

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const stuckAfter = 5 * time.Second

// Stuck reports whether the present turn has held the loop for five seconds. It
// is always false in a simulation, where no time passes during a turn.
func (l *Loop) Stuck() bool { return l.watch.alarm.stuck.Load() }

// OnStuck calls f for each later change of Stuck, in order, off the loop and with no
// lock held. F must not wait. A call that has begun may end after stop returns.
func (l *Loop) OnStuck(f func(stuck bool)) (stop func()) {
	a := &l.watch.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	a.listeners = append(a.listeners, &f)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		// A copy, because ring may be reading the list.
		a.listeners = slices.DeleteFunc(slices.Clone(a.listeners), func(g *func(bool)) bool { return g == &f })
	}
}

// An alarm tells listeners when a loop becomes stuck and when it recovers.
type alarm struct {
	stuck atomic.Bool

	mu        sync.Mutex
	listeners []*func(stuck bool)
	told      bool
	ringing   bool
}

// ring tells the listeners of a change. If checks overlap, one of them reports for all.
func (a *alarm) ring() {
	a.mu.Lock()
	for !a.ringing && a.told != a.stuck.Load() {
		a.ringing, a.told = true, !a.told
		stuck, listeners := a.told, a.listeners
		a.mu.Unlock()
		for _, f := range listeners {
			(*f)(stuck)
		}
		a.mu.Lock()
		a.ringing = false
	}
	a.mu.Unlock()
}
