package sim

import (
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
)

// outsiders records what a run does outside the simulator's control, such as
// starting a goroutine or waiting on a channel. Such a run may not repeat.
type outsiders struct {
	world *World
	// expected makes the scheduler wait for all goroutines to block before each choice.
	expected   atomic.Bool
	first      atomic.Pointer[outsider]
	drewRandom atomic.Bool // the test has used World.Rand, whose results Explore cannot enumerate
}

// An outsider is the first sign of something outside the guarantees.
type outsider struct{ what, stack string }

// noteCaller notices a goroutine that the simulator did not start.
func (o *outsiders) noteCaller() {
	if sched.CurrentParker() == nil && sched.GoroutineID() != o.world.scheduler.goroutine && !o.world.outcome.isStopped() {
		o.note("a stray goroutine, which the simulator did not start and cannot order", sched.GoroutineID())
	}
}

// noteBlocked notices a thread that waits in a way that the simulator does not see.
func (o *outsiders) noteBlocked(t *thread) {
	id := t.goroutine
	if o.world.plan.traced {
		for _, waiter := range o.world.scheduler.waitersOf(t.proc) {
			if waiter.Reason == "" {
				id = waiter.Goroutine
			}
		}
	}
	o.note("a wait on a channel, a sync.WaitGroup or time.Sleep, which ends without the simulator's say", id)
}

// note records the first outsider, with its stack if the run is traced.
func (o *outsiders) note(what string, goroutine int64) {
	o.expect()
	if o.first.CompareAndSwap(nil, &outsider{what: what}) && o.world.plan.traced {
		o.first.Store(&outsider{what, ownFrames(stacks.All()[goroutine])})
	}
}

// untried names a choice in the run that was not the explorer's to make, if there was one.
func (o *outsiders) untried() string {
	if first := o.seen(); first != nil {
		return "the test has " + first.what
	}
	if o.drewRandom.Load() {
		return "it tries only one sequence of World.Rand, and every result of World.Choose"
	}
	return ""
}

// expect is for a run that must settle before each choice, whether or not it has outsiders.
func (o *outsiders) expect() { o.expected.Store(true) }

func (o *outsiders) possible() bool { return o.expected.Load() }

// seen returns the first outsider, or nil.
func (o *outsiders) seen() *outsider { return o.first.Load() }

// callerRandom is the source behind World.Rand.
type callerRandom struct{ world *World }

func (r callerRandom) Uint64() uint64 {
	r.world.outsiders.drewRandom.Store(true)
	return r.world.current().userRandom.Uint64()
}
