package sim

import (
	"slices"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// The exported methods here are the scripted faults. The others, which random
// faults share, are called with the world locked.

// scripted applies a change to the world on behalf of the test.
func (w *World) scripted(change func()) {
	w.locked(change)()
	w.afterScripted()
}

// afterScripted lets a new node boot, and stops a caller whose own node has
// crashed or paused.
func (w *World) afterScripted() {
	w.explorer.touchAll()
	if t := w.callingThread(); t != nil && t.class != plumbing && (t.class == urgent || !t.proc.answers()) {
		t.giveWay()
	}
}

// answers reports whether the process is in a state to answer a packet.
func (p *process) answers() bool { return !p.world.agenda.paused(p) && !p.dead.Load() }

// Crash cuts the node's power. None of its fibers or handlers runs any further,
// not even their deferred calls, and writes that were not synced may be lost or
// torn. Its peers are not told. Called on the node itself, Crash does not return.
func (n *Node) Crash() { n.world.scripted(n.crash) }

func (n *Node) crash() {
	w, p := n.world, n.proc.Load()
	if p.dead.Load() && !n.killed {
		return
	}
	n.killed = false
	n.record(trace.Down, "crash")
	p.die()
	choose := func(options int) int { return w.choose(n.random, options) }
	n.disk.Crash(choose)
	w.network.crash(p, choose)
}

// Kill ends the node's process, as kill -9 or os.Exit would. It stops as in a
// [Node.Crash], but the machine stays up: its connections are closed, dials are
// refused, and all that it has written can be read after [Node.Restart]. A later
// crash may still lose what has not been synced.
func (n *Node) Kill() { n.world.scripted(n.kill) }

func (n *Node) kill() {
	p := n.proc.Load()
	if p.dead.Load() {
		return
	}
	n.killed = true
	n.record(trace.Down, "kill")
	p.die()
	n.disk.Unmount()
	n.world.network.kill(p)
}

// die stops p for good, if it still runs.
func (p *process) die() {
	if p.dead.Swap(true) {
		return
	}
	w := p.world
	p.node.paused = false
	w.agenda.dropDiskWaits(p)
	w.cluster.addJobs(p, -p.jobs)
	for range w.cluster.releases[p] {
		p.releaseSoon()
	}
}

// Restart boots the node again, and crashes it first if it is up.
func (n *Node) Restart() {
	n.world.scripted(func() {
		if !n.killed {
			n.crash()
		}
		n.restart(urgent)
	})
}

func (n *Node) restart(c class) {
	n.killed = false
	n.record(trace.Up, "restart")
	n.start(c)
	n.world.network.review()
}

// Pause freezes the node, as a long garbage collection or SIGSTOP would. Its
// clock runs on, and after seven to ten seconds its peers give up their connections.
func (n *Node) Pause() { n.setPaused(true) }

// Resume undoes [Node.Pause].
func (n *Node) Resume() { n.setPaused(false) }

func (n *Node) setPaused(paused bool) {
	n.world.scripted(func() {
		if p := n.proc.Load(); n.paused != paused && !p.dead.Load() {
			n.paused = paused
			p.setPaused(paused)
		}
	})
}

func (p *process) setPaused(paused bool) {
	if p.dead.Load() {
		return
	}
	kind, what, change := trace.Up, "resume", -1
	if paused {
		kind, what, change = trace.Down, "pause", 1
	}
	p.node.record(kind, "%s", what)
	p.world.agenda.addPauses(p, change)
	p.world.network.review()
}

// Partition drops all packets between the given nodes and the rest, until
// [World.Heal]. A connection survives a short partition and loses nothing. After
// seven to ten seconds, or as [rpc.Timings] say, it fails on both sides.
func (w *World) Partition(nodes ...*Node) {
	if len(nodes) == 0 {
		w.misuse("Partition needs at least one node")
	}
	w.mustOwn("Partition", nodes...)
	w.scripted(func() { w.network.addCut(partition(slices.Clone(nodes)), true) })
}

// Cut is [World.Partition] for the packets from one node to another. Those that
// go the other way still arrive.
func (w *World) Cut(from, to *Node) {
	w.mustOwn("Cut", from, to)
	w.scripted(func() { w.network.addCut(oneWay(from, to), true) })
}

// Heal undoes every [World.Partition] and [World.Cut].
func (w *World) Heal() { w.scripted(w.network.heal) }

// Break ends the connections between two nodes, and loses what is in flight on
// them. The next call dials again.
func (w *World) Break(a, b *Node) {
	w.mustOwn("Break", a, b)
	w.scripted(func() { w.network.breakBetween(a, b) })
}
