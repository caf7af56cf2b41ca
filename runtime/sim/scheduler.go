package sim

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A scheduler takes tasks from the agenda, and runs them one step at a time.
type scheduler struct {
	world       *World
	goroutine   int64
	waitForIdle func() // returns once the run's other goroutines have blocked
	goroutines  *goroutines

	// Other goroutines read these.
	steps    atomic.Int64
	progress atomic.Int64  // shows the watchdog work that is not a step
	digest   atomic.Uint64 // a hash of all steps and all bytes sent

	threads     ring.List[thread]
	active      *process // ran the last task
	stepsNow    int      // steps since time last passed
	scriptSteps int
}

func (s *scheduler) schedule(t *task, after time.Duration) {
	w := s.world
	if after <= 0 {
		w.agenda.add(t)
	} else {
		w.agenda.addAt(t, w.clock.later(after))
	}
}

// runRandomly lets the seed choose each step.
func (s *scheduler) runRandomly() {
	w := s.world
	random := newRNG(w.plan.seed, "scheduler")
	for s.drain() {
		if t := w.agenda.takeAny(random); t == nil {
			s.passTime(0)
		} else if s.perform(t); t.proc != w.script && s.drain() {
			w.chaos.afterStep(t.proc.node)
		}
	}
}

// drain runs the tasks whose order is fixed, and reports whether the run goes on.
func (s *scheduler) drain() bool {
	w := s.world
	for unsettled := false; !w.outcome.isStopped(); {
		if t := w.agenda.takeFirst(plumbing); t != nil {
			s.dispatch(t)
			unsettled = true
		} else if unsettled && w.outsiders.possible() {
			s.settle()
			unsettled = false
		} else if w.properties.due() {
			w.properties.check()
		} else if t := w.agenda.takeFirst(urgent); t != nil {
			w.explorer.touchAll()
			s.scriptSteps += int(bit(t.proc == w.script))
			s.perform(t)
		} else {
			return true
		}
	}
	return false
}

// perform takes one step.
func (s *scheduler) perform(t *task) {
	w := s.world
	s.steps.Add(1)
	if s.stepsNow++; s.stepsNow > w.settings.livelock {
		s.failStuck("livelock", fmt.Sprintf("livelock: %d steps were taken while no time passed", w.settings.livelock))
		return
	}
	s.addToDigest(t.proc.node.id, uint64(w.clock.now()))
	if w.tracer.enabled() {
		t.proc.node.record(trace.Step, "%s", t.label)
	}
	if s.dispatch(t); t.thread == nil && t.goroutine == nil {
		return
	}
	s.finishTurn(t)
	if s.goroutines != nil {
		for next := s.goroutines.sync.nextInside(t.proc); next != nil; next = s.goroutines.sync.nextInside(t.proc) {
			s.dispatch(next)
			s.finishTurn(next)
		}
	}
	w.properties.invalidate()
	w.outsiders.lookForStrays(false)
}

func (s *scheduler) finishTurn(t *task) {
	s.settle()
	if th := t.thread; th != nil && th.ended {
		th.entry.Remove()
	} else if th != nil && !th.parked && s.goroutines == nil {
		th.escaped.Store(true)
		s.world.outsiders.noteBlocked(th)
	}
}

// addToDigest leaves out what deferred calls send after the run, because they run in any order.
func (s *scheduler) addToDigest(who, what uint64) {
	if !s.world.outcome.isStopped() {
		s.digest.Store(mix(s.digest.Load(), who, what))
	}
}

func (s *scheduler) dispatch(t *task) {
	s.active = t.proc
	if s.goroutines != nil {
		s.goroutines.dispatch(t)
	} else if t.thread != nil {
		t.thread.resume()
	} else {
		t.fire()
	}
}

// settle waits until every other goroutine of the run has blocked.
func (s *scheduler) settle() {
	if s.goroutines != nil {
		s.goroutines.collect()
	} else {
		s.waitForIdle()
	}
	s.world.agenda.mergeEnded()
}

// passTime sleeps until the next timer, or until a context or a stray goroutine
// brings work. Left is how many ready tasks the caller means to delay until then.
func (s *scheduler) passTime(left int) {
	w := s.world
	limit, sleep := w.clock.limit(), w.agenda.sleep
	if s.goroutines != nil {
		sleep = s.goroutines.sleep
	}
	if w.agenda.idle(left) {
		due, ok := w.agenda.nextTimer()
		if w.clock.now() >= limit {
			s.failIdle(ok)
			return
		}
		if !ok || due > limit {
			due = limit
		}
		if w.clock.advance(due, sleep) {
			s.stepsNow = 0
		}
	}
	s.settle()
	w.agenda.release(w.clock.now())
	if w.outsiders.possible() {
		w.properties.invalidate()
	}
	s.progress.Add(1)
}

func (s *scheduler) failIdle(timersLeft bool) {
	if g := s.goroutines; g != nil && len(g.sync.deadlocked(0)) > 0 {
		s.failStuck("locks", lockDeadlock)
	} else if timersLeft || g != nil && g.runtime.HasTimers() {
		s.failStuck("time limit", fmt.Sprintf("the run has not ended after %v of simulated time; sim.TimeLimit allows more", s.world.clock.now()))
	} else {
		s.failStuck("deadlock", "deadlock: the run has not ended, and nothing is left to happen")
	}
}

const lockDeadlock = "deadlock: goroutines wait for locks that only they can release"

// checkGoroutines is called as a run ends, because no client need have waited for them.
func (s *scheduler) checkGoroutines() {
	if s.goroutines != nil && len(s.goroutines.sync.deadlocked(windDown)) > 0 {
		s.failStuck("locks", lockDeadlock)
	}
	s.world.outsiders.lookForStrays(true)
}

// run runs the test's function, and returns when the run has passed or failed.
func (s *scheduler) run(body func(*World)) {
	w := s.world
	decided := make(chan struct{})
	// The scheduler has a goroutine of its own, because Fatalf in an invariant ends it.
	go func() {
		defer close(decided)
		defer func() { w.script.notePanic("an invariant or a condition", recover()) }()
		s.goroutine = sched.GoroutineID()
		if HasOverlay() {
			s.goroutines = newGoroutines(w)
		}
		w.script.spawn(urgent, func() { w.play(body) })
		if w.explorer != nil {
			w.explorer.run()
		} else {
			s.runRandomly()
		}
	}()
	<-decided
}
