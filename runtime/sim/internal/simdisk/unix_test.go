//go:build unix

package simdisk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

func kindOf(err error) string {
	for _, kind := range []error{nil, io.EOF, fs.ErrNotExist, fs.ErrExist, fs.ErrClosed, syscall.ENOTDIR, syscall.EISDIR, disk.ErrLocked} {
		if errors.Is(err, kind) {
			return fmt.Sprint(kind)
		}
	}
	return "another error"
}

func summary(info fs.FileInfo) string {
	switch {
	case info == nil:
		return "nothing"
	case info.IsDir():
		return "a folder"
	}
	return fmt.Sprint(info.Name(), info.Size(), info.Mode())
}

// exercise returns the results of some random operations.
func exercise(files disk.FS, seed uint64) (results []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	name := func() string {
		return []string{"a", "a", "b", "b", "c", "c/a", "c/c", "c/c/a", "c.a", "a/a", "../a", "c/../a", "c/", ".", ""}[random.IntN(15)]
	}
	note := func(op string, value any, err error) {
		results = append(results, fmt.Sprint(op, " ", value, " ", kindOf(err)))
	}
	flags := []int{os.O_RDONLY, os.O_WRONLY, os.O_RDWR | os.O_CREATE, os.O_RDWR | os.O_CREATE | os.O_APPEND, os.O_RDWR | os.O_CREATE | os.O_EXCL, os.O_RDWR | os.O_TRUNC}
	for range 25 {
		note("rename", nil, files.Rename(name(), name()))
		if random.IntN(3) == 0 {
			note("remove", nil, files.Remove(name()))
		}
		if random.IntN(3) == 0 {
			note("mkdir", nil, files.MkdirAll(name()))
		}
		if random.IntN(3) == 0 {
			lock, err := files.LockFile(name())
			if note("lock", nil, err); err == nil {
				defer lock.Close()
			}
		}
		entries, err := files.ReadDir(name())
		note("readdir", len(entries), err)
		for _, entry := range entries {
			note("entry", entry, nil)
		}
		info, err := files.Stat(name())
		note("stat", summary(info), err)
		names, err := files.List()
		note("list", names, err)
		f, err := files.OpenFile(name(), flags[random.IntN(len(flags))])
		if note("open", nil, err); err != nil {
			continue
		}
		for range 20 {
			data, at := fmt.Append(nil, random.IntN(100000)), int64(random.IntN(20)-1)
			var n int
			switch op := random.IntN(6); op {
			case 0:
				n, err = f.Read(data)
			case 1:
				n, err = f.ReadAt(data, at)
			case 2:
				n, err = f.Write(data)
			case 3:
				n, err = f.WriteAt(data, at)
			case 4:
				at, err = f.Seek(at-5, random.IntN(3))
			case 5:
				err = f.Truncate(at)
			}
			note("access", []any{n, at, data}, err)
		}
		info, err = f.Stat()
		note("stat of the file", summary(info), err)
		note("close", nil, f.Close())
		note("close again", nil, f.Close())
	}
	return results
}

func TestItBehavesAsTheOperatingSystemDoes(t *testing.T) {
	for seed := range uint64(30) {
		dir, err := disk.Dir(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		want, got := exercise(dir, seed), exercise(newDisk().Mount(), seed)
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("seed %d, operation %d: got %s, want %s", seed, i, got[i], want[i])
			}
		}
	}
}
