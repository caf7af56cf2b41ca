package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const (
	maxOutage = 16 * time.Second
	// maxDraws bounds the search for a fault that has something to strike.
	maxDraws   = 8
	diskWeight = 4
)

// Chaos injects faults of the given kinds from now until [World.Calm], or until
// a second after the test's function and its clients have finished. They strike
// the given nodes or, with none, any node.
//
// Under [Run] each seed has its own mix and rate of faults, which thin out as
// the run goes on, so that a workload which retries does finish. [Explore] tries
// each fault at each step.
func (w *World) Chaos(kinds Faults, nodes ...*Node) {
	w.mustOwn("Chaos", nodes...)
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &w.chaos
	c.kinds, c.targets = w.simulated(kinds), slices.Clone(nodes)
	c.restartCountdown()
}

// Calm stops the random faults, and ends those that are in effect: it heals,
// resumes and restarts. Scripted faults stay as they are.
func (w *World) Calm() {
	w.scripted(func() {
		w.chaos.kinds = 0
		for len(w.chaos.outages) > 0 {
			w.chaos.end(w.chaos.outages[0], urgent)
		}
	})
}

// chaos injects the random faults. The nth of a seed is drawn from an rng of
// its own, so that a run can be repeated with some of them left out.
type chaos struct {
	world *World

	// Guarded by the world.
	kinds     Faults
	targets   []*Node
	countdown int // steps until the next fault
	drawn     int
	injected  []injection
	outages   []*outage
}

// An injection is a fault that took place.
type injection struct {
	number int
	text   string
}

// A fault is one that could be injected now.
type fault struct {
	name  string
	crash bool
	// begin returns what ends the fault, if it lasts. A restart boots as a task of the given class.
	begin func() (end func(class))
}

// An outage is a fault that is in effect.
type outage struct {
	fault
	end   func(class)
	timer *task
}

func (c *chaos) allows(kinds Faults) bool { return c.kinds&kinds != 0 }

// restartCountdown sets the number of steps before the next fault.
func (c *chaos) restartCountdown() {
	w := c.world
	rate := newRNG(w.plan.seed, "rate")
	usual := min(spread(rate, 4, 511), spread(rate, 4, 511)) * max(1, len(w.cluster.nodes)/8)
	c.countdown = 1 + newRNG(w.plan.seed, "gap", uint64(c.drawn)).below(usual*(4+c.drawn)/2)
}

// afterStep is called when the given node has taken a step.
func (c *chaos) afterStep(last *Node) {
	w := c.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.kinds == 0 {
		return
	}
	// A fault between two disk operations finds the most bugs, and such steps are rare, so they count extra.
	if w.agenda.waitsForDisk() {
		c.countdown -= diskWeight
	}
	if c.countdown--; c.countdown > 0 {
		return
	}
	c.drawn++
	number := c.drawn
	c.restartCountdown()
	if w.plan.selective && !slices.Contains(w.plan.faults, number) {
		return
	}
	random := newRNG(w.plan.seed, "fault", uint64(number))
	strike := func() {
		for tries := 0; c.kinds != 0 && tries < maxDraws; tries++ {
			if f, lasts := c.draw(random, last); f.begin != nil {
				c.inject(number, f, lasts)
				return
			}
		}
	}
	if random.oneIn(3) {
		w.script.after(spread(random, 100*time.Microsecond, time.Second), chosen, "fault", w.locked(strike))
	} else {
		strike()
	}
}

func (c *chaos) inject(number int, f fault, lasts time.Duration) {
	w := c.world
	text := trace.Clock(w.clock.now()) + "  " + f.name
	if end := f.begin(); end != nil {
		o := &outage{fault: f, end: end}
		o.timer = w.script.after(lasts, plumbing, f.name, w.locked(func() { c.end(o, chosen) }))
		c.outages = append(c.outages, o)
		if w.explorer == nil {
			text += fmt.Sprintf(", for %v", lasts.Round(time.Microsecond))
		}
	}
	c.injected = append(c.injected, injection{number, text})
	w.properties.invalidate()
}

