package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/filename"
	"github.com/rpcgen/rpcgen/runtime/disk"
)

// maxNameLength is that of one part of a name on the usual file systems.
const maxNameLength = 255

var errCrashed = errors.New("the node has crashed")

type mount struct {
	*Disk
	generation int
}

// do runs one operation under the lock, and wraps its error as package os would.
func (m mount) do(op, name string, f func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := errCrashed
	if m.generation == m.Disk.generation {
		err = f()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// lookUp returns nil and no error for a name that is free, in a folder that exists.
func (m mount) lookUp(name string) (*inode, error) {
	if n := m.inodes[name]; n != nil {
		return n, nil
	}
	switch parent, err := m.find(path.Dir(name)); {
	case err != nil:
		return nil, err
	case !parent.folder:
		return nil, syscall.ENOTDIR
	case len(path.Base(name)) > maxNameLength:
		return nil, syscall.ENAMETOOLONG
	}
	return nil, nil
}

// find is lookUp for a name that must exist.
func (m mount) find(name string) (*inode, error) {
	n, err := m.lookUp(name)
	if n == nil && err == nil {
		err = fs.ErrNotExist
	}
	return n, err
}

// below returns the names of all that is in a folder, at any depth, sorted.
func (m mount) below(folder string) (names []string) {
	for _, name := range m.names() {
		if name != filename.Top && (folder == filename.Top || strings.HasPrefix(name, folder+"/")) {
			names = append(names, name)
		}
	}
	return names
}

func (m mount) create(name string, folder bool) (*inode, error) {
	if m.room() == 0 {
		m.Note("no room to create %s", name)
		return nil, syscall.ENOSPC
	}
	m.inodes[name] = newInode(folder)
	m.Note("create %s", name)
	return m.inodes[name], nil
}

func (m mount) OpenFile(name string, flag int) (disk.File, error) {
	f, err := m.open(name, flag)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (m mount) open(name string, flag int) (*file, error) {
	if err := filename.Check("open", name); err != nil {
		return nil, err
	}
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		m.Await(flag&os.O_CREATE != 0)
	}
	f := &file{mount: m, name: name, flag: flag}
	return f, m.do("open", name, func() (err error) {
		switch f.inode, err = m.lookUp(name); {
		case err != nil:
			return err
		case f.inode == nil && flag&os.O_CREATE == 0:
			return fs.ErrNotExist
		case f.inode == nil:
			f.inode, err = m.create(name, false)
			return err
		case flag&os.O_CREATE != 0 && flag&os.O_EXCL != 0:
			return fs.ErrExist
		case f.inode.folder:
			return syscall.EISDIR
		case flag&os.O_TRUNC != 0:
			f.truncate(0)
		}
		f.failedSyncs = f.inode.failedSyncs
		return nil
	})
}

func (m mount) LockFile(name string) (io.Closer, error) {
	f, err := m.open(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	err = m.do("lock", name, func() error {
		if f.inode.locked {
			return disk.ErrLocked
		}
		f.inode.locked, f.hasLock = true, true
		m.Note("lock %s", name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (m mount) Rename(from, to string) error {
	if err := filename.Check("rename", from, to); err != nil {
		return err
	}
	m.Await(true)
	return m.do("rename", from, func() error {
		moved, fromErr := m.lookUp(from)
		replaced, toErr := m.lookUp(to)
		switch {
		case fromErr != nil:
			return fromErr
		case toErr != nil:
			return toErr
		case moved == nil:
			return fs.ErrNotExist
		case replaced != nil && replaced.folder:
			return fs.ErrExist
		case strings.HasPrefix(to, from+"/"):
			return syscall.EINVAL
		case replaced != nil && moved.folder:
			return syscall.ENOTDIR
		}
		names := []string{from}
		if moved.folder {
			names = append(names, m.below(from)...)
		}
		for _, name := range names {
			n := m.inodes[name]
			delete(m.inodes, name)
			m.inodes[to+name[len(from):]] = n
		}
		m.Note("rename %s to %s", from, to)
		return nil
	})
}

func (m mount) Remove(name string) error {
	if err := filename.Check("remove", name); err != nil {
		return err
	}
	m.Await(true)
	return m.do("remove", name, func() error {
		if n, err := m.find(name); err != nil {
			return err
		} else if n.folder && len(m.below(name)) > 0 {
			return syscall.ENOTEMPTY
		}
		delete(m.inodes, name)
		m.Note("remove %s", name)
		return nil
	})
}

// MkdirAll takes a step for each level, so a crash may leave only the upper ones.
func (m mount) MkdirAll(name string) error {
	if err := filename.CheckOrTop("mkdir", name); err != nil {
		return err
	}
	if parent := path.Dir(name); parent != filename.Top {
		if err := m.MkdirAll(parent); err != nil {
			return err
		}
	}
	m.Await(true)
	return m.do("mkdir", name, func() error {
		n, err := m.lookUp(name)
		if n == nil && err == nil {
			_, err = m.create(name, true)
		} else if n != nil && !n.folder {
			err = syscall.ENOTDIR
		}
		return err
	})
}

func (m mount) Stat(name string) (info fs.FileInfo, err error) {
	if err := filename.CheckOrTop("stat", name); err != nil {
		return nil, err
	}
	err = m.do("stat", name, func() error {
		n, err := m.find(name)
		if err == nil {
			info = n.describe(name)
		}
		return err
	})
	return info, err
}

func (m mount) ReadDir(folder string) (entries []fs.DirEntry, err error) {
	if err := filename.CheckOrTop("open", folder); err != nil {
		return nil, err
	}
	err = m.do("open", folder, func() error {
		if n, err := m.find(folder); err != nil {
			return err
		} else if !n.folder {
			return syscall.ENOTDIR
		}
		for _, name := range m.below(folder) {
			if path.Dir(name) == folder {
				entries = append(entries, fs.FileInfoToDirEntry(m.inodes[name].describe(name)))
			}
		}
		return nil
	})
	return entries, err
}

func (m mount) List() (names []string, err error) {
	entries, err := m.ReadDir(filename.Top)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
