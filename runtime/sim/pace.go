package sim

import "time"

// A cue says when one random fault is due. Its number and the seed fix what it
// then waits for and what it does, so it means the same when others are left out.
type cue struct {
	number int
	// It is due so many milliseconds after the fault before it, and then so many steps.
	wait, steps int
	// The shrinker may set how many milliseconds it lasts and which node it strikes,
	// counted from 1, and confine it to that one.
	lasts, victim int
	narrow        bool
}

const (
	// For so long, one storm may follow hard on another.
	restlessFor = 15 * time.Second
	// A storm at this time is followed by a rest as long as itself, and later ones by more.
	evenRestAt = time.Minute
)

// A pace says when the next random fault is due. It counts steps, because only
// those mean the same to a fast protocol and a slow one. The cues that it hands
// out are in time, which changes less when a fault is taken out of a run.
type pace struct {
	lastFault time.Duration
	present   cue // of a fault that would be due now
	taken     int // how many cues it has handed out

	number, countdown      int // of the next fault
	began                  time.Duration
	stormBegan, stormEnded time.Duration
	resting                bool
}

func (p *pace) step(now time.Duration) {
	if wait := int((now - p.lastFault) / time.Millisecond); wait != p.present.wait {
		p.present = cue{wait: wait}
	} else {
		p.present.steps++
	}
}

func (p *pace) noteFault(now time.Duration) { p.lastFault, p.present = now, cue{steps: -1} }

// next returns the cue of a fault, if one is due.
func (p *pace) next(c *chaos) (next cue, due bool) {
	if plan := &c.world.plan; !plan.selective {
		next, due = p.drawn(c)
	} else if p.taken < len(plan.cues) {
		next = plan.cues[p.taken]
		due = p.present.wait > next.wait || p.present.wait == next.wait && p.present.steps >= next.steps
	}
	if due {
		p.taken++
		next.wait, next.steps = p.present.wait, p.present.steps
	}
	return next, due
}

// drawn is next for a run that takes its faults as the seed gives them.
func (p *pace) drawn(c *chaos) (_ cue, due bool) {
	w := c.world
	now := w.clock.now()
	if p.number == 0 {
		p.began = now
		p.advance(c)
	}
	if limit := w.plan.maxFaults; limit > 0 && len(c.injected) >= limit || p.rests(c, now) {
		return cue{}, false
	}
	if p.countdown--; p.countdown >= 0 {
		return cue{}, false
	}
	t := c.tactic(p.number)
	if t.opensStorm() {
		p.stormBegan = now
	}
	p.advance(c)
	return cue{number: t.number}, true
}

func (p *pace) advance(c *chaos) {
	t := c.tactic(p.number).successor()
	p.resting, p.stormEnded = p.number > 0 && t.opensStorm(), 0
	p.number, p.countdown = t.number, t.gap(c)
}

// rests reports whether the last storm is still to be made up for with a time free of faults.
func (p *pace) rests(c *chaos, now time.Duration) bool {
	if !p.resting || p.lastFault < p.stormBegan {
		return false
	}
	if p.stormEnded == 0 {
		if p.resting = now-p.began > restlessFor; len(c.outages) > 0 {
			return p.resting
		}
		p.stormEnded = now
	}
	storm := p.stormEnded - p.stormBegan
	p.resting = p.resting && now < p.stormEnded+storm/(evenRestAt/time.Second)*((p.stormEnded-p.began)/time.Second)
	return p.resting
}
