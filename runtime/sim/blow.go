package sim

import (
	"fmt"
	"slices"
)

// A blow gives a random fault its shape, once it has a node to strike.
type blow struct {
	tactic   tactic
	node     *Node
	victims  []*Node // those that may be struck along with it
	narrow   bool
	byChance bool // the node was not picked for its role
}

// draw returns a zero fault if the kind has nothing to strike. A wide one strikes other nodes too.
func (b blow) draw(kind Faults) (_ fault, wide bool) {
	n, shape := b.node, b.tactic.trait("shape")
	switch {
	case kind == Partitions:
		return b.partition(shape)
	case kind&NetworkFaults != 0:
		return b.onLink(kind, shape), false
	case kind == Crashes && shape.oneIn(3):
		// Nodes that share a power supply lose what none of them has synced.
		nodes := b.company(1 + shape.below(2))
		return crashTogether(nodes), len(nodes) > 1
	}
	return nodeFault(kind, n), false
}

// company returns the node, and one in so many of the other victims.
func (b blow) company(oneIn int) []*Node {
	nodes, salt := []*Node{b.node}, b.tactic.own("company").Uint64()
	for _, other := range b.victims {
		if other != b.node && !b.narrow && mix(salt, other.id)%uint64(oneIn) == 0 {
			nodes = append(nodes, other)
		}
	}
	return nodes
}

func (b blow) partition(shape *rng) (_ fault, wide bool) {
	n, all := b.node, b.node.world.cluster.nodes
	side := []*Node{n}
	weights := []int{3, 5, 3, 1, 1, 2}
	if b.tactic.hunts() {
		weights = []int{3, 12, 2, 1, 1, 0}
	}
	switch weighted(shape, weights...) {
	case 1:
		// Clients go on talking to a node that has lost its place, such as a deposed leader.
		isClient := func(other *Node) bool { return other.client }
		if !n.client && slices.ContainsFunc(all, isClient) && slices.ContainsFunc(all, func(other *Node) bool { return other != n && !other.client }) {
			return cutFault(fromServers(n)), false
		}
	case 2:
		side = b.company(3)
		side = side[:max(1, min(len(side), len(all)-1))]
	case 3:
		return cutFault(fromTheRest(n)), false
	case 4:
		return cutFault(&cut{at: n, name: fmt.Sprintf("cut from %s to the rest", n), blocks: func(from, to *Node) bool { return from == n && to != n }}), false
	case 5:
		return b.onLink(Partitions, shape), false
	}
	return cutFault(partition(side)), len(side) > 1
}

func fromTheRest(n *Node) *cut {
	return &cut{at: n, name: fmt.Sprintf("cut from the rest to %s", n), blocks: func(from, to *Node) bool { return to == n && from != n }}
}

func fromServers(side ...*Node) *cut {
	return &cut{
		at: side[0], name: fmt.Sprintf("partition of %s from all but the clients", namesOf(side)),
		blocks: func(from, to *Node) bool {
			return slices.Contains(side, from) != slices.Contains(side, to) && !from.client && !to.client
		},
	}
}

func (b blow) onLink(kind Faults, shape *rng) fault {
	n, network, random := b.node, &b.node.world.network, b.tactic.own("link")
	peer := anyNode(random, network.peersOf(n))
	if peer == nil {
		return fault{}
	}
	if shape.oneIn(2) {
		n, peer = peer, n
	}
	switch {
	case kind == Breaks:
		return breakFault(n, peer)
	case kind == Delays && shape.oneIn(4):
		return throttleFault(network.link(n, peer), spread(random, 1<<10, 1<<20))
	}
	return cutFault(oneWay(n, peer))
}

func crashTogether(nodes []*Node) fault {
	crashes := make([]fault, len(nodes))
	for i, n := range nodes {
		crashes[i] = nodeFault(Crashes, n)
	}
	return fault{name: "crash of " + namesOf(nodes), crash: true, begin: func() func(class) {
		var restarts []func(class)
		for _, crash := range crashes {
			restarts = append(restarts, crash.begin())
		}
		return func(boot class) {
			for _, restart := range restarts {
				restart(boot)
			}
		}
	}}
}
