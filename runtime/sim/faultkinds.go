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
	// Delays hold up or throttle the packets from one node to another. Together with
	// Partitions, they also hold up only the calls or only the answers of some nodes.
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
	// Kills kill a node's process and start it again.
	Kills
	// SlowSyncs hold up a node's syncs.
	SlowSyncs
	// FullDisks leave a disk little room, or none.
	FullDisks
	// WriteErrors fail a write, which may have written a part.
	WriteErrors
	// Clocks set a node's wall clock wrong by up to an hour, or make both its clocks
	// up to 5% fast. They need "go tool rpcgen test".
	Clocks
	// whereverPossible marks a set made from AllFaults, which need not have Clocks.
	whereverPossible

	// NetworkFaults leave the nodes themselves alone.
	NetworkFaults = Delays | Breaks | Partitions
	// AllFaults has every kind above. Plain "go test" leaves out Clocks, and logs that.
	AllFaults = NetworkFaults | Pauses | Crashes | Kills | diskFaults | Clocks | whereverPossible

	diskFaults = SyncErrors | SlowSyncs | FullDisks | WriteErrors
)

// simulated returns the kinds that this run can inject.
func (w *World) simulated(kinds Faults) Faults {
	switch {
	case kinds&Clocks == 0 || HasOverlay():
	case kinds&whereverPossible == 0:
		w.outsiders.refuse("sim.Clocks", callerFrames())
		fallthrough
	default:
		kinds &^= Clocks
		w.outsiders.leftOutClocks.Store(true)
	}
	return kinds & AllFaults &^ whereverPossible
}

// candidates returns a new list of the nodes that Chaos was given.
func (c *chaos) candidates() []*Node {
	if len(c.targets) == 0 {
		return slices.Clone(c.world.cluster.nodes)
	}
	return slices.Clone(c.targets)
}

// victims returns the nodes that a kind of fault may strike now.
func (c *chaos) victims(kind Faults) []*Node {
	return slices.DeleteFunc(c.candidates(), func(n *Node) bool { return n.immuneTo(kind) })
}

func (n *Node) immuneTo(kind Faults) bool {
	return n.proc.Load().dead.Load() || n.client && kind&(Crashes|Kills) != 0 || kind&diskFaults != 0 && !n.disk.InUse()
}

func nodeFault(kind Faults, n *Node) fault {
	p := n.proc.Load()
	switch kind {
	case Pauses:
		return fault{name: "pause of " + n.name, begin: func() func(class) {
			p.setPaused(true)
			return func(class) { p.setPaused(false) }
		}}
	case Clocks:
		return clockFault(n)
	case Crashes:
		return deathFault("crash of "+n.name, p, n.crash)
	case Kills:
		return deathFault("kill of "+n.name, p, n.kill)
	case SlowSyncs:
		return diskFault("slow syncs on "+n.name, n.stallSyncs)
	case FullDisks:
		return diskFault("full disk on "+n.name, n.fillDisk)
	case WriteErrors:
		return diskFault("write error on "+n.name, n.failWrite)
	}
	return fault{name: "sync error on " + n.name, begin: func() func(class) {
		n.failSync()
		return nil
	}}
}

// deathFault ends p, and later boots its node, unless the test has done so.
func deathFault(name string, p *process, die func()) fault {
	return fault{name: name, crash: true, begin: func() func(class) {
		die()
		return func(boot class) {
			if p.node.proc.Load() == p {
				p.node.restart(boot)
			}
		}
	}}
}

func diskFault(name string, begin func() (undo func())) fault {
	return fault{name: name, begin: func() func(class) {
		undo := begin()
		return func(class) { undo() }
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
