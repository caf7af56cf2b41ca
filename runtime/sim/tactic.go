package sim

import (
	"slices"
	"time"
)

// maxStorm is the most faults in one storm. Each storm has so many numbers to itself.
const maxStorm = 12

// A tactic is the nature of one random fault, which follows from a seed and its
// number. The faults of a storm share some traits, and in many storms nearly all,
// because a deep bug tends to need the same blow several times.
type tactic struct {
	seed   uint64
	number int // from 1
	// servers counts those that a comeback may involve. It is 0 without the kinds of fault for one.
	servers int
}

func (c *chaos) tactic(number int) tactic {
	t := tactic{seed: c.world.plan.faultSeed(), number: number}
	if c.unaimed&comebackFaults == comebackFaults {
		t.servers = len(c.servers())
	}
	return t
}

func (t tactic) storm() int       { return (t.number - 1) / maxStorm }
func (t tactic) opensStorm() bool { return (t.number-1)%maxStorm == 0 }

func (t tactic) ofStorm(trait string) *rng { return newRNG(t.seed, trait, uint64(t.storm())) }
func (t tactic) own(trait string) *rng     { return newRNG(t.seed, trait, 0, uint64(t.number)) }

// hunts reports whether the storm takes out each node that comes to the fore, such as
// a new leader, and lets the one before it go. Drawn one by one, those traits would seldom meet.
func (t tactic) hunts() bool { return t.ofStorm("hunts").below(5) < 2 || t.comesBack() }

// holdsAnswers reports whether the fault keeps a node that has begun to call a method from hearing
// anything until it tries again. The answers to its first try then come when they are stale.
func (t tactic) holdsAnswers() bool {
	if t.hunts() { // every other fault, when the one before it has stirred the cluster
		return t.number%2 == 0 && t.ofStorm("holds answers").oneIn(4) && !t.comesBack()
	}
	return t.own("holds answers").oneIn(3)
}

// trait returns the rng that decides a trait, which may be the whole storm's.
func (t tactic) trait(name string) *rng {
	shared := t.ofStorm(name)
	usually := shared.oneIn(3)
	if repeats := t.ofStorm("repeats").oneIn(2) && !t.hunts(); repeats && !t.own("exception "+name).oneIn(8) || usually {
		return shared
	}
	return t.own(name)
}

func (t tactic) successor() tactic {
	if t.number > 0 && !t.hunts() && (t.number-1)%maxStorm+1 >= int(t.ofStorm("length").between(maxStorm/3, maxStorm)) {
		t.number = (t.storm() + 1) * maxStorm
	}
	t.number++
	return t
}

// weighted returns an index, each as likely as its weight says.
func weighted(random *rng, weights ...int) int {
	sum := 0
	for _, weight := range weights {
		sum += weight
	}
	at, left := 0, random.below(sum)
	for ; left >= weights[at]; at++ {
		left -= weights[at]
	}
	return at
}

func (t tactic) trigger(c *chaos) trigger {
	if len(c.aims) > 0 && !t.comesBack() && (c.unaimed == 0 || t.trait("aimed").oneIn(2)) {
		return testsAim
	}
	if t.hunts() {
		// The names of methods tell little where servers call only one.
		if t.ofStorm("trigger").oneIn(4) || len(c.moments.serverMethods()) < 2 && t.storm() > 0 {
			return trafficChange
		}
		return firstMessage
	}
	weights := []int{anyStep: 5, busiestNode: 3, diskWrite: 2, diskSync: 3, firstMessage: 5, trafficChange: 2}
	picked := trigger(weighted(t.trait("trigger"), weights...))
	if (picked == diskWrite || picked == diskSync) && !slices.ContainsFunc(c.world.cluster.nodes, func(n *Node) bool { return n.disk.InUse() }) {
		return anyStep
	}
	return picked
}

// rare reports whether a trigger's moments are too few to let any pass.
func (t trigger) rare() bool { return t >= firstMessage }

// crowd scales a count of steps to the size of the cluster.
func (c *chaos) crowd() int { return max(1, len(c.world.cluster.nodes)/8) }

// gap returns how many steps pass before the fault is due.
func (t tactic) gap(c *chaos) int {
	rate, random := t.ofStorm("rate"), t.own("gap")
	usual := min(spread(rate, 4, 511), spread(rate, 4, 511)) * c.crowd()
	switch {
	case t.opensStorm() && t.storm() > 0:
		return random.below((usual + 32*c.crowd()) * (2 + 2*t.storm()))
	case t.trigger(c).rare() && (!t.opensStorm() || random.oneIn(2)):
		return 0
	}
	return random.below(usual * (4 + t.storm()) / 2)
}

