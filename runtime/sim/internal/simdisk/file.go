package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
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

func (f *file) write(b []byte, at *int64) (int, error) {
	f.mount.Await(false)
	err := f.do("write", os.O_RDONLY, func() error {
		if len(b) == 0 {
			return nil
		}
		if f.flag&os.O_APPEND != 0 {
			*at = int64(len(f.inode.visible))
		}
		if err := checkExtent(*at, len(b)); err != nil {
			return err
		}
		f.inode.change(change{int(*at), slices.Clone(b)})
		f.mount.Note("write %d bytes to %s at %d", len(b), f.name, *at)
		*at += int64(len(b))
		return nil
	})
	if err != nil {
		return 0, err
	}
	if f.flag&os.O_SYNC != 0 {
		err = f.Sync()
	}
	return len(b), err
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
		err := checkExtent(size, 0)
		if err == nil {
			f.truncate(int(size))
		}
		return err
	})
}

func (f *file) truncate(size int) {
	f.inode.change(change{at: size})
	f.mount.Note("truncate %s to %d bytes", f.name, size)
}

func (f *file) Sync() error {
	d := f.mount
	d.Await(true)
	return f.do("sync", anyMode, func() error {
		if d.failSync {
			// As on Linux, where the pages count as clean from now on.
			d.failSync = false
			f.inode.persist(nil)
			d.Note("sync %s fails", f.name)
			return errIO
		}
		f.inode.persist(f.inode.unsynced)
		d.Note("sync %s", f.name)
		return nil
	})
}

func (f *file) Close() error {
	return f.do("close", anyMode, func() error {
		f.closed = true
		return nil
	})
}
