package sim

import (
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
)

// A preempter says when a goroutine gives way at a lock, a channel or an atomic variable, and for how long.
type preempter struct {
	oneIn  int            // zero for never
	visits map[uint64]int // by line of code
}

const (
	// maxStall is about a time slice of the operating system.
	maxStall = 10 * time.Millisecond
	// A run has few chances at code that it seldom reaches, so it takes more of the first visits to each line.
	earlyVisits, earlyOneIn = 4, 3
)

// init gives each seed its own rate, because some races need one switch and none after it.
func (p *preempter) init(w *World) {
	if random := newRNG(w.plan.seed, "preemption"); !w.plan.explored && !random.oneIn(8) {
		p.oneIn, p.visits = spread(random, 2, 63), map[uint64]int{}
	}
}

func (p *preempter) enabled() bool { return p.oneIn > 0 }

func (p *preempter) strikes(proc *process, site *hooks.Site) bool {
	if at := mix(uint64(len(site.Function)), uint64(site.Line)); p.visits[at] < earlyVisits {
		p.visits[at]++
		return proc.turns.oneIn(min(p.oneIn, earlyOneIn))
	}
	return proc.turns.oneIn(p.oneIn)
}

// stall returns how long a preempted goroutine stands still. Steps take no time, so it could never race with a message
// or a timer that is about to come unless it waited for that. Stalls take a fifth of the time at most.
func (p *preempter) stall(t *task) time.Duration {
	proc, w := t.proc, t.proc.world
	now, atLock := w.clock.now(), t.stopped.atLock
	if now < proc.pacing.rested || proc.turns.oneIn(4) {
		return 0
	}
	var d time.Duration
	switch due, own, others := w.agenda.nextArrival(proc, now+maxStall); {
	// At a channel it does not wait on a guess, which would cost a ticker's reader its ticks.
	case atLock && !own && others, atLock && (!own || proc.turns.oneIn(2)) && w.scheduler.goroutines.timerMayWakeAnother(proc):
		d = time.Duration(proc.turns.between(int64(maxStall/10), int64(maxStall)))
	case own:
		d = due - now + 1
	}
	// It goes on beside what arrives, or after that.
	if d > 0 && proc.turns.oneIn(2) {
		proc.pacing.joiner = t
	}
	proc.pacing.rested = now + 5*d
	return d
}

// A pacing is what the preempter knows of one process.
type pacing struct {
	rested time.Duration // when it may next have a goroutine stalled
	yields int
	joiner *task // is stalled only until another goroutine has a turn
	// Go's timers have woken one of its goroutines, or started one.
	woken, started bool
}

// freeYields is how often a process may call runtime.Gosched at no cost in time.
const freeYields = 1000

// yield returns how long runtime.Gosched takes. If it never took time, a loop that spins until a timer fires would not end.
func (p *pacing) yield() time.Duration {
	if p.yields++; p.yields > freeYields {
		return time.Millisecond
	}
	return 0
}

// beginTurn ends the stall of a goroutine that waits for a rival.
func (p *pacing) beginTurn(a *agenda) {
	if p.joiner != nil {
		a.hasten(p.joiner)
		p.joiner = nil
	}
}

// timerMayWakeAnother is a guess, because the runtime does not tell whose its timers are.
func (g *goroutines) timerMayWakeAnother(p *process) bool {
	if !p.pacing.woken || !g.runtime.HasTimers() {
		return false
	}
	if p.pacing.started {
		return true
	}
	count := 0
	g.runtime.Goroutines(func(_ hooks.Goroutine, _ int64, owner any) { count += int(bit(owner == p)) })
	for t := range g.world.scheduler.threads.All() {
		count -= int(bit(t.proc == p && t.parked))
	}
	return count > 1
}
