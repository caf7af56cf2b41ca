package sim

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
)

// outsiders records what a run does outside the simulator's control. Without the overlay, that is
// starting a goroutine, which fails the run, or waiting on a channel, after which it may not repeat.
type outsiders struct {
	world *World
	// expected makes the scheduler wait for all goroutines to block before each choice.
	expected      atomic.Bool
	first         atomic.Pointer[outsider]
	drewRandom    atomic.Bool // the test has used World.Rand, whose results Explore cannot enumerate
	leftOutClocks atomic.Bool
	watchful      bool // the 1st, 2nd, 4th run and so on of a test are
	tookTurns     bool // the overlay has run goroutines, whose order Explore tries only in part
}

// An outsider is the first sign of something outside the guarantees.
type outsider struct{ what, stack string }

// refuse fails a run that needs the overlay.
func (o *outsiders) refuse(what, stack string) {
	o.world.outcome.fail(o.world.script.node, classPlain, "plain go test cannot simulate "+what+"; run this test with: go tool rpcgen test", stack)
}

const strayGoroutine = "a goroutine that the code has started, which no seed orders and no fault stops"

// noteCaller notices a goroutine that the simulator did not start.
func (o *outsiders) noteCaller() {
	if !HasOverlay() && sched.CurrentParker() == nil && sched.GoroutineID() != o.world.scheduler.goroutine && !o.world.outcome.isStopped() {
		o.expect()
		if stack := callerStack(); isStray(stack) {
			o.refuse(strayGoroutine, ownFrames(stack))
		}
	}
}

// isStray reports whether a goroutine runs the application's code, and not as a thread, a fiber or an iterator.
func isStray(stack string) bool {
	_, creator, _ := strings.Cut(stack, "\ncreated by ")
	for _, ours := range []string{stacks.Module + "runtime/sim.", "iter.", "testing", "internal/synctest."} {
		if strings.HasPrefix(creator, ours) {
			return false
		}
	}
	for f := range stacks.Frames(stack) {
		if !f.In("context.", "sync.", "time.") {
			return true
		}
	}
	return false
}

// lookForStrays notices the goroutines that wait without ever calling the simulator. It stops the
// world, so only a watchful run looks: after steps 1, 2, 4 and so on, and at its end.
func (o *outsiders) lookForStrays(atEnd bool) {
	w := o.world
	if steps := w.scheduler.steps.Load(); !o.watchful || !atEnd && steps&(steps-1) != 0 {
		return
	}
	dump := stacks.All()
	own := bubbleOf(dump[w.scheduler.goroutine])
	for _, id := range slices.Sorted(maps.Keys(dump)) {
		if stack := dump[id]; bubbleOf(stack) == own && !strings.Contains(stack, "synctest.Run") && isStray(stack) {
			o.refuse(strayGoroutine, ownFrames(stack))
			return
		}
	}
}

// noteBlocked notices a thread that waits in a way that the simulator does not see.
func (o *outsiders) noteBlocked(t *thread) {
	o.expect()
	first := &outsider{what: "a wait on a channel, a sync.WaitGroup or time.Sleep, which ends without the simulator's say"}
	if o.first.Load() != nil {
		return
	}
	if o.world.plan.traced {
		id := t.goroutine
		for _, waiter := range o.world.scheduler.waitersOf(t.proc) {
			if waiter.Reason == "" {
				id = waiter.Goroutine
			}
		}
		first.stack = ownFrames(stacks.All()[id])
	}
	o.first.Store(first)
}

// noteEscape is called by a thread whose wait has ended by itself, and which may have run through a fault.
func (o *outsiders) noteEscape(t *thread) {
	if t.escaped.Swap(false) && !t.proc.answers() {
		o.refuse("a wait on a channel, a sync.WaitGroup or time.Sleep that has ended while "+t.proc.node.name+" was crashed or paused", callerFrames())
	}
}

func (o *outsiders) noteTurn() { o.tookTurns = true }

// untried names a choice in the run that was not the explorer's to make, if there was one.
func (o *outsiders) untried() string {
	if first := o.seen(); first != nil {
		return "the test has " + first.what
	}
	if o.tookTurns {
		return "the test has goroutines or waits of its own, and it does not try every order at their locks, channels and selects"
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
