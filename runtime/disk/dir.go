package disk

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/dirsync"
	"github.com/rpcgen/rpcgen/internal/filename"
)

// Dir returns the operating system's directory at path, which it creates if need be.
func Dir(path string) (FS, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = create(path)
	}
	if err != nil {
		return nil, err
	}
	return dir(path), nil
}

// create is os.MkdirAll, with each new level made durable in its parent.
func create(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, 0o700)
	}
	if err := create(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return dirsync.Sync(parent)
}

type dir string

func (d dir) path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// syncName makes durable that a name has come or gone.
func (d dir) syncName(name string) error { return dirsync.Sync(d.path(path.Dir(name))) }

func (d dir) OpenFile(name string, flag int) (File, error) {
	f, err := d.open(name, flag)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d dir) open(name string, flag int) (*os.File, error) {
	if err := filename.Check("open", name); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(d.path(name), flag, 0o600)
	if err != nil {
		return nil, err
	}
	if info, statErr := f.Stat(); statErr == nil && info.IsDir() {
		err = &fs.PathError{Op: "open", Path: f.Name(), Err: syscall.EISDIR}
	} else if flag&os.O_CREATE != 0 {
		err = d.syncName(name)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (d dir) Rename(from, to string) error {
	if err := filename.Check("rename", from, to); err != nil {
		return err
	}
	if err := os.Rename(d.path(from), d.path(to)); err != nil {
		return err
	}
	if err := d.syncName(to); err != nil || path.Dir(from) == path.Dir(to) {
		return err
	}
	return d.syncName(from)
}

func (d dir) Remove(name string) error {
	if err := filename.Check("remove", name); err != nil {
		return err
	}
	if err := os.Remove(d.path(name)); err != nil {
		return err
	}
	return d.syncName(name)
}

// MkdirAll syncs the folders that were there too, because a process may have been killed before it could.
func (d dir) MkdirAll(name string) error {
	if err := filename.CheckOrTop("mkdir", name); err != nil {
		return err
	}
	if err := os.MkdirAll(d.path(name), 0o700); err != nil {
		return err
	}
	for ; ; name = path.Dir(name) {
		if err := dirsync.Sync(d.path(name)); err != nil || name == filename.Top {
			return err
		}
	}
}

func (d dir) Stat(name string) (fs.FileInfo, error) {
	if err := filename.CheckOrTop("stat", name); err != nil {
		return nil, err
	}
	return os.Stat(d.path(name))
}

func (d dir) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := filename.CheckOrTop("open", name); err != nil {
		return nil, err
	}
	return os.ReadDir(d.path(name))
}

func (d dir) List() (names []string, err error) {
	entries, err := d.ReadDir(filename.Top)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
