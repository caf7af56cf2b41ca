package sim

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A World is one run of a test: its nodes, the network between them, and a clock.
// Its methods may be called by the test's function and from any node.
type World struct {
	settings *settings
	plan     plan
	explorer *explorer // nil under Run
	script   *process  // runs the test's function
	ticks    atomic.Int64

	clock     clock
	agenda    agenda
	scheduler scheduler
	outcome   outcome
	outsiders outsiders
	tracer    tracer
	audits    audits
	rescuer   rescuer

	// mu guards the parts below.
	mu         sync.Mutex
	cluster    cluster
	network    network
	chaos      chaos
	properties properties
}

// Seed returns the number that this run's choices come from.
func (w *World) Seed() uint64 { return w.plan.seed }

// Sleep waits until d has passed in simulated time.
func (w *World) Sleep(d time.Duration) {
	p := w.current()
	if p == w.script && d > 0 {
		w.clock.extendLimit(d)
	}
	var elapsed sched.Signal
	p.after(d, chosen, "timer", elapsed.Raise)
	elapsed.Block("a timer")
}

// Wait waits until every function given to [World.Client] and [Node.Go] has
// returned, or its node has crashed.
func (w *World) Wait() { w.cluster.awaitJobs() }

// current returns the process that runs the caller, or else the script's.
func (w *World) current() *process {
	if p, ok := sched.CurrentHost().(*process); ok && p.world == w {
		return p
	}
	return w.script
}

// Rand returns random numbers that the seed fixes. Each node draws its own.
// [Explore] cannot try them all, and so does not finish; use [World.Choose] there.
func (w *World) Rand() *rand.Rand { return rand.New(callerRandom{w}) }

// Choose returns a number from 0 to n-1. [Run] picks one, and [Explore] tries each.
func (w *World) Choose(n int) int {
	if n < 1 {
		w.misuse("Choose(%d) has nothing to choose from", n)
	}
	p := w.current()
	choice := w.choose(p.userRandom, n)
	p.node.record(trace.Note, "chooses %d of 0 to %d", choice, n-1)
	return choice
}

func (w *World) choose(random *rng, n int) int {
	if w.explorer != nil {
		return w.explorer.choose(n)
	}
	return random.below(n)
}

// Tick returns 1, 2, 3 and so on: a clock for a history of operations, which
// has no ties. Call it wherever nodes share memory and the order of their
// accesses matters, because [Explore] otherwise takes different nodes' steps to commute.
func (w *World) Tick() int64 {
	w.explorer.touchAll()
	return w.ticks.Add(1)
}

// Logf adds a line to the trace, under the caller's node.
func (w *World) Logf(format string, args ...any) {
	if w.tracer.enabled() {
		w.current().node.record(trace.Note, format, args...)
	}
}

// Errorf fails the run, which ends with the current step. Use it in place of
// the test's Errorf: a failed run is run again, to shrink and to trace it.
func (w *World) Errorf(format string, args ...any) { w.outcome.failAtCaller(format, args) }

// Fatalf is [World.Errorf], and does not return.
func (w *World) Fatalf(format string, args ...any) {
	w.outcome.failAtCaller(format, args)
	runtime.Goexit()
}

// misuse fails the run for a mistake in the test itself.
func (w *World) misuse(format string, args ...any) {
	w.outcome.fail(w.current().node, format, fmt.Sprintf(format, args...), ownFrames(stacks.All()[sched.GoroutineID()]))
	runtime.Goexit()
}

// mustOwn refuses what is no node of this run.
func (w *World) mustOwn(method string, nodes ...*Node) {
	for _, n := range nodes {
		if n == nil {
			w.misuse("%s was given a nil node", method)
		} else if n.world != w {
			w.misuse("%s was given the node %s of an earlier run; keep no state from one run to the next", method, n)
		}
	}
}

// windDown is how long a run goes on after its clients, for messages in flight to land.
const windDown = time.Second

// play is the script's thread: the test's function, and then the run's ending.
func (w *World) play(body func(*World)) {
	body(w)
	w.Wait()
	w.mu.Lock()
	faulty := w.chaos.allows(AllFaults)
	w.mu.Unlock()
	// Faults must reach what the clients have left in flight too.
	if faulty {
		w.Sleep(windDown)
	}
	w.Calm()
	w.Sleep(windDown)
	w.cluster.awaitBoots()
	w.Wait()
	w.properties.awaitEventual()
	w.scheduler.checkGoroutines()
	w.outcome.complete()
}

func newWorld(s *settings, p plan, waitForIdle func()) *World {
	w := &World{settings: s, plan: p}
	w.clock.init(s.timeLimit)
	w.agenda.alarm, w.agenda.woken = time.NewTimer(time.Hour), make(chan struct{}, 1)
	w.outcome.world, w.outsiders.world, w.tracer.world = w, w, w
	w.chaos.world, w.properties.world = w, w
	w.cluster = cluster{world: w, byName: map[string]*Node{}}
	w.network = network{world: w, links: map[[2]*Node]*link{}, coarse: newRNG(p.seed, "coarse").oneIn(3)}
	w.script = w.cluster.newProcess(w.cluster.newNode("(test)"))
	w.scheduler = scheduler{world: w, waitForIdle: waitForIdle, active: w.script}
	return w
}

// locked returns a function that runs f with the world locked.
func (w *World) locked(f func()) func() {
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		f()
	}
}
