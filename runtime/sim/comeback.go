package sim

import (
	"fmt"
	"slices"
	"time"
)

// A comeback is what some storms stage: the busiest node loses its role and gets it back, and only
// then hears the answers to calls that it made the first time. Faults drawn one by one would hardly
// ever do that. Each stage is a fault of its own, which the shrinker can leave out.
type comeback struct {
	node  *Node
	role  *method // what the node calls in its role, or nil if methods tell nothing
	peers []*Node // whose answers are held
	// The stages that later ones wait for.
	sideline, floor *outage
}

type stage uint8

const (
	noStage stage = iota
	// holdAnswers holds up what some peers answer to the node, while all its other traffic goes on.
	holdAnswers
	// sideline cuts off the node until another has taken up its role.
	sideline
	// giveFloor holds up the calls of others until the node has its role again.
	giveFloor
	// mute holds up the node's calls as it comes back, so that it goes by the stale answers.
	mute
)

const (
	comebackFaults = Delays | Partitions
	// maxHold is less than the silence after which a connection is given up.
	maxHold = 6 * time.Second
	// stagePatience is how many steps a stage waits for steady traffic.
	stagePatience = 1024
)

// servers returns the nodes that a comeback may involve, whether they are up or not.
func (c *chaos) servers() []*Node {
	return slices.DeleteFunc(c.candidates(), func(n *Node) bool { return n.client })
}

// comesBack reports whether the storm is a hunt that stages comebacks.
func (t tactic) comesBack() bool { return t.servers >= 3 && t.ofStorm("hunts").below(5) == 2 }

// answersEarly reports whether the answers come while the node is still cut off, to tell it that all is well.
func (t tactic) answersEarly() bool { return t.ofStorm("early").oneIn(3) }

// stage also reports whether the fault opens a comeback.
func (t tactic) stage() (_ stage, opens bool) {
	if !t.comesBack() {
		return noStage, false
	}
	order := [...]stage{holdAnswers, sideline, giveFloor, mute}
	// Where a minority has room for a peer, its answers can be about all that the node did on the sideline.
	if t.servers >= 5 && !t.answersEarly() && !t.ofStorm("order").oneIn(4) {
		order[0], order[1] = sideline, holdAnswers
	}
	at := (t.number - 1) % len(order)
	return order[at], at == 0
}

// awaitStage is afterStep for a stage.
func (a *ambush) awaitStage() {
	c, k := a.chaos, a.chaos.comeback
	a.patience--
	switch patient := a.patience >= 0 && !c.moments.serversWorkAlone(); {
	case a.opens && patient && !c.moments.steady(6):
	case a.opens || k == nil:
		a.strike()
	case a.stage == sideline && patient && !c.moments.steady(2): // there must be answers to hold
	case a.stage == holdAnswers && slices.Contains(c.outages, k.sideline) && k.sideline.until != nil:
	case a.stage == giveFloor && slices.Contains(c.outages, k.sideline):
	case a.stage == mute && slices.Contains(c.outages, k.floor):
	case a.stage == giveFloor && k.sideline != nil:
		// The successor needs a while to make its mark. The time that it took to come gives the scale.
		took := min(k.sideline.injection.lasts, maxHold/4)
		a.strikeAfter(spread(a.tactic.own("settles"), took/8, took))
	default:
		a.strike()
	}
}

// newComeback picks the node and the peers. It returns nil if there is no such node.
func (a *ambush) newComeback() *comeback {
	seen, servers := &a.chaos.moments, a.chaos.servers()
	if !seen.serversTalk || !slices.Contains(servers, seen.busiest) {
		return nil
	}
	k := &comeback{node: seen.busiest, peers: except(servers, seen.busiest)}
	if !a.tactic.answersEarly() {
		k.peers = []*Node{anyNode(a.tactic.ofStorm("peer"), k.peers)}
	}
	if methods := seen.serverMethods(); len(methods) > 1 {
		k.role = commonestOf(methods)
	}
	return k
}

