package sim

import (
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// As in fault.go, the methods that random faults share are called with the world locked.

// FailSync makes the node's next [disk.File] Sync fail with syscall.EIO. The
// writes that it covered can still be read, and are gone after a crash.
func (n *Node) FailSync() { n.world.scripted(n.failSync) }

func (n *Node) failSync() {
	n.record(trace.Fault, "the next sync will fail")
	n.disk.FailSync()
}

// FailWrite makes the node's next write to a file fail with syscall.EIO. The
// first part of it may have been written.
func (n *Node) FailWrite() { n.world.scripted(func() { n.failWrite() }) }

func (n *Node) failWrite() (undo func()) {
	n.record(trace.Fault, "the next write will fail")
	return n.disk.FailWrite()
}

// shortenWrite picks how much of a failing write gets through. Explore tries nothing, and half.
func (n *Node) shortenWrite(size int) int {
	w := n.world
	switch {
	case size == 1 || w.choose(n.random, 2) == 0:
		return 0
	case w.explorer != nil:
		return size / 2
	}
	return 1 + n.random.below(size-1)
}

// LimitDisk leaves the node's files room to grow by so many bytes from now, and a
// negative room lifts the limit. A write that does not fit writes what does, and
// fails with syscall.ENOSPC. With no room left, creating a file or a folder fails
// too. Removing or truncating a file makes room.
func (n *Node) LimitDisk(room int) {
	n.world.scripted(func() {
		if n.liftLimit != nil {
			n.liftLimit()
		}
		if n.liftLimit = nil; room >= 0 {
			n.liftLimit = n.limitDisk(room)
		}
	})
}

func (n *Node) limitDisk(room int) (undo func()) {
	n.record(trace.Fault, "the disk has room for %d more bytes", room)
	lift := n.disk.Limit(room)
	return func() {
		n.record(trace.Fault, "the disk has room again")
		lift()
	}
}

// maxRoom is the most that a random fault leaves on a full disk.
const maxRoom = 4095

func (n *Node) fillDisk() (undo func()) {
	w, room := n.world, 0
	if random := newRNG(w.plan.seed, "room", n.id, uint64(w.clock.now())); w.explorer == nil && random.oneIn(2) {
		room = spread(random, 1, maxRoom)
	}
	return n.limitDisk(room)
}

// DelaySyncs adds d to each sync that the node starts from now on, and to each
// creation, renaming and removal of a file. Zero ends the delay.
func (n *Node) DelaySyncs(d time.Duration) {
	if d < 0 {
		n.world.misuse("DelaySyncs was given %v, which is negative", d)
	}
	n.world.scripted(func() {
		n.record(trace.Fault, "each sync will take %v more", d)
		n.disk.SetDelay(d)
	})
}

// stallSyncs lets no sync finish until undo.
func (n *Node) stallSyncs() (undo func()) {
	n.record(trace.Fault, "syncs stall")
	n.disk.AddStalls(1)
	return func() {
		n.record(trace.Fault, "the stall of syncs ends")
		n.disk.AddStalls(-1)
		n.world.agenda.resumeSyncs(n.proc.Load())
	}
}
