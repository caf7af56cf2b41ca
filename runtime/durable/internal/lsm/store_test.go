package lsm_test

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/lsm"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/durable/storetest"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(key, value string) record.Change {
	return record.Change{Key: key, If: record.Always, Action: record.Put, Value: []byte(value)}
}

func remove(key string) record.Change {
	return record.Change{Key: key, If: record.Always, Action: record.Delete}
}

// A fixture is a store in a real folder. It counts the bytes that are read and written, and skips the syncs.
type fixture struct {
	disk.FS
	store         *lsm.Store
	path          string
	close         func()
	read, written atomic.Int64
}

type countedFile struct {
	disk.File
	counts *fixture
}

func (f *fixture) OpenFile(name string, flag int) (disk.File, error) {
	file, err := f.FS.OpenFile(name, flag)
	return countedFile{file, f}, err
}

func (countedFile) Sync() error { return nil }

func (f countedFile) ReadAt(b []byte, at int64) (int, error) {
	f.counts.read.Add(int64(len(b)))
	return f.File.ReadAt(b, at)
}

func (f countedFile) Write(b []byte) (int, error) {
	f.counts.written.Add(int64(len(b)))
	return f.File.Write(b)
}

func start(t testing.TB, files disk.FS, logSize, blockSize int) (store *lsm.Store, stop func(), err error) {
	if store, err = lsm.Open(files, lsm.Options{LogSize: logSize, BlockSize: blockSize, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { store.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return store, stop, nil
}

func open(t *testing.T, path string, logSize int) (f *fixture, err error) {
	f = &fixture{FS: must(disk.Dir(path)), path: path}
	f.store, f.close, err = start(t, f, logSize, 256)
	return f, err
}

func (f *fixture) commit(changes ...record.Change) uint64 {
	return must(f.store.Commit(context.Background(), changes)).Version
}

func (f *fixture) contents() (text string, err error) {
	records, err := f.store.List(context.Background(), "", "\xff\xff", 1000)
	for _, r := range records {
		text += fmt.Sprintf("%q=%q@%d ", r.Key, r.Value, r.Version)
	}
	return text, err
}

func (f *fixture) size() (bytes int64) {
	for _, name := range must(f.List()) {
		bytes += must(f.Stat(name)).Size()
	}
	return bytes
}

func TestConformanceWithASmallLog(t *testing.T) {
	storetest.Run(t, func(t *testing.T) record.Store { return must(open(t, t.TempDir(), 1000)).store })
}

func TestWhatIsOverTheLimitsIsRefused(t *testing.T) {
	f, big := must(open(t, t.TempDir(), 1000)), record.Change{Action: record.Put, Value: make([]byte, record.MaxValue)}
	var large []record.Change
	for i := range 8 {
		big.Key = fmt.Sprint(i)
		large = append(large, big)
	}
	for want, changes := range map[string][]record.Change{
		"2049 bytes, and the limit is 2048":       {put("ok", ""), put(strings.Repeat("k", record.MaxKey+1), "")},
		"4194305 bytes, and the limit is 4194304": {put("k", strings.Repeat("v", record.MaxValue+1))},
		"32769 changes":           make([]record.Change, record.MaxChanges+1),
		"limit of 33554432 bytes": large,
		"unknown action 3":        {{Action: 3}},
		`"k" comes twice`:         {put("k", ""), remove("k")},
	} {
		if _, err := f.store.Commit(t.Context(), changes); rpc.CodeOf(err) != rpc.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if got := must(f.contents()); got != "" {
		t.Errorf("the store has %s", got)
	}
}

func TestAFolderHasOneStoreAtATime(t *testing.T) {
	f := must(open(t, t.TempDir(), 1000))
	if _, err := open(t, f.path, 1000); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second store gives %v", err)
	}
	f.close()
	_, commitErr := f.store.Commit(t.Context(), []record.Change{put("k", "")})
	if _, listErr := f.contents(); rpc.CodeOf(commitErr) != rpc.Unavailable || rpc.CodeOf(listErr) != rpc.Unavailable {
		t.Errorf("a closed store gives %v and %v", commitErr, listErr)
	}
	must(open(t, f.path, 1000))
}

func TestVersionsRiseThoughEverythingIsDeleted(t *testing.T) {
	path, last := t.TempDir(), uint64(0)
	for range 3 {
		must(open(t, path, 1000)).close()
		f := must(open(t, path, 1000))
		if version := f.commit(put("k", "v")); version <= last {
			t.Fatalf("version %d follows %d", version, last)
		}
		last = f.commit(remove("k"))
		f.close()
	}
}

func fill(f *fixture, prefix string, count, size int) {
	for i := 0; i < count; i += 50 {
		var changes []record.Change
		for j := range 50 {
			changes = append(changes, put(fmt.Sprintf("%s%06d", prefix, i+j), strings.Repeat("v", size)))
		}
		f.commit(changes...)
	}
}

func TestSpaceAndWorkFollowTheLiveData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const live = 500 * 1000
		f := must(open(t, t.TempDir(), 32<<10))
		for range 10 {
			fill(f, "k", 500, 1000)
		}
		if synctest.Wait(); f.size() > 3*live || f.written.Load() > 5*10*live {
			t.Errorf("%d bytes that were written ten times take %d, after %d of tables", live, f.size(), f.written.Load())
		}
		// Their tombstones would fit in the log.
		for i := range 500 {
			f.commit(remove(fmt.Sprintf("k%06d", i)))
		}
		if synctest.Wait(); f.size() > 100<<10 {
			t.Errorf("an empty store takes %d bytes", f.size())
		}
	})
}

func TestTombstonesDoNotSlowListsForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := must(open(t, t.TempDir(), 32<<10))
		fill(f, "queue", 1000, 10)
		fill(f, "rest", 5000, 100)
		for i := range 999 {
			f.commit(remove(fmt.Sprintf("queue%06d", i)))
		}
		cost := func() int64 {
			synctest.Wait()
			before := f.read.Load()
			if first := must(f.store.List(t.Context(), "queue", "queuf", 1)); first[0].Key != "queue000999" {
				t.Fatalf("the queue starts with %v", first)
			}
			return f.read.Load() - before
		}
		first := cost()
		for range 200 {
			cost()
		}
		if last := cost(); first < 15000 || last > 2000 {
			t.Errorf("the first list reads %d bytes, and the last %d", first, last)
		}
	})
}

func TestAbsentKeysAreSeldomReadFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := must(open(t, t.TempDir(), 32<<10))
		fill(f, "k", 5000, 10)
		synctest.Wait()
		before := f.read.Load()
		for i := range 1000 {
			f.commit(record.Change{Key: fmt.Sprintf("k%06d!", i), If: record.Absent})
		}
		if blocks := (f.read.Load() - before) / 256; blocks > 50 {
			t.Errorf("1000 absent keys take %d blocks", blocks)
		}
	})
}

func TestCommitsAndMergesGoOnDuringAMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := &stuckMerge{FS: must(disk.Dir(t.TempDir())), release: make(chan struct{})}
		f := &fixture{FS: files}
		f.store, f.close, _ = start(t, f, 1000, 256)
		defer close(files.release)
		fill(f, "k", 3000, 10)
		synctest.Wait()
		if names := must(f.List()); !files.stuck.Load() || len(names) > 14 {
			t.Errorf("stuck is %t, and the files are %v", files.stuck.Load(), names)
		}
	})
}

// A stuckMerge holds up the first merge. Its output comes after a log and two flushes, which make two files each.
type stuckMerge struct {
	disk.FS
	stuck   atomic.Bool
	release chan struct{}
}

