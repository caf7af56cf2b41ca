package sim

import "time"

// A preempter says when a goroutine gives way at a lock or a channel, and for how long.
type preempter struct {
	oneIn int // zero for never
	// rested is when each process may next have a goroutine stalled.
	rested map[*process]time.Duration
}

// maxStall is about a time slice of the operating system.
const maxStall = 10 * time.Millisecond

// init gives each seed its own rate, because some races need one switch and none after it.
func (p *preempter) init(w *World) {
	if random := newRNG(w.plan.seed, "preemption"); !w.plan.explored && !random.oneIn(8) {
		p.oneIn, p.rested = spread(random, 2, 63), map[*process]time.Duration{}
	}
}

func (p *preempter) enabled() bool { return p.oneIn > 0 }

func (p *preempter) strikes(proc *process) bool { return proc.turns.oneIn(p.oneIn) }

// stall returns how long a preempted goroutine stands still. Steps take no time, so it could never
// race with a message that is about to arrive unless it waited for that. Stalls take a fifth of the time at most.
func (p *preempter) stall(proc *process) time.Duration {
	now := proc.world.clock.now()
	if now < p.rested[proc] {
		return 0
	}
	arrival, ok := proc.world.agenda.nextDelivery(proc, now+maxStall)
	if !ok || proc.turns.oneIn(4) {
		return 0
	}
	// It goes on beside what the message starts, or after that.
	d := arrival - now + time.Duration(proc.turns.below(2))
	p.rested[proc] = now + 5*d
	return d
}