// strikeStage reports false if there is no node for a comeback.
func (a *ambush) strikeStage() bool {
	c := a.chaos
	if a.opens || c.comeback == nil {
		c.comeback = a.newComeback()
	}
	k := c.comeback
	if k == nil {
		return false
	}
	n, servers, now := k.node, c.servers(), c.world.clock.now()
	others, minority := except(servers, n), (len(servers)-1)/2
	replaced := func() bool {
		return slices.ContainsFunc(others, func(other *Node) bool { return c.moments.hasRole(other, k.role, now) })
	}
	back := func() bool { return k.floor != nil && c.moments.hasRole(n, k.role, k.floor.injection.at) }
	inject := func(held *cut, lasts time.Duration, until func() bool) *outage {
		o := a.inject(cutFault(held), blow{node: n}, false, lasts)
		o.until, o.disables = until, a.stage == sideline || a.stage == mute
		return o
	}
	random, early := a.tactic.own("stage"), a.tactic.answersEarly()
	switch {
	case a.stage == holdAnswers && early:
		inject(holdOnAnswers(n, k.peers), maxHold, replaced).lingers = spread(random, 64*time.Millisecond, 511*time.Millisecond)
	case a.stage == holdAnswers:
		inject(holdOnAnswers(n, k.peers), maxHold, back)
	case a.stage == sideline && early:
		k.sideline = inject(holdOnCallsBetween(n, others), maxHold, replaced)
		k.sideline.lingers = time.Second
	case a.stage == sideline && len(k.peers) < minority:
		// The peers go on taking what nobody else gets, and a last round of their answers is held.
		k.sideline = inject(fromServers(append([]*Node{n}, k.peers...)...), maxHold, replaced)
		k.sideline.lingers = 3 * c.moments.byNode[n].rhythm.usual / 2
	case a.stage == sideline:
		k.sideline = inject(fromServers(n), maxHold, replaced)
	case a.stage == giveFloor:
		k.floor = inject(floorFor(n, servers, random.oneIn(4)), maxHold/2, back)
	default:
		deaf := others
		for range minority - 1 {
			deaf = except(deaf, anyNode(random, except(deaf, k.peers...)))
		}
		inject(holdOnCalls(n, deaf), maxHold/2, replaced)
	}
	return true
}

func except(nodes []*Node, unwanted ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return slices.Contains(unwanted, n) })
}

func holdOnAnswers(n *Node, peers []*Node) *cut {
	return &cut{
		at: n, only: answers, name: fmt.Sprintf("hold on the answers of %s to %s", namesOf(peers), n),
		blocks: func(from, to *Node) bool { return to == n && slices.Contains(peers, from) },
	}
}

func holdOnCalls(n *Node, peers []*Node) *cut {
	return &cut{
		at: n, only: calls, name: fmt.Sprintf("hold on the calls of %s to %s", n, namesOf(peers)),
		blocks: func(from, to *Node) bool { return from == n && slices.Contains(peers, to) },
	}
}

func holdOnCallsBetween(n *Node, peers []*Node) *cut {
	outward := holdOnCalls(n, peers).blocks
	return &cut{
		at: n, only: calls, name: fmt.Sprintf("hold on the calls between %s and %s", n, namesOf(peers)),
		blocks: func(from, to *Node) bool { return outward(from, to) || outward(to, from) },
	}
}

// floorFor makes n the first to miss the others, while no client moves them on.
// If they are loyal to a node that they still hear from, it takes a hold on all.
func floorFor(n *Node, servers []*Node, all bool) *cut {
	name := fmt.Sprintf("hold on the calls to %s and those of the clients", n)
	if all {
		name = fmt.Sprintf("hold on all calls but those of %s", n)
	}
	return &cut{at: n, only: calls, name: name, blocks: func(from, to *Node) bool {
		return from != n && from != to && slices.Contains(servers, to) && (all || to == n || from.client)
	}}
}