// patience returns how many steps the fault waits for its moment.
func (t tactic) patience(c *chaos, awaited trigger) int {
	random := t.own("patience")
	switch {
	case awaited == testsAim && c.unaimed == 0:
		return spread(random, 256, 16383) * c.crowd()
	case awaited == testsAim: // it holds up the other faults, which may be what brings the state about
		return spread(random, 32, 511) * c.crowd()
	case t.opensStorm() && c.moments.settled() && !random.oneIn(4):
		return 0 // a cluster that has settled has no moments until it is stirred
	}
	return spread(random, 128, 2047) * c.crowd()
}

// lag returns how many steps come between the moment of a node with so many peers and the fault.
// They are the node's own, or else anyone's, which also finds the times when it waits for answers.
func (t tactic) lag(awaited trigger, peers int) (steps int, own bool) {
	manner, random := weighted(t.trait("promptness"), 6, 2), t.own("lag")
	if awaited.rare() {
		manner = weighted(random, 3, 3, 5, 1)
	}
	if !awaited.rare() {
		peers = 1
	}
	roundTrips := 6 * max(peers, 1) // enough for a few with each
	switch manner {
	case 0:
		return 0, true
	case 1:
		return 1 + random.below(roundTrips*2/3), !awaited.rare()
	case 2:
		return 1 + random.below(roundTrips), true
	}
	return spread(random, roundTrips, 8*roundTrips), true
}

// span returns how long the fault lasts at most, and which of the faults after it ends it
// sooner, if any. Those that last until the next fit any timeouts that a protocol may have.
func (t tactic) span(kind Faults, awaited trigger, wide bool) (lasts time.Duration, reliefIn int) {
	weights := []int{2, 1, 5, 3}
	switch {
	case wide && kind == Crashes: // little may happen until they are back
		weights = []int{0, 0, 7, 1}
	case t.hunts():
		weights = []int{12, 1, 2, 0}
	case awaited.rare():
		weights = []int{4, 2, 4, 2}
	}
	random, manner := t.own("lasts"), weighted(t.trait("span"), weights...)
	if manner < 2 {
		reliefIn = manner + 1
	}
	if manner == 2 || kind == Delays {
		return spread(random, time.Millisecond, time.Second), reliefIn
	}
	return spread(random, time.Second, maxOutage), reliefIn
}

// kind picks one of the allowed kinds. Those that move a protocol's roles have
// weights of their own, and all others share one, however many there are.
func (t tactic) kind(allowed Faults, awaited trigger, attempt int) Faults {
	groups := []Faults{Partitions, Crashes, Pauses, Delays, Breaks, AllFaults &^ (NetworkFaults | Crashes | Pauses)}
	weights := []int{4, 4, 2, 2, 2, 3}
	switch {
	case awaited == diskWrite || awaited == diskSync:
		weights = []int{2, 8, 1, 1, 1, 5}
	case t.hunts():
		weights = []int{40, 22, 1, 1, 1, 1}
	case awaited.rare():
		weights = []int{8, 7, 2, 2, 1, 3}
	}
	for i, group := range groups {
		if group&allowed == 0 {
			weights[i] = 0
		}
	}
	random := t.trait("kind")
	if attempt > 0 {
		random = newRNG(t.own("kind").Uint64(), "attempt", uint64(attempt))
	}
	var kinds []Faults
	for group := groups[weighted(random, weights...)] & allowed; group != 0; group &= group - 1 {
		kinds = append(kinds, group&-group)
	}
	return kinds[random.below(len(kinds))]
}

// favourite picks one of some things, and picks it again whichever of the others are missing.
func favourite[T any](random *rng, things []T, id func(T) uint64) (picked T) {
	salt, best := random.Uint64(), uint64(0)
	for _, thing := range things {
		if rank := mix(salt, id(thing)); rank >= best {
			picked, best = thing, rank
		}
	}
	return picked
}

func anyNode(random *rng, nodes []*Node) *Node {
	return favourite(random, nodes, func(n *Node) uint64 { return n.id })
}

// heeds reports whether a moment is one that the fault waits for.
func (t tactic) heeds(awaited trigger, m moment, seen *moments) bool {
	switch {
	case awaited.rare() && m.node.underFault():
		return false
	case awaited == trafficChange:
		return m.trigger == busiestNode || m.trigger == trafficChange && !t.ofStorm("links").oneIn(3)
	case awaited == firstMessage && m.unnamed:
		return true
	case m.trigger != awaited:
		return false
	case awaited != firstMessage:
		return true
	}
	random, methods := t.ofStorm("method"), seen.serverMethods()
	if len(methods) == 0 || !t.hunts() && random.oneIn(6) {
		methods = seen.methods
	}
	commonest := commonestOf(methods)
	switch {
	case t.hunts() && t.holdsAnswers() && len(seen.serverMethods()) > 1:
		return m.method != commonest && slices.Contains(methods, m.method)
	case t.hunts() && !random.oneIn(4):
		return m.method == commonest
	case random.oneIn(3):
		return slices.Contains(methods, m.method)
	}
	return m.method == favourite(random, methods, func(m *method) uint64 { return hashOf(m.name) })
}
