package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// maxFileSize keeps a wild offset from taking all the test's memory.
const maxFileSize = 1 << 30

var (
	errAccess   = errors.New("the file is not open for that")
	errTooLarge = errors.New("a simulated file holds at most 1 GiB")
)

type file struct {
	mount  mount
	inode  *inode
	name   string
	flag   int
	offset int64
	closed bool

	hasLock     bool
	failedSyncs int // those of the inode's that it has reported, or that came before it
}

// do refuses an operation on a closed file, or on one whose access mode is wrongMode.
func (f *file) do(op string, wrongMode int, run func() error) error {
	return f.mount.do(op, f.name, func() error {
		switch {
		case f.closed:
			return fs.ErrClosed
		case f.flag&(os.O_RDONLY|os.O_WRONLY|os.O_RDWR) == wrongMode:
			return errAccess
		}
		return run()
	})
}

const anyMode = -1

func (f *file) Read(b []byte) (int, error) {
	n, err := f.read(b, &f.offset)
	if n == 0 && len(b) > 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (f *file) ReadAt(b []byte, at int64) (int, error) {
	n, err := f.read(b, &at)
	if n < len(b) && err == nil {
		err = io.EOF
	}
	return n, err
}

func (f *file) read(b []byte, at *int64) (n int, err error) {
	err = f.do("read", os.O_WRONLY, func() error {
		if *at < 0 {
			return fs.ErrInvalid
		}
		n = copy(b, f.inode.visible[min(*at, int64(len(f.inode.visible))):])
		*at += int64(n)
		return nil
	})
	return n, err
}

func (f *file) Write(b []byte) (int, error) { return f.write(b, &f.offset) }

func (f *file) WriteAt(b []byte, at int64) (int, error) {
	if f.flag&os.O_APPEND != 0 {
		return 0, &fs.PathError{Op: "writeat", Path: f.name, Err: errAccess}
	}
	return f.write(b, &at)
}

func (f *file) write(b []byte, at *int64) (n int, err error) {
	f.mount.Await(false)
	err = f.do("write", os.O_RDONLY, func() (err error) {
		if len(b) == 0 {
			return nil
		}
		if f.flag&os.O_APPEND != 0 {
			*at = int64(len(f.inode.visible))
		}
		if err := checkExtent(*at, len(b)); err != nil {
			return err
		}
		if n, err = f.mount.admit(len(b), int(*at)+len(b)-len(f.inode.visible)); err != nil {
			f.mount.Note("write to %s at %d fails after %d of %d bytes: %v", f.name, *at, n, len(b), err)
		} else {
			f.mount.Note("write %d bytes to %s at %d", n, f.name, *at)
		}
		if n > 0 {
			f.inode.change(change{int(*at), slices.Clone(b[:n])})
			*at += int64(n)
		}
		return err
	})
	if err == nil && f.flag&os.O_SYNC != 0 {
		err = f.Sync()
	}
	return n, err
}

func checkExtent(at int64, size int) error {
	switch {
	case at < 0:
		return fs.ErrInvalid
	case at > maxFileSize-int64(size):
		return errTooLarge
	}
	return nil
}

func (f *file) Seek(offset int64, whence int) (int64, error) {
	err := f.do("seek", anyMode, func() error {
		switch whence {
		case io.SeekStart:
		case io.SeekCurrent:
			offset += f.offset
		case io.SeekEnd:
			offset += int64(len(f.inode.visible))
		default:
			return fs.ErrInvalid
		}
		if offset < 0 {
			return fs.ErrInvalid
		}
		f.offset = offset
		return nil
	})
	if err != nil {
		return 0, err
	}
	return offset, nil
}

func (f *file) Truncate(size int64) error {
	f.mount.Await(false)
	return f.do("truncate", os.O_RDONLY, func() error {
		if err := checkExtent(size, 0); err != nil {
			return err
		}
		if int(size)-len(f.inode.visible) > f.mount.room() {
			f.mount.Note("no room to extend %s to %d bytes", f.name, size)
			return syscall.ENOSPC
		}
		f.truncate(int(size))
		return nil
	})
}

func (f *file) truncate(size int) {
	f.inode.change(change{at: size})
	f.mount.Note("truncate %s to %d bytes", f.name, size)
}

// Sync does not cover the writes that are made while it waits, and a Close meanwhile does not stop it.
func (f *file) Sync() error {
	d, n := f.mount, f.inode
	var covered int
	if err := f.do("sync", anyMode, func() error { covered = n.changes(); return nil }); err != nil {
		return err
	}
	d.Await(true)
	return d.do("sync", f.name, func() error {
		// As on Linux, the pages count as clean after a failure, and each open file hears of it once.
		if changes := n.settle(covered); d.faults.sync {
			d.faults.sync = false
			n.failedSyncs++
		} else {
			n.persist(changes)
		}
		if f.failedSyncs != n.failedSyncs {
			f.failedSyncs = n.failedSyncs
			d.Note("sync %s fails", f.name)
			return syscall.EIO
		}
		d.Note("sync %s", f.name)
		return nil
	})
}

func (f *file) Stat() (info fs.FileInfo, err error) {
	err = f.do("stat", anyMode, func() error {
		info = f.inode.describe(f.name)
		return nil
	})
	return info, err
}

func (f *file) Close() error {
	return f.do("close", anyMode, func() error {
		if f.closed = true; f.hasLock {
			f.inode.locked = false
			f.mount.Note("unlock %s", f.name)
		}
		return nil
	})
}
