// Package simdisk is a disk in memory that knows what a crash may do to it.
package simdisk

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/filename"
	"github.com/rpcgen/rpcgen/runtime/disk"
)

// A Disk outlives the processes that mount it.
type Disk struct {
	// Await is called, with no lock held, before each change takes effect. A
	// durable change is one that has to reach the medium.
	Await func(durable bool)
	// Note describes an operation for the trace.
	Note func(format string, args ...any)
	// Shorten says how many bytes of a failing write get through, which is fewer than size.
	Shorten func(size int) int

	mu         sync.Mutex
	inodes     map[string]*inode // the files and folders, by their whole names
	generation int               // of the mounts that work
	faults     faults
}

// Mount returns the disk as a process sees it, until the next Unmount or Crash.
func (d *Disk) Mount() disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inodes == nil {
		d.inodes = map[string]*inode{filename.Top: newInode(true)}
	}
	return mount{d, d.generation}
}

// InUse reports whether the disk has ever been mounted.
func (d *Disk) InUse() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inodes != nil
}

// Unmount revokes the mounts and frees their locks. Unsynced writes stay as they are.
func (d *Disk) Unmount() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.generation++
	for _, n := range d.inodes {
		n.locked = false
	}
}

// Crash is Unmount, and lets choose decide what becomes of unsynced writes.
func (d *Disk) Crash(choose func(n int) int) {
	d.Unmount()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range d.names() {
		if fate := d.inodes[name].crash(choose); fate != "" {
			d.Note("%s: %s", name, fate)
		}
	}
}

// Hash sums up the disk's state, except for the times of changes.
func (d *Disk) Hash() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	h := fnv.New64a()
	fmt.Fprint(h, d.faults.sync, len(d.faults.writes), d.room(), d.Stalled(), d.Delay())
	for _, name := range d.names() {
		if n := d.inodes[name]; name != filename.Top {
			fmt.Fprintf(h, "%q%t%t%x,%x,%x", name, n.folder, n.locked, n.visible, n.durable, n.unsynced)
		}
	}
	return h.Sum64()
}

func (d *Disk) names() []string { return slices.Sorted(maps.Keys(d.inodes)) }
