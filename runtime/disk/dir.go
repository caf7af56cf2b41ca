package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rpcgen/rpcgen/internal/dirsync"
	"github.com/rpcgen/rpcgen/internal/filename"
)

// Dir returns the operating system's directory at path, which it creates if need be.
func Dir(path string) (FS, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = dir(path).create()
	}
	if err != nil {
		return nil, err
	}
	return dir(path), nil
}

type dir string

// create is os.MkdirAll, with each new level made durable in its parent.
func (d dir) create() error {
	parent := dir(filepath.Dir(string(d)))
	if _, err := os.Stat(string(d)); !errors.Is(err, fs.ErrNotExist) || parent == d {
		return os.MkdirAll(string(d), 0o700)
	}
	if err := parent.create(); err != nil {
		return err
	}
	return parent.syncAfter(os.MkdirAll(string(d), 0o700))
}

func (d dir) path(name string) string { return filepath.Join(string(d), name) }

// syncAfter makes a change of names durable, unless it failed with err.
func (d dir) syncAfter(err error) error {
	if err != nil {
		return err
	}
	return dirsync.Sync(string(d))
}

func (d dir) OpenFile(name string, flag int) (File, error) {
	if err := filename.Check("open", name); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(d.path(name), flag, 0o600)
	if err != nil {
		return nil, err
	}
	if flag&os.O_CREATE != 0 {
		if err := d.syncAfter(nil); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

func (d dir) Rename(from, to string) error {
	if err := filename.Check("rename", from, to); err != nil {
		return err
	}
	return d.syncAfter(os.Rename(d.path(from), d.path(to)))
}

func (d dir) Remove(name string) error {
	if err := filename.Check("remove", name); err != nil {
		return err
	}
	return d.syncAfter(os.Remove(d.path(name)))
}

func (d dir) List() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
