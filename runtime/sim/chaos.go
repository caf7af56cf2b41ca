package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const maxOutage = 16 * time.Second

// Chaos injects faults of the given kinds from now until [World.Calm], or until
// a second after the test's function and its clients have finished. They strike
// the given nodes or, with none, any node.
//
// Under [Run] faults come in storms, and many are aimed: at a sync, at a node's
// first message of a kind, at a change of traffic or at the busiest node. The
// lulls between storms grow, so that a workload which retries does finish.
// [Explore] tries each fault at each step.
func (w *World) Chaos(kinds Faults, nodes ...*Node) {
	w.mustOwn("Chaos", nodes...)
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.chaos.unaimed, w.chaos.targets = w.simulated(kinds), slices.Clone(nodes)
	w.chaos.reconfigure()
}

// Aim lets random faults of the given kinds strike the node that target returns,
// which is nil while there is none. Use it for a state that is rare or brief, such
// as a leader that is halfway through a change of members. It works with or without
// [World.Chaos] and ends as that does, and its faults are shrunk with the others.
//
// Target is called between steps, under the rules of [World.Invariant], but also
// while a node waits for its disk.
func (w *World) Aim(kinds Faults, target func() *Node) {
	if target == nil {
		w.misuse("Aim was given a nil function")
	}
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	if kinds = w.simulated(kinds); kinds != 0 {
		w.chaos.aims = append(w.chaos.aims, &aim{kinds, target})
		w.chaos.reconfigure()
	}
}

// Calm stops the random faults, and ends those that are in effect: it heals,
// resumes and restarts. Scripted faults stay as they are.
func (w *World) Calm() {
	w.scripted(func() {
		c := &w.chaos
		c.unaimed, c.aims = 0, nil
		c.reconfigure()
		for len(c.outages) > 0 {
			c.end(c.outages[0], urgent)
		}
	})
}

// chaos injects the random faults.
type chaos struct {
	world *World

	// Guarded by the world.
	kinds    Faults // of Chaos and Aim together
	unaimed  Faults // of Chaos
	targets  []*Node
	aims     []*aim
	moments  moments
	pace     pace
	ambush   *ambush   // the fault that comes next, once it is due
	comeback *comeback // the latest
	injected []*injection
	outages  []*outage

	// unshrunk is set on a failed run that the shrinker had to leave as it is.
	unshrunk bool
}

// An aim is one call of World.Aim.
type aim struct {
	kinds  Faults
	target func() *Node
}

// named is called with the world unlocked.
func (a *aim) named(w *World) *Node {
	n := a.target()
	if w.clock.slipped() {
		w.outcome.fail(w.script.node, checkWaited, checkWaited, "")
	}
	if n != nil {
		w.mustOwn("Aim", n)
	}
	return n
}

// A fault is one that could be injected now.
type fault struct {
	name  string
	crash bool
	// begin returns what ends the fault, if it lasts. A restart boots as a task of the given class.
	begin func() (end func(class))
}

// An injection is a fault that took place.
type injection struct {
	cue
	name, occasion string
	at, lasts      time.Duration
	// wide says that it struck several nodes, and relieved that a later fault ended it.
	wide, relieved bool
	// byChance counts the struck node from 1, if it was not picked for its role.
	byChance int
}

// An outage is a fault that is in effect.
type outage struct {
	fault
	injection *injection
	end       func(class)
	timer     *task
	node      *Node // the one that it was aimed at
	disables  bool  // it keeps that node from its work
	// reliefIn counts the faults to come, down to the one that ends this. Zero is none.
	reliefIn int
	// until, if set, is asked after each step. Once it is true, the outage only lingers.
	until   func() bool
	lingers time.Duration
}

func (c *chaos) allows(kinds Faults) bool { return c.kinds&kinds != 0 }

