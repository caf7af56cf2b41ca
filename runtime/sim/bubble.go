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
	// If selective, only the random faults with these numbers are injected.
	selective bool
	faults    []int
	// If explored, path has the option to take at each choice.
	explored bool
	path     []int
	onward   *stream // if there is one, picks the options after the path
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
	// failedAlready keeps the test's earlier errors from being blamed on a run.
	failedAlready bool
	warnedOfLeak  bool
}

func newWorld(s *settings, p plan, waitForIdle func()) *World {
	w := &World{settings: s, plan: p, start: time.Now(), waitForIdle: waitForIdle}
	w.agenda.alarm, w.agenda.nudge = time.NewTimer(time.Hour), make(chan struct{}, 1)
	w.chaos.world = w
	w.network = network{world: w, links: map[[2]*Node]*link{}, coarse: newStream(p.seed, "coarse").oneIn(3)}
	w.limit.Store(int64(s.timeLimit))
	w.script = w.newNode("(test)").newProcess()
	w.byName = map[string]*Node{w.script.node.name: w.script.node}
	w.active = w.script
	return w
}

// execute makes one run, in a bubble of its own, and returns the world as it
// ended. An explored run takes its choices from search, if there is one.
func (s *session) execute(p plan, search *search) *World {
	s.t.Helper()
	var (
		world  atomic.Pointer[World]
		member atomic.Int64
		ended  = make(chan any, 1)
	)
	// The bubble has a goroutine of its own, so that this one can give up on it.
	go func() {
		defer func() { ended <- recover() }()
		synctest.Test(s.t, func(*testing.T) {
			w := newWorld(&s.settings, p, synctest.Wait)
			if p.explored {
				w.explorer = newExplorer(w, search)
			}
			member.Store(sched.GoroutineID())
			world.Store(w)
			w.live(s.body)
			w.unwind()
		})
	}()

	const looks = 4
	watchdog := time.NewTicker(s.settings.watchdog/looks + 1)
	defer watchdog.Stop()
	for last, quiet := int64(0), 0; ; {
		select {
		case cause := <-ended:
			s.noteEnding(world.Load(), cause)
			return world.Load()
		case <-watchdog.C:
			w := world.Load()
			if w == nil {
				continue
			}
			if progress := w.steps.Load() + w.pulse.Load(); progress != last {
				last, quiet = progress, 0
				continue
			}
			if quiet++; quiet < looks {
				continue
			}
			w.failure.CompareAndSwap(nil, &failure{classHung, fmt.Sprintf(
				"the run has hung: one step has taken %v of real time. Simulated time stops while anything waits for a sync.Mutex or for real I/O; "+
					"hold no mutex across a call or a sleep. sim.Watchdog allows a slow step more time", s.settings.watchdog),
				hungStacks(member.Load())})
			w.stopped.Store(true)
			return w
		}
	}
}

// Runs that fail in these ways cannot be run again.
const classHung, classTest = "hung", "test"

func (s *session) noteEnding(w *World, cause any) {
	s.t.Helper()
	if strings.Contains(fmt.Sprint(cause), "all goroutines in bubble are blocked") {
		// The scheduler's own waits have timers, so it is stuck in a function of the test's.
		w.failure.CompareAndSwap(nil, &failure{classHung, checkWaited, ownFrames(stacks.All()[w.schedulerID])})
	} else if cause != nil {
		if !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain") {
			panic(cause)
		}
		if !s.warnedOfLeak {
			s.warnedOfLeak = true
			s.t.Log("sim: a goroutine outlives its run, because it waits on something other than its context")
		}
	}
	if s.t.Failed() && !s.failedAlready {
		s.failedAlready = true
		f := failure{classTest, "the test's T has failed; fail with the World's Errorf or Fatalf to have the faults shrunk", ""}
		if first := w.failure.Load(); first != nil {
			f.detail = first.message + "\n" + first.detail
		}
		w.failure.Store(&f)
	}
}

// live runs the test's function to its verdict.
func (w *World) live(body func(*World)) {
	decided := make(chan struct{})
	// The scheduler has a goroutine of its own, because Fatalf in an invariant ends it.
	go func() {
		defer close(decided)
		defer func() { w.script.notePanic("an invariant or a condition", recover()) }()
		w.schedulerID = sched.GoroutineID()
		w.script.spawn(urgent, func() { w.play(body) })
		if w.explorer != nil {
			w.explorer.run()
		} else {
			w.runRandomly()
		}
	}()
	<-decided
}

// unwind ends every goroutine of the run, those of crashed nodes too. Deferred
// calls run only now, one at a time, when nothing that they do can count.
func (w *World) unwind() {
	w.waitForIdle()
	w.over.Store(true)
	w.mu.Lock()
	processes := w.processes
	w.mu.Unlock()
	aside := func(f func()) {
		w.pulse.Add(1)
		go f()
		w.waitForIdle()
	}
	unwindParked := func() {
		for t := range w.threads.All() {
			if t.parked {
				w.pulse.Add(1)
				t.resume()
				w.waitForIdle()
			}
		}
		for _, p := range processes {
			for _, l := range p.loops {
				var unwinds []func()
				aside(func() { unwinds = l.Abandon() })
				for _, f := range unwinds {
					aside(f)
				}
			}
		}
	}
	unwindParked()
	// Closing cancels the contexts that goroutines outside the simulator may wait on.
	for _, p := range processes {
		for _, n := range p.engines {
			aside(func() {
				defer sched.Adopt(&thread{task: task{proc: p}})()
				n.Close()
			})
		}
	}
	for t := range w.threads.All() {
		if t.stop != nil {
			w.pulse.Add(1)
			t.stop()
		}
	}
	for _, p := range processes {
		w.agenda.keep(p, nil)
	}
	// Whatever is in time.Sleep gets a chance to end.
	time.Sleep(time.Minute)
	if w.outsider.Load() != nil {
		unwindParked()
	}
}
