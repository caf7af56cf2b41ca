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
	if d > 0 {
		proc.pacing.stalled, proc.pacing.joins = t, proc.turns.oneIn(2)
	}
	proc.pacing.rested = now + 5*d
	return d
}

// A pacing is what the preempter knows of one process.
type pacing struct {
	rested  time.Duration // when it may next have a goroutine stalled
	stalled *task
	joins   bool // that one waits only until another goroutine has a turn
	yields  int
	// atomics counts the atomic operations that were made at one time.
	atomics   int
	atomicsAt time.Duration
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
	if p.joins {
		p.endStall(a)
	}
}

func (p *pacing) endStall(a *agenda) {
	if p.stalled != nil {
		a.hasten(p.stalled)
		p.stalled = nil
	}
}

// After so many atomic operations while no time passes, a process is in a loop that counts or spins.
// It then gives way after each slice of them: a count stays cheap, and a spin lock's holder gets its turn.
const maxAtomics, atomicsSlice = 4096, 256

func (p *pacing) noteAtomic(now time.Duration) (looping, sliceEnds bool) {
	if now != p.atomicsAt {
		p.atomics, p.atomicsAt = 0, now
	}
	p.atomics++
	return p.atomics > maxAtomics, p.atomics%atomicsSlice == 0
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
