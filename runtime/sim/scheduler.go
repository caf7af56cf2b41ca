package sim

import (
	"fmt"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// now asks the bubble only while the scheduler sleeps, which is when time moves.
func (w *World) now() time.Duration {
	if now := w.instant.Load(); now != moving {
		return time.Duration(now)
	}
	return time.Since(w.start)
}

const moving = -1

// later is now plus d, short of overflow.
func (w *World) later(d time.Duration) time.Duration { return w.now() + min(d, math.MaxInt64/4) }

func (w *World) schedule(t *task, after time.Duration) {
	if after <= 0 {
		w.agenda.add(t)
	} else {
		w.agenda.addAt(t, w.later(after))
	}
}

// runRandomly lets the seed choose each step.
func (w *World) runRandomly() {
	random := newStream(w.plan.seed, "scheduler")
	for w.drain() {
		if t := w.agenda.takeAny(random); t == nil {
			w.passTime(0)
		} else if w.perform(t); t.proc != w.script && w.drain() {
			w.chaos.afterStep(t.proc.node)
		}
	}
}

// drain does all that leaves no choice, and reports whether the run goes on.
func (w *World) drain() bool {
	for unsettled := false; !w.stopped.Load(); {
		if t := w.agenda.takeFirst(plumbing); t != nil {
			w.dispatch(t)
			unsettled = true
		} else if unsettled && w.wary.Load() {
			w.settle()
			unsettled = false
		} else if w.unchecked {
			w.unchecked = false
			w.check()
		} else if t := w.agenda.takeFirst(urgent); t != nil {
			w.explorer.touchAll()
			w.scriptSteps += int(bit(t.proc == w.script))
			w.perform(t)
		} else {
			return true
		}
	}
	return false
}

// perform takes one step.
func (w *World) perform(t *task) {
	w.steps.Add(1)
	if w.stepsNow++; w.stepsNow > w.settings.livelock {
		w.failStuck("livelock", fmt.Sprintf("livelock: %d steps were taken while no time passed", w.settings.livelock))
		return
	}
	w.digest.Store(mix(w.digest.Load(), t.proc.node.id, uint64(w.now())))
	if w.tracing() {
		t.proc.node.record(trace.Step, "%s", t.label)
	}
	w.dispatch(t)
	if th := t.thread; th != nil {
		w.settle()
		w.unchecked = true
		if th.ended {
			th.link.Remove()
		} else if !th.parked {
			w.noteBlocked(th)
		}
	}
}

func (w *World) dispatch(t *task) {
	w.active = t.proc
	if t.thread != nil {
		t.thread.resume()
	} else {
		t.fire()
	}
}

// settle waits until every other goroutine of the run has blocked.
func (w *World) settle() {
	w.waitForIdle()
	w.agenda.mergeEnded()
}

// passTime sleeps until the next timer, or until a context or a stray goroutine
// brings work. It leaves that many choices waiting.
func (w *World) passTime(left int) {
	limit := time.Duration(w.limit.Load())
	if w.agenda.idle(left) {
		due, ok := w.agenda.nextTimer()
		if w.now() >= limit {
			w.failIdle(ok)
			return
		}
		if !ok || due > limit {
			due = limit
		}
		before := time.Duration(w.instant.Swap(moving))
		w.agenda.sleep(due - before)
		now := w.now()
		if w.instant.Store(int64(now)); now > before {
			w.stepsNow = 0
		}
	}
	w.settle()
	w.agenda.release(w.now())
	w.unchecked = w.unchecked || w.wary.Load()
	w.pulse.Add(1)
}

func (w *World) failIdle(timersLeft bool) {
	if timersLeft {
		w.failStuck("time limit", fmt.Sprintf("the run has not ended after %v of simulated time; sim.TimeLimit allows more", w.now()))
	} else {
		w.failStuck("deadlock", "deadlock: the run has not ended, and nothing is left to happen")
	}
}

// noteCaller notices a goroutine that the simulator did not start.
func (w *World) noteCaller() {
	if sched.CurrentParker() == nil && sched.GoroutineID() != w.schedulerID && !w.stopped.Load() {
		w.noteOutsider("a stray goroutine, which the simulator did not start and cannot order", sched.GoroutineID())
	}
}

// noteBlocked notices a thread that waits in a way that the simulator does not see.
func (w *World) noteBlocked(t *thread) {
	id := t.goroutine
	if w.plan.traced {
		for _, waiter := range w.waitersOf(t.proc) {
			if waiter.Reason == "" {
				id = waiter.Goroutine
			}
		}
	}
	w.noteOutsider("a wait on a channel, a sync.WaitGroup or time.Sleep, which ends without the simulator's say", id)
}

// noteOutsider makes the scheduler look for others' doings before every choice.
func (w *World) noteOutsider(what string, goroutine int64) {
	w.wary.Store(true)
	if w.outsider.CompareAndSwap(nil, &outsider{what: what}) && w.plan.traced {
		w.outsider.Store(&outsider{what, ownFrames(stacks.All()[goroutine])})
	}
}

// An outsider is the first sign of something outside the guarantees.
type outsider struct{ what, stack string }