func (c *chaos) end(o *outage, boot class) {
	c.world.agenda.cancel(o.timer)
	c.outages = slices.DeleteFunc(c.outages, func(other *outage) bool { return other == o })
	o.end(boot)
}

// mixOfKinds leaves some kinds out of most seeds, because faults can mask one another.
func (c *chaos) mixOfKinds() (kinds []Faults) {
	random := newRNG(c.world.plan.seed, "kinds")
	for all := random.oneIn(4); len(kinds) == 0; {
		for kind := Faults(1); kind <= c.kinds; kind <<= 1 {
			if c.allows(kind) && (all || random.oneIn(2)) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// draw returns a random fault, or a zero one if its kind has nothing to strike.
func (c *chaos) draw(random *rng, last *Node) (_ fault, lasts time.Duration) {
	w, kinds := c.world, c.mixOfKinds()
	kind := kinds[random.below(len(kinds))]
	if lasts = spread(random, time.Millisecond, time.Second); kind != Delays && random.oneIn(2) {
		lasts = spread(random, time.Second, maxOutage)
	}
	victims := c.victims(kind)
	if len(victims) == 0 {
		return fault{}, 0
	}
	// The node that has just run is the likeliest to be in the middle of something.
	n := victims[random.below(len(victims))]
	if random.oneIn(2) && slices.Contains(victims, last) {
		n = last
	}
	if kind&NetworkFaults == 0 {
		return nodeFault(kind, n), lasts
	}
	if kind == Partitions && !random.oneIn(3) {
		side := []*Node{n}
		for _, other := range victims {
			if other != n && random.oneIn(4) && len(side) < len(w.cluster.nodes)-1 {
				side = append(side, other)
			}
		}
		return cutFault(partition(side)), lasts
	}
	peers := w.network.peersOf(n)
	if len(peers) == 0 {
		return fault{}, 0
	}
	peer := peers[random.below(len(peers))]
	if random.oneIn(2) {
		n, peer = peer, n
	}
	switch {
	case kind == Breaks:
		return breakFault(n, peer), 0
	case kind == Delays && random.oneIn(4):
		return throttleFault(w.network.link(n, peer), spread(random, 1<<10, 1<<20)), lasts
	}
	return cutFault(oneWay(n, peer)), lasts
}

// possible lists every fault of one kind that Explore may inject now.
func (c *chaos) possible(kind Faults) (faults []fault) {
	victims, network := c.victims(kind), &c.world.network
	for i, n := range victims {
		switch kind {
		case Breaks:
			for _, peer := range network.peersOf(n) {
				if !slices.Contains(victims[:i], peer) {
					faults = append(faults, breakFault(n, peer))
				}
			}
		case Partitions:
			faults = append(faults, cutFault(partition([]*Node{n})))
			for _, peer := range network.peersOf(n) {
				faults = append(faults, cutFault(oneWay(n, peer)))
				if !slices.Contains(victims, peer) {
					faults = append(faults, cutFault(oneWay(peer, n)))
				}
			}
		default:
			faults = append(faults, nodeFault(kind, n))
		}
	}
	return faults
}

// endable lists the outages that Explore may end now. It leaves out a pause or a cut that
// has only just begun: one that takes no time does nothing that another order would not.
func (c *chaos) endable() []*outage {
	return slices.DeleteFunc(slices.Clone(c.outages), func(o *outage) bool {
		return !o.crash && o.timer.due == c.world.clock.later(maxOutage)
	})
}

func (c *chaos) faultNumbers() (numbers []int) {
	for _, f := range c.injected {
		numbers = append(numbers, f.number)
	}
	slices.Sort(numbers)
	return numbers
}

// history describes the faults that were injected. It is empty for a run that
// has hung, because that one may still be changing them.
func (c *chaos) history() (texts []string) {
	if c.world.outcome.isOver() {
		for _, f := range c.injected {
			texts = append(texts, f.text)
		}
	}
	return texts
}