func (s *stuckMerge) OpenFile(name string, flag int) (disk.File, error) {
	if name == "store-000006.table" {
		s.stuck.Store(true)
		<-s.release
	}
	return s.FS.OpenFile(name, flag)
}

var update = flag.Bool("update", false, "write the stored folder of a new format")

const stored = `""="empty key"@1 "big"="0123456789"@3 "empty"=""@1 "hot"="3"@4 "last"="x"@5 "\xff\x00"="\x00\xff"@1 `

// storedCopy returns a copy of a folder with two tables, tombstones and a log.
func storedCopy(t *testing.T) string {
	const source = "testdata/format1"
	if _, err := os.Stat(source); *update && err != nil {
		f := must(open(t, source, 1<<20))
		f.commit(put("", "empty key"), put("empty", ""), put("\xff\x00", "\x00\xff"), put("hot", "1"), put("gone", "x"), put("later", "x"), put("big", ""))
		f.commit(put("hot", "2"), put("filler", strings.Repeat("x", 260)))
		f.close()
		f = must(open(t, source, 1<<20))
		f.commit(put("big", "0123456789"), remove("gone"))
		f.close()
		f = must(open(t, source, 1<<20))
		f.commit(put("hot", "3"), remove("later"), remove("filler"))
		f.commit(put("last", "x"))
		f.close()
	}
	path := t.TempDir()
	if err := os.CopyFS(path, os.DirFS(source)); err != nil {
		t.Fatal(err)
	}
	return path
}

func contentsOf(t *testing.T, path string) (string, error) {
	f, err := open(t, path, 1<<20)
	if err != nil {
		return "", err
	}
	defer f.close()
	return f.contents()
}

func TestAStoredFolderOpens(t *testing.T) {
	if got := must(contentsOf(t, storedCopy(t))); got != stored {
		t.Errorf("got %s", got)
	}
}

// edited returns the contents of the stored folder after a change to one file. A nil result removes it.
func edited(t *testing.T, name string, edit func([]byte) []byte) (string, error) {
	path := storedCopy(t)
	data := edit(must(os.ReadFile(filepath.Join(path, name))))
	err := os.Remove(filepath.Join(path, name))
	if data != nil {
		err = os.WriteFile(filepath.Join(path, name), data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return contentsOf(t, path)
}

func TestDamageIsAnErrorAndATornTailIsDropped(t *testing.T) {
	const header = 16
	for _, file := range must(os.ReadDir(storedCopy(t))) {
		name, size := file.Name(), int(must(file.Info()).Size())
		wantDamage := func(how string, edit func([]byte) []byte) {
			if got, err := edited(t, name, edit); rpc.CodeOf(err) != rpc.DataLoss || !strings.Contains(err.Error(), name) {
				t.Errorf("%s %s gives %s, %v", name, how, got, err)
			}
		}
		switch filepath.Ext(name) {
		case ".lock":
			continue
		case ".log":
			size -= header // the empty frame at its end holds nothing
			got, err := edited(t, name, func(b []byte) []byte { return b[:size-1] })
			if want := strings.Replace(stored, `"last"="x"@5 `, "", 1); got != want {
				t.Errorf("a torn log gives %s, %v", got, err)
			}
		default:
			wantDamage("cut short", func(b []byte) []byte { return b[:size/2] })
		}
		wantDamage("removed", func([]byte) []byte { return nil })
		for at := size - 1; at >= 0; at -= 7 {
			wantDamage(fmt.Sprint("changed at ", at), func(b []byte) []byte { b[at] ^= 4; return b })
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	const name = "store.manifest"
	_, err := edited(t, name, func(b []byte) []byte {
		table := crc32.MakeTable(crc32.Castagnoli)
		b[3]++
		binary.LittleEndian.PutUint32(b[12:], crc32.Checksum(append([]byte(name), b[:12]...), table))
		return b
	})
	if rpc.CodeOf(err) != rpc.FailedPrecondition || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}
