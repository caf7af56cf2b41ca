package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// held keeps the garbage collector from closing the file of a lock that its taker has dropped.
var held sync.Map

type lock struct{ file *os.File }

func (d dir) LockFile(name string) (io.Closer, error) {
	f, err := d.open(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := tryLock(f); err != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: f.Name(), Err: err}, f.Close())
	}
	held.Store(f, nil)
	return lock{f}, nil
}

// Close unlocks first, because a child process that is being started has a copy of the file.
func (l lock) Close() error {
	if _, ok := held.LoadAndDelete(l.file); !ok {
		return &fs.PathError{Op: "close", Path: l.file.Name(), Err: fs.ErrClosed}
	}
	return errors.Join(unlock(l.file), l.file.Close())
}
