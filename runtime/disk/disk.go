package disk

import (
	"errors"
	"io"
	"os"
)

// An FS is one directory of files, with no subdirectories. Its methods may be
// called from any goroutine. Errors match [io/fs.ErrNotExist] and its like.
type FS interface {
	// OpenFile takes the flags of [os.OpenFile]. Only its owner can read a new file.
	OpenFile(name string, flag int) (File, error)
	// Rename replaces the file called to, if there is one, in one step.
	Rename(from, to string) error
	Remove(name string) error
	// List returns the names of the files, sorted.
	List() ([]string, error)
}

// A File behaves as an [os.File] does.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Sync makes the writes so far durable. If it fails they may never become
	// so, even though reads still see them and a later Sync succeeds.
	Sync() error
}

// ReadFile returns a file's contents.
func ReadFile(files FS, name string) ([]byte, error) {
	f, err := files.OpenFile(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// WriteFile replaces a file's contents durably. A crash or an error leaves the
// old contents or the new, whole. It writes name+".tmp" first, so calls for one
// name must not overlap.
func WriteFile(files FS, name string, data []byte) error {
	temporary := name + ".tmp"
	f, err := files.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, files.Remove(temporary))
	}
	return files.Rename(temporary, name)
}
