package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// An FS is a directory, with its files and folders. A name is a path inside it,
// with slashes on every system and no "." or "..", such as "wal/0001".
//
// Its methods may be called from any goroutine. Errors match [fs.ErrNotExist] and its like.
type FS interface {
	// OpenFile takes the flags of [os.OpenFile], and refuses a folder. Only its owner can read a new file.
	OpenFile(name string, flag int) (File, error)
	// Rename moves a file or a folder in one step. A file replaces the file
	// called to, if there is one. A folder is never replaced.
	Rename(from, to string) error
	// Remove removes a file or an empty folder.
	Remove(name string) error
	// List returns the names of the files at the top, sorted.
	List() ([]string, error)
	// MkdirAll makes a folder and those above it, unless they are there already.
	MkdirAll(name string) error
	// ReadDir returns a folder's files and folders, sorted by name. The top is ".".
	ReadDir(name string) ([]fs.DirEntry, error)
	// Stat describes a file or a folder. The top is ".".
	Stat(name string) (fs.FileInfo, error)
	// LockFile locks a file, which it creates if need be, until the lock is closed
	// or the process ends, however it ends. It does not wait: while this process or
	// another has the lock, it fails with [ErrLocked].
	//
	// The lock keeps out only other callers of LockFile. It belongs to the file and
	// not to its name, so never remove or replace a file that is used as a lock.
	LockFile(name string) (io.Closer, error)
}

// ErrLocked is why [FS.LockFile] fails while the lock is taken.
var ErrLocked = errors.New("the file is locked")

// A File behaves as an [os.File] does.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Stat() (fs.FileInfo, error)
	// Sync makes durable the writes that returned before it was called. If it fails they
	// may never become so, even though reads still see them and a later Sync succeeds.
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
