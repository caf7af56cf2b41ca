package sim

import (
	"flag"
	"fmt"
	"slices"
	"time"
)

var shrinkFlag = flag.Int64("sim.shrink", 0, "spend up to this many `steps` on shrinking a failure")

// The bounds on shrinking are in steps, not time, so that its result repeats.
const (
	// The budget pays for so many runs like the one that failed, within bounds.
	shrinkRuns                     = 200
	minShrinkSteps, maxShrinkSteps = 3_000_000, 30_000_000
	// A run costs so many steps besides those that it takes.
	stepsToSetUp = 50

	// With more faults than a handful, variations are tried until the budget ends.
	// With fewer, they get so many steps for each fault to find a smaller failure.
	handful       = 6
	stepsPerFault = 50_000
)

// A shrinker looks for a run that fails as another did, with fewer random faults.
type shrinker struct {
	session *session
	best    *World
	class   string
	budget  int64
	random  *rng
	seed    uint64 // the last that a variation has used
}

// shrink returns a run that fails as failed did, and in which every random fault is needed.
func (s *session) shrink(failed *World) *World {
	s.t.Helper()
	if !failed.outcome.repeatable() {
		return failed
	}
	k := &shrinker{
		session: s, best: failed, class: failed.outcome.failed().class,
		budget: *shrinkFlag, random: newRNG(failed.plan.seed, "shrink"), seed: failed.plan.seed,
	}
	if k.budget <= 0 {
		k.budget = min(max(shrinkRuns*failed.scheduler.steps.Load(), minShrinkSteps), maxShrinkSteps)
	}
	k.keepLast()
	for again := true; again; {
		k.leaveOut()
		k.narrow()
		finished := k.budget > 0 || k.count() == 0
		again = finished && k.vary()
		k.best.chaos.unshrunk = !finished || !again && k.count() > handful
	}
	return k.best
}

// shrinkingNote is for the report of a failed run.
func (c *chaos) shrinkingNote() string {
	if !c.unshrunk {
		return ""
	}
	return fmt.Sprintf("Shrinking ran out of steps with %d faults left, so some may not be needed. -sim.shrink=STEPS sets its budget.\n", len(c.injected))
}

func (k *shrinker) faults() []*injection { return k.best.chaos.injected }
func (k *shrinker) count() int           { return len(k.faults()) }

// try makes a run, and keeps it if it fails in the same way.
func (k *shrinker) try(p plan) bool {
	if k.budget <= 0 {
		return false
	}
	// Most runs pass, and would go on long after the point at which this one fails.
	p.maxSteps = k.best.scheduler.steps.Load()*3/2 + 200
	w := k.session.execute(p, nil)
	if k.budget -= w.scheduler.steps.Load() + stepsToSetUp; !w.outcome.repeatable() {
		k.budget = 0
		return false
	}
	if f := w.outcome.failed(); f == nil || f.class != k.class {
		return false
	}
	w.plan = w.plan.with(cuesOf(w.chaos.injected))
	k.best = w
	return true
}

// with returns a plan for the same seeds, that has only the given faults.
func (p plan) with(cues []cue) plan {
	return plan{seed: p.seed, borrowed: p.borrowed, faultsOf: p.faultsOf, selective: true, cues: cues}
}

func cuesOf(faults []*injection) (cues []cue) {
	for _, f := range faults {
		cues = append(cues, f.cue)
	}
	return cues
}

func milliseconds(d time.Duration) int { return int(d / time.Millisecond) }

// without leaves out some faults, and keeps the others' times and victims as they were.
func without(faults []*injection, from, to int) []cue {
	cues := cuesOf(faults)
	var before time.Duration
	if from > 0 {
		before = faults[from-1].at
	}
	for i, f := range faults[:from] {
		if f.relieved && f.at+f.lasts >= faults[from].at {
			cues[i].lasts = max(1, milliseconds(f.lasts))
		}
	}
	for i := to; i < len(cues); i++ {
		cues[i].victim = faults[i].byChance
	}
	if to < len(cues) {
		cues[to].wait += milliseconds(faults[to-1].at - before)
	}
	return slices.Delete(cues, from, to)
}

// keepLast tries the last few faults alone, since those are the likeliest cause.
func (k *shrinker) keepLast() {
	for kept := 0; kept < k.count(); kept = max(1, 2*kept) {
		if k.try(k.best.plan.with(without(k.faults(), 0, k.count()-kept))) {
			return
		}
	}
}

// leaveOut takes out ever shorter stretches of faults, until no single one can go.
func (k *shrinker) leaveOut() {
	for size := max(1, k.count()/2); k.budget > 0; size = max(1, min(size, k.count())/2) {
		before := k.count()
		for at := 0; at < k.count() && k.budget > 0; {
			if !k.try(k.best.plan.with(without(k.faults(), at, min(at+size, k.count())))) {
				at += size
			}
		}
		if size == 1 && k.count() == before {
			return
		}
	}
}

// narrow confines each fault to one node, where the others do not matter.
func (k *shrinker) narrow() {
	for i := range k.count() {
		// A run that is kept may have fewer faults.
		if cues := cuesOf(k.faults()); i < len(cues) && k.faults()[i].wide {
			cues[i].narrow = true
			k.try(k.best.plan.with(cues))
		}
	}
}

// vary reports whether some other seed fails with fewer faults. A fault may be
// needed only for the timing that it gives the rest, which another seed gives by luck.
func (k *shrinker) vary() bool {
	floor := int64(0)
	if k.count() <= handful {
		floor = max(0, k.budget-int64(k.count())*stepsPerFault)
	}
	for k.count() > 1 && k.budget > floor {
		if k.try(k.variation()) {
			return true
		}
	}
	return false
}

func (k *shrinker) variation() plan {
	k.seed++
	count, cues := k.count(), cuesOf(k.faults())
	at := k.random.below(count)
	switch weighted(k.random, 1+12/(count*count), 2, 2, 1+count/3) {
	case 0:
		// Another seed's own faults, which do best where few are needed.
		return plan{seed: k.seed, maxFaults: count - 1}
	case 1:
		cues = without(k.faults(), at, at+1)
	case 2:
		cues = slices.Delete(cues, at, at+1)
	default:
		// The last few, brought forward.
		cues = cues[count-1-k.random.below(min(count-1, maxStorm)):]
		cues[0].wait = k.random.below(1 + milliseconds(k.faults()[k.random.below(count/2)].at))
	}
	if k.random.oneIn(4) { // one long outage may do the work of two
		cues[k.random.below(len(cues))].lasts = milliseconds(spread(k.random, maxOutage/16, maxOutage))
	}
	return plan{seed: k.seed, borrowed: true, faultsOf: k.best.plan.faultSeed(), selective: true, cues: cues}
}
