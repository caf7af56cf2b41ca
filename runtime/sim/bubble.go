package sim

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
)

// A plan is all that a run depends on, besides the test's function.
type plan struct {
	seed uint64
	// If selective, only the random faults with these cues are injected.
	selective bool
	cues      []cue
	// If borrowed, the faults are those of another seed.
	borrowed bool
	faultsOf uint64
	// The shrinker may bound the faults of a run, and cut it short.
	maxFaults int
	maxSteps  int64
	// If explored, path has the option to take at each choice.
	explored bool
	path     []int
	random   *rng   // if there is one, picks the options after the path
	freeze   freeze // the session's
	// A traced run records its events, from the step traceFrom on.
	traced    bool
	traceFrom int64
}

// A session is one call of Run or Explore.
type session struct {
	t          *testing.T
	body       func(*World)
	settings   settings
	ordinal    int // among the sessions of its test
	report     Report
	failedPlan plan
	freeze     freeze
	// failedAlready keeps the test's earlier errors from being blamed on a run.
	failedAlready bool
	warnedOfLeak  bool
	leftOutClocks bool
	executed      int
}

// execute makes one run, in a bubble of its own, and returns the world as it
// ended. An explored run takes its choices from search, if there is one.
func (s *session) execute(p plan, search *search) *World {
	s.t.Helper()
	p.freeze = s.freeze
	var (
		world     atomic.Pointer[World]
		goroutine atomic.Int64 // any of the bubble's
		ended     = make(chan any, 1)
	)
	s.executed++
	watchful := !HasOverlay() && (p.traced || s.executed&(s.executed-1) == 0)
	// The bubble has a goroutine of its own, so that this one can give up on it.
	go func() {
		defer func() { ended <- recover() }()
		synctest.Test(s.t, func(*testing.T) {
			w := newWorld(&s.settings, p, synctest.Wait)
			w.outsiders.watchful = watchful
			if p.explored {
				w.explorer = newExplorer(w, search)
			}
			goroutine.Store(sched.GoroutineID())
			world.Store(w)
			w.scheduler.run(s.body)
			w.rescuer.dismiss()
			w.scheduler.unwind()
		})
	}()

	const looks = 4
	watchdog := time.NewTicker(s.settings.watchdog/looks + 1)
	defer watchdog.Stop()
	mutexes := newMutexWatch()
	defer mutexes.Stop()
	for last, quiet := int64(0), 0; ; {
		select {
		case cause := <-ended:
			s.noteEnding(world.Load(), cause)
			return world.Load()
		case <-mutexes.C:
			if w := world.Load(); mutexes.stuck(w, goroutine.Load()) && !w.rescuer.rescue(s.t) {
				w.outcome.hang(stuckOnMutex, "")
				return w
			}
		case <-watchdog.C:
			w := world.Load()
			if w == nil {
				continue
			}
			if progress := w.scheduler.steps.Load() + w.scheduler.progress.Load(); progress != last {
				last, quiet = progress, 0
				continue
			}
			if quiet++; quiet < looks {
				continue
			}
			w.outcome.hang(fmt.Sprintf(
				"the run has hung: one step has taken %v of real time. Simulated time stops while anything waits for real I/O or, "+
					"unless the test is run with go tool rpcgen test, for a sync.Mutex. sim.Watchdog allows a slow step more time", s.settings.watchdog),
				hungStacks(goroutine.Load()))
			return w
		}
	}
}

func (s *session) noteEnding(w *World, cause any) {
	s.t.Helper()
	if strings.Contains(fmt.Sprint(cause), "all goroutines in bubble are blocked") {
		// The scheduler's own waits have timers, so it is stuck in a function of the test's.
		w.outcome.hang(checkWaited, ownFrames(stacks.All()[w.scheduler.goroutine]))
	} else if cause != nil {
		if !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain") {
			panic(cause)
		}
		if !s.warnedOfLeak {
			s.warnedOfLeak = true
			s.t.Log("sim: a goroutine outlives its run, because it waits on something other than its context")
		}
	}
	if w.rescuer.used.Load() {
		w.outcome.failure.Store(&failure{class: classHung, message: stuckOnMutex})
	}
	s.leftOutClocks = s.leftOutClocks || w.outsiders.leftOutClocks.Load()
	if f := w.outcome.failed(); f != nil && f.class == classPlain {
		s.t.Fatalf("sim: %s: %s\n%s", w.plan.name(), f.message, f.detail)
	}
	if s.t.Failed() && !s.failedAlready {
		s.failedAlready = true
		w.outcome.failByT()
	}
	w.audits.run(w)
}
