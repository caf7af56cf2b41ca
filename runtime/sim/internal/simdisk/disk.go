// Package simdisk is a disk in memory that knows what a crash may do to it.
package simdisk

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/filename"
	"github.com/rpcgen/rpcgen/runtime/disk"
)

var (
	errCrashed = errors.New("the node has crashed")
	errIO      = errors.New("input/output error")
)

// A Disk outlives the processes that mount it.
type Disk struct {
	// Await is called, with no lock held, before each change takes effect. A
	// durable change is one that has to reach the medium.
	Await func(durable bool)
	// Note describes an operation for the trace.
	Note func(format string, args ...any)

	mu       sync.Mutex
	files    map[string]*inode
	crashes  int
	failSync bool
}

// Mount returns the disk as a process sees it, until the next Crash.
func (d *Disk) Mount() disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files == nil {
		d.files = map[string]*inode{}
	}
	return mount{d, d.crashes}
}

// InUse reports whether the disk has ever been mounted.
func (d *Disk) InUse() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files != nil
}

// FailSync makes the next sync of a file fail.
func (d *Disk) FailSync() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failSync = true
}

// Crash revokes the mounts, and lets choose decide what becomes of unsynced writes.
func (d *Disk) Crash(choose func(n int) int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crashes++
	for _, name := range d.names() {
		if fate := d.files[name].crash(choose); fate != "" {
			d.Note("%s: %s", name, fate)
		}
	}
}

// Hash sums up the disk's state.
func (d *Disk) Hash() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.files) == 0 && !d.failSync {
		return 0
	}
	h := fnv.New64a()
	fmt.Fprint(h, d.failSync)
	for _, name := range d.names() {
		fmt.Fprintf(h, "%q%x", name, *d.files[name])
	}
	return h.Sum64()
}

func (d *Disk) names() []string { return slices.Sorted(maps.Keys(d.files)) }

type mount struct {
	*Disk
	generation int
}

// do runs one operation under the lock, and wraps its error as package os would.
func (m mount) do(op, name string, f func() error) error {
	if err := filename.Check(op, name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	err := errCrashed
	if m.generation == m.crashes {
		err = f()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func (m mount) OpenFile(name string, flag int) (disk.File, error) {
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		m.Await(flag&os.O_CREATE != 0)
	}
	f := &file{mount: m, name: name, flag: flag}
	err := m.do("open", name, func() error {
		switch f.inode = m.files[name]; {
		case f.inode == nil && flag&os.O_CREATE == 0:
			return fs.ErrNotExist
		case f.inode == nil:
			f.inode = new(inode)
			m.files[name] = f.inode
			m.Note("create %s", name)
		case flag&os.O_CREATE != 0 && flag&os.O_EXCL != 0:
			return fs.ErrExist
		case flag&os.O_TRUNC != 0:
			f.truncate(0)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (m mount) Rename(from, to string) error {
	if err := filename.Check("rename", to); err != nil {
		return err
	}
	m.Await(true)
	return m.do("rename", from, func() error {
		moved := m.files[from]
		if moved == nil {
			return fs.ErrNotExist
		}
		delete(m.files, from)
		m.files[to] = moved
		m.Note("rename %s to %s", from, to)
		return nil
	})
}

func (m mount) Remove(name string) error {
	m.Await(true)
	return m.do("remove", name, func() error {
		if m.files[name] == nil {
			return fs.ErrNotExist
		}
		delete(m.files, name)
		m.Note("remove %s", name)
		return nil
	})
}

func (m mount) List() (names []string, err error) {
	err = m.do("list", "disk", func() error {
		names = m.names()
		return nil
	})
	return names, err
}