// reconfigure is called when the kinds, the targets or the aims have changed.
func (c *chaos) reconfigure() {
	c.kinds = c.unaimed
	for _, a := range c.aims {
		c.kinds |= a.kinds
	}
	c.comeback = nil
	c.moments.watching = c.kinds != 0 && c.world.explorer == nil
	if c.ambush != nil {
		c.world.agenda.cancel(c.ambush.timer)
		c.ambush = nil
	}
}

// afterStep is called when the given node has taken a step.
func (c *chaos) afterStep(last *Node) {
	w := c.world
	if limit := w.plan.maxSteps; limit > 0 && w.scheduler.steps.Load() > limit {
		w.outcome.stop()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.kinds == 0 {
		return
	}
	c.pace.step(w.clock.now())
	c.release()
	if c.ambush == nil {
		if next, due := c.pace.next(c); due {
			c.ambush = newAmbush(c, next)
		}
	}
	if c.ambush != nil {
		c.ambush.afterStep(last)
	}
	c.moments.forget()
}

// inject begins a fault, and returns its outage if it lasts.
func (c *chaos) inject(number int, f fault, lasts time.Duration) (o *outage) {
	w := c.world
	i := &injection{cue: cue{number: number}, name: f.name, at: w.clock.now()}
	if end := f.begin(); end != nil {
		o = &outage{fault: f, injection: i, end: end}
		c.endAfter(o, lasts)
		c.outages = append(c.outages, o)
		if w.explorer == nil {
			i.lasts = lasts
		}
	}
	c.injected = append(c.injected, i)
	w.properties.invalidate()
	return o
}

func (c *chaos) endAfter(o *outage, d time.Duration) {
	w := c.world
	w.agenda.cancel(o.timer)
	o.timer = w.script.after(d, plumbing, o.name, w.locked(func() { c.end(o, chosen) }))
}

func (c *chaos) end(o *outage, boot class) {
	c.world.agenda.cancel(o.timer)
	c.outages = slices.DeleteFunc(c.outages, func(other *outage) bool { return other == o })
	o.end(boot)
}

// relieve ends the outages that were to last until the fault that comes now.
func (c *chaos) relieve() {
	for _, o := range slices.Clone(c.outages) {
		if o.reliefIn--; o.reliefIn == 0 {
			o.injection.lasts, o.injection.relieved = c.world.clock.now()-o.injection.at, true
			c.end(o, chosen)
		}
	}
}

// release ends the outages that were waiting for what has happened in this step.
func (c *chaos) release() {
	for i := 0; i < len(c.outages); i++ {
		o, now := c.outages[i], c.world.clock.now()
		if o.until == nil || !o.until() {
			continue
		}
		o.until, o.injection.lasts = nil, min(o.injection.lasts, now+o.lingers-o.injection.at)
		if o.lingers > 0 {
			c.endAfter(o, o.injection.at+o.injection.lasts-now)
		} else {
			c.end(o, chosen)
			i--
		}
	}
}

// possible lists every fault of one kind that Explore may inject now.
func (c *chaos) possible(kind Faults) (faults []fault) {
	var victims []*Node
	if c.unaimed&kind != 0 {
		victims = c.victims(kind)
	}
	for _, a := range c.aims {
		if a.kinds&kind == 0 {
			continue
		}
		if n := a.named(c.world); n != nil && !n.immuneTo(kind) && !slices.Contains(victims, n) {
			victims = append(victims, n)
		}
	}
	network := &c.world.network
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

// history describes the faults that were injected. It is empty for a run that
// has hung, because that one may still be changing them.
func (c *chaos) history() (texts []string) {
	if c.world.outcome.isOver() {
		for _, i := range c.injected {
			texts = append(texts, i.String())
		}
	}
	return texts
}

func (i *injection) String() string {
	text := trace.Clock(i.at) + "  " + i.name
	if i.lasts > 0 {
		text += fmt.Sprintf(", for %v", i.lasts.Round(time.Microsecond))
	}
	if i.occasion != "" {
		text += " (" + i.occasion + ")"
	}
	return text
}
