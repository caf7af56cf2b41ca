//go:build unix

package simdisk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

func kindOf(err error) string {
	for _, kind := range []error{nil, io.EOF, fs.ErrNotExist, fs.ErrExist, fs.ErrClosed} {
		if errors.Is(err, kind) {
			return fmt.Sprint(kind)
		}
	}
	return "another error"
}

// exercise returns the results of some random operations.
func exercise(files disk.FS, seed uint64) (results []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	name := func() string { return []string{"a", "a", "b", "b", "c", "../a", ""}[random.IntN(7)] }
	note := func(op string, value any, err error) {
		results = append(results, fmt.Sprint(op, " ", value, " ", kindOf(err)))
	}
	flags := []int{os.O_RDONLY, os.O_WRONLY, os.O_RDWR | os.O_CREATE, os.O_RDWR | os.O_CREATE | os.O_APPEND, os.O_RDWR | os.O_CREATE | os.O_EXCL, os.O_RDWR | os.O_TRUNC}
	for range 10 {
		note("rename", nil, files.Rename(name(), name()))
		if random.IntN(3) == 0 {
			note("remove", nil, files.Remove(name()))
		}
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
