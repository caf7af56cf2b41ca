package sim

import (
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// Faults is a set of kinds of fault, for [World.Chaos].
type Faults uint

// The kinds of fault. Every random fault ends by itself, within 16 seconds.
const (
	// Delays hold up or throttle the packets from one node to another.
	Delays Faults = 1 << iota
	// Breaks end connections.
	Breaks
	// Partitions split the network, in both directions or in one.
	Partitions
	// Pauses freeze a node.
	Pauses
	// Crashes crash a node and restart it.
	Crashes
	// SyncErrors fail a sync.
	SyncErrors

	// NetworkFaults leave the nodes themselves alone.
	NetworkFaults = Delays | Breaks | Partitions
	// AllFaults has every kind above.
	AllFaults = NetworkFaults | Pauses | Crashes | SyncErrors
)

// victims returns the nodes that a kind of fault may strike now.
func (c *chaos) victims(kind Faults) []*Node {
	nodes := c.targets
	if len(nodes) == 0 {
		nodes = c.world.cluster.nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool {
		return n.proc.Load().dead.Load() || n.client && kind == Crashes || kind == SyncErrors && !n.disk.InUse()
	})
}

func nodeFault(kind Faults, n *Node) fault {
	p := n.proc.Load()
	switch kind {
	case Pauses:
		return fault{name: "pause of " + n.name, begin: func() func(class) {
			p.setPaused(true)
			return func(class) { p.setPaused(false) }
		}}
	case Crashes:
		return fault{name: "crash of " + n.name, crash: true, begin: func() func(class) {
			n.crash()
			return func(boot class) {
				if n.proc.Load() == p {
					n.restart(boot)
				}
			}
		}}
	}
	return fault{name: "sync error on " + n.name, begin: func() func(class) {
		n.failSync()
		return nil
	}}
}

func cutFault(c *cut) fault {
	w := c.at.world
	return fault{name: c.name, begin: func() func(class) {
		w.network.addCut(c, false)
		return func(class) { w.network.removeCut(c) }
	}}
}

func breakFault(a, b *Node) fault {
	return fault{name: fmt.Sprintf("break between %s and %s", a, b), begin: func() func(class) {
		a.world.network.breakBetween(a, b)
		return nil
	}}
}

func throttleFault(l *link, bandwidth int) fault {
	name := fmt.Sprintf("throttle from %s to %s at %d bytes a second", l.from, l.to, bandwidth)
	return fault{name: name, begin: func() func(class) {
		l.from.record(trace.Fault, "%s", name)
		l.throttle = bandwidth
		return func(class) {
			l.from.record(trace.Fault, "the throttle to %s ends", l.to)
			l.unthrottle()
		}
	}}
}
