package simdisk

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

func newDisk() *Disk {
	return &Disk{Await: func(bool) {}, Note: func(string, ...any) {}, Shorten: func(size int) int { return size / 2 }}
}

// afterCrash returns every contents that a file can have after write and a crash.
func afterCrash(t *testing.T, write func(*Disk, disk.File)) []string {
	seen := map[string]bool{}
	for seed := range uint64(200) {
		d := newDisk()
		f, err := d.Mount().OpenFile("f", os.O_WRONLY|os.O_CREATE)
		if err != nil {
			t.Fatal(err)
		}
		write(d, f)
		d.Crash(rand.New(rand.NewPCG(seed, 0)).IntN)
		if _, err := f.Write([]byte("late")); err == nil {
			t.Fatal("a write succeeded after the crash")
		}
		data, err := disk.ReadFile(d.Mount(), "f")
		if err != nil {
			t.Fatal(err)
		}
		seen[string(data)] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestACrashKeepsWhatWasSyncedAndMayDamageTheRest(t *testing.T) {
	got := afterCrash(t, func(_ *Disk, f disk.File) {
		fmt.Fprint(f, "S")
		_ = f.Sync()
		fmt.Fprint(f, "ab")
		fmt.Fprint(f, "cd")
	})
	if want := []string{"S", "S\x00\x00cd", "Sa", "Sab", "Sabc", "Sabcd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALaterSyncDoesNotMakeUpForAFailedOne(t *testing.T) {
	got := afterCrash(t, func(d *Disk, f disk.File) {
		fmt.Fprint(f, "ab")
		d.FailSync()
		if f.Sync() == nil {
			t.Error("the sync succeeded")
		}
		fmt.Fprint(f, "cd")
		if err := f.Sync(); err != nil {
			t.Error(err)
		}
	})
	if want := []string{"\x00\x00cd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASyncCoversOnlyTheWritesBeforeIt(t *testing.T) {
	got := afterCrash(t, func(d *Disk, f disk.File) {
		fmt.Fprint(f, "a")
		d.Await = func(durable bool) {
			if durable {
				fmt.Fprint(f, "b")
			}
		}
		want(t, f.Sync(), nil)
	})
	wantPrinted(t, got, "[a ab]")
}

func TestEachOpenFileHearsOfAFailedSyncOnce(t *testing.T) {
	d := newDisk()
	open := func() disk.File { return must(d.Mount().OpenFile("f", os.O_WRONLY|os.O_CREATE)) }
	first, second := open(), open()
	d.FailSync()
	want(t, first.Sync(), syscall.EIO)
	want(t, second.Sync(), syscall.EIO)
	want(t, errors.Join(first.Sync(), second.Sync(), open().Sync()), nil)
}

func TestAFullDiskRefusesOnlyGrowth(t *testing.T) {
	d := newDisk()
	files := d.Mount()
	want(t, disk.WriteFile(files, "old", []byte("123")), nil)
	f := must(files.OpenFile("f", os.O_WRONLY|os.O_CREATE))
	must(f.Write([]byte("ab")))
	undo := d.Limit(0)
	for _, err := range []error{errOf(f.WriteAt([]byte("BC"), 1)), f.Truncate(3), files.MkdirAll("d"), disk.WriteFile(files, "old", []byte("4"))} {
		want(t, err, syscall.ENOSPC)
	}
	want(t, errors.Join(errOf(f.WriteAt([]byte("A"), 0)), f.Sync(), files.Remove("old")), nil)
	want(t, errOf(f.Write([]byte("cdef"))), syscall.ENOSPC)
	undo()
	want(t, errOf(f.Write([]byte("!"))), nil)
	wantPrinted(t, string(must(disk.ReadFile(files, "f"))), "ABcde!")
}
