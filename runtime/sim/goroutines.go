package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
)

// HasOverlay reports whether the test was built by "go tool rpcgen test". A test whose
// code starts goroutines fails without that, and can use this to skip itself.
func HasOverlay() bool { return hooks.Present() }

func init() {
	if HasOverlay() {
		sched.HostOfGoroutine = func() sched.Host {
			host, _ := hooks.CurrentOwner().(sched.Host)
			return host
		}
	}
}

// goroutines makes a task of each goroutine that is ready to run. It needs the overlay,
// and without that it is nil. Only the scheduler and the hooks use it.
type goroutines struct {
	world    *World
	runtime  hooks.Runtime
	current  *process // owns what is started now
	maps     hooks.MapOrder
	sync     synchronization
	sleeping bool            // what wakes now was woken by a timer
	yielder  hooks.Goroutine // has just run, so if it is ready it has called runtime.Gosched
}

// newGoroutines is called by the scheduler's goroutine, before any other has started.
func newGoroutines(w *World) *goroutines {
	g := &goroutines{world: w, current: w.script}
	g.sync.init(g)
	g.runtime = hooks.Attach(w.plan.name(), hooks.Hooks{
		Lock: g.sync.atLock, Channel: g.sync.atChannel, Atomic: g.sync.atAtomic, Died: died,
		Machinery: func(pc uintptr) bool { return hooks.CallSite(pc).Machinery },
		MapStart: func(pc uintptr) uint64 {
			seed, line, count := g.maps.Start(pc)
			return mix(seed, line, count)
		},
		MapAssign: g.maps.Assign, MapOrder: g.maps.Sort,
	}, &w.script.owner)
	return g
}

// own sets up the process as an owner of goroutines.
func (p *process) own() {
	random := newRNG(p.world.plan.seed, "goroutines", p.node.id, p.node.lives)
	p.owner = hooks.Owner{Clock: &p.node.clock.Clock, Random: random.Uint64(), Lazy: random.Uint64(), Order: random.Uint64(), Value: p}
	p.turns = random
}

func died(cause any, exit bool) {
	p := hooks.CurrentOwner().(*process)
	if exit {
		p.world.outcome.fail(p.node, "exit", fmt.Sprintf("os.Exit(%d) was called, as log.Fatal does; Node.Kill ends a simulated process", cause), callerFrames())
	} else {
		p.notePanic("a goroutine", cause)
	}
}

func (g *goroutines) enter(p *process) {
	g.current = p
	g.runtime.SetOwner(&p.owner)
}

// dispatch does a task as its process.
func (g *goroutines) dispatch(t *task) {
	g.collect()
	g.enter(t.proc)
	g.maps.StartTurn(t.proc.turns.Uint64())
	switch {
	case t.goroutine != nil:
		g.sync.run(t, t.goroutine)
	case t.thread == nil:
		t.fire()
	default:
		t.thread.resume()
		// Unless it is a coroutine, the thread has now been woken like any other goroutine.
		if t.class != plumbing && g.runtime.AnyWoken() {
			woken, _, _ := g.runtime.Woken()
			g.sync.run(t, woken)
		}
	}
	g.yielder = t.goroutine
	g.collect()
	g.yielder = nil
	g.world.agenda.mergeEnded()
}

// collect puts the woken goroutines on the agenda.
func (g *goroutines) collect() {
	for g.runtime.AnyWoken() {
		woken, owner, entry := g.runtime.Woken()
		t := owner.(*process).turnOf(woken)
		if entry != 0 && spreadsCancellation(entry) {
			t.class = plumbing
		} else {
			t.id = t.proc.nextID()
			g.world.outsiders.noteTurn()
			if pacing := &t.proc.pacing; g.sleeping {
				pacing.woken, pacing.started = true, pacing.started || entry != 0
			}
		}
		var delay time.Duration
		if woken == g.yielder && entry == 0 {
			delay = t.proc.pacing.yield()
		}
		g.world.scheduler.schedule(t, delay)
	}
}

func (p *process) turnOf(g hooks.Goroutine) *task { return &task{proc: p, label: "turn", goroutine: g} }

// spreadsCancellation reports whether a new goroutine only ends a context, or tells a watch of that.
func spreadsCancellation(entry uintptr) bool {
	function := hooks.EntrySite(entry).Function
	return strings.HasPrefix(function, "context.") || strings.HasPrefix(function, stacks.Module+"runtime/sim.(*agenda).")
}

// sleep lets d pass, or less if a timer wakes a goroutine.
func (g *goroutines) sleep(d time.Duration) {
	g.enter(g.world.script)
	if !g.runtime.AnyWoken() {
		g.runtime.Advance(int64(max(d, 0)))
	}
	g.sleeping = true
	g.collect()
	g.sleeping = false
}

// maxEndings bounds how often deferred calls may wait again, or start goroutines.
const maxEndings = 1000

// endAll ends every goroutine where it waits.
func (g *goroutines) endAll() {
	g.enter(g.world.script)
	for round, found := 0, true; found && round < maxEndings; round++ {
		found = false
		g.runtime.Goroutines(func(goroutine hooks.Goroutine, _ int64, _ any) {
			// One that has been woken is ended where it stands too.
			g.forgetWoken()
			g.runtime.Publish()
			g.runtime.End(goroutine)
			g.world.scheduler.progress.Add(1)
			found = true
		})
	}
	g.forgetWoken()
	g.sync.releaseAll()
}

func (g *goroutines) forgetWoken() {
	for g.runtime.AnyWoken() {
		g.runtime.Woken()
	}
}

// runAside runs f, once the run is over, until it waits.
func (g *goroutines) runAside(f func()) {
	g.forgetWoken()
	go f()
	started, _, _ := g.runtime.Woken()
	g.runtime.Resume(started)
	g.sync.releaseAll()
}
