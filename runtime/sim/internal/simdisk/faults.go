package simdisk

import (
	"math"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// faults holds what is wrong with a disk. The disk's lock guards all but the atomics.
type faults struct {
	sync       bool   // the next one fails
	writes     []*int // each fails one write
	capacities []*int // the least of them counts
	stalls     atomic.Int64
	delay      atomic.Int64
}

// FailSync makes the next sync of a file fail.
func (d *Disk) FailSync() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults.sync = true
}

// FailWrite makes one write fail, unless undo comes first.
func (d *Disk) FailWrite() (undo func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.add(&d.faults.writes, 0)
}

// Limit leaves room for only so many more bytes, until undo.
func (d *Disk) Limit(room int) (undo func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	used := d.used()
	return d.add(&d.faults.capacities, used+min(room, math.MaxInt-used))
}

func (d *Disk) add(list *[]*int, value int) (undo func()) {
	*list = append(*list, &value)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		*list = slices.DeleteFunc(*list, func(other *int) bool { return other == &value })
	}
}

// AddStalls counts the reasons, which may overlap, why no durable change can finish.
func (d *Disk) AddStalls(n int) { d.faults.stalls.Add(int64(n)) }

// Stalled reports whether Await must hold durable changes up. It takes no lock.
func (d *Disk) Stalled() bool { return d.faults.stalls.Load() > 0 }

// SetDelay sets Delay.
func (d *Disk) SetDelay(delay time.Duration) { d.faults.delay.Store(int64(delay)) }

// Delay is how much longer than usual Await must take over a durable change.
func (d *Disk) Delay() time.Duration { return time.Duration(d.faults.delay.Load()) }

func (d *Disk) used() (bytes int) {
	for _, n := range d.inodes {
		bytes += len(n.visible)
	}
	return bytes
}

// room returns by how much the files may still grow.
func (d *Disk) room() int {
	room := math.MaxInt
	for _, capacity := range d.faults.capacities {
		room = min(room, max(*capacity-d.used(), 0))
	}
	return room
}

// admit returns how much of a write gets through, and why the rest does not.
// Growth is how much longer the whole write would make its file.
func (d *Disk) admit(size, growth int) (int, error) {
	if lack := max(growth, 0) - d.room(); lack > 0 {
		return max(size-lack, 0), syscall.ENOSPC
	}
	if len(d.faults.writes) > 0 {
		d.faults.writes = d.faults.writes[1:]
		return d.Shorten(size), syscall.EIO
	}
	return size, nil
}
