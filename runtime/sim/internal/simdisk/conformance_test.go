package simdisk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func want(t *testing.T, got, wanted error) {
	t.Helper()
	if !errors.Is(got, wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

func wantPrinted[T any](t *testing.T, got T, wanted string) {
	t.Helper()
	if fmt.Sprint(got) != wanted {
		t.Errorf("got %v, want %s", got, wanted)
	}
}

// A machine is a disk, with a way to have another process take a lock on it.
type machine struct {
	mount func() disk.FS
	// lockElsewhere returns what kills that process.
	lockElsewhere func(name string) (kill func())
}

const lockVariable = "SIMDISK_TEST_LOCK"

func TestMain(m *testing.M) {
	if name := os.Getenv(lockVariable); name != "" {
		must(must(disk.Dir(".")).LockFile(name))
		fmt.Println("locked")
		must(io.ReadAll(os.Stdin))
		return
	}
	m.Run()
}

func realMachine(t *testing.T) machine {
	path := t.TempDir()
	return machine{func() disk.FS { return must(disk.Dir(path)) }, func(name string) func() {
		child := exec.Command(must(os.Executable()))
		child.Dir, child.Env = path, append(os.Environ(), lockVariable+"="+name)
		must(child.StdinPipe()) // keeps it waiting
		out := must(child.StdoutPipe())
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		must(bufio.NewReader(out).ReadString('\n'))
		return func() { _, _ = child.Process.Kill(), child.Wait() }
	}}
}

func simulatedMachine(*testing.T) machine {
	d := newDisk()
	return machine{d.Mount, func(name string) func() {
		must(d.Mount().LockFile(name))
		return d.Unmount
	}}
}

func TestConformance(t *testing.T) {
	for kind, newMachine := range map[string]func(*testing.T) machine{"real": realMachine, "simulated": simulatedMachine} {
		for name, test := range map[string]func(*testing.T, machine){"folders": testFolders, "stat": testStat, "names": testNames, "locks": testLocks} {
			t.Run(kind+"/"+name, func(t *testing.T) { test(t, newMachine(t)) })
		}
	}
}

func testFolders(t *testing.T, m machine) {
	files := m.mount()
	want(t, disk.WriteFile(files, "db/wal/1", nil), fs.ErrNotExist)
	for _, name := range []string{"db/wal", "db/wal", ".", "db.old"} {
		want(t, files.MkdirAll(name), nil)
	}
	for _, name := range []string{"db/wal/2", "db/wal/1", "db/x", "top"} {
		want(t, disk.WriteFile(files, name, []byte(name)), nil)
	}
	wantPrinted(t, must(files.List()), "[top]")
	wantPrinted(t, must(files.ReadDir(".")), "[d db/ d db.old/ - top]")
	wantPrinted(t, must(files.ReadDir("db")), "[d wal/ - x]")
	for i, err := range []error{files.MkdirAll("top"), files.Remove("db"), files.Rename("top", "db"), errOf(files.OpenFile("db", os.O_RDONLY))} {
		if err == nil {
			t.Errorf("mistake %d succeeds", i)
		}
	}
	want(t, files.Rename("db", "db.old/moved"), nil)
	want(t, files.Rename("db.old/moved/x", "top"), nil)
	wantPrinted(t, must(files.ReadDir("db.old/moved/wal")), "[- 1 - 2]")
	wantPrinted(t, string(must(disk.ReadFile(files, "top"))), "db/x")
	for _, name := range []string{"/moved/wal/1", "/moved/wal/2", "/moved/wal", "/moved", ""} {
		want(t, files.Remove("db.old"+name), nil)
	}
	want(t, errOf(files.ReadDir("db")), fs.ErrNotExist)
	wantPrinted(t, must(files.ReadDir(".")), "[- top]")
}

func testStat(t *testing.T, m machine) {
	files := m.mount()
	want(t, files.MkdirAll("db"), nil)
	want(t, errOf(files.Stat("db/f")), fs.ErrNotExist)
	f := must(files.OpenFile("db/f", os.O_RDWR|os.O_CREATE))
	must(f.WriteAt([]byte("abc"), 4))
	open := must(f.Stat())
	want(t, f.Close(), nil)
	for _, info := range []fs.FileInfo{open, must(files.Stat("db/f"))} {
		if info.Name() != "f" || info.Size() != 7 || !info.Mode().IsRegular() || info.ModTime().IsZero() {
			t.Errorf("got %s", fs.FormatFileInfo(info))
		}
	}
	if !must(files.Stat("db")).IsDir() || !must(files.Stat(".")).IsDir() {
		t.Error("a folder is not one")
	}
}

func testNames(t *testing.T, m machine) {
	files := m.mount()
	for _, name := range []string{"", "..", "../a", "a/../../b", "/a", "a/", "a//b", "./a", `a\b`, "a\x00"} {
		for _, err := range []error{
			errOf(files.OpenFile(name, os.O_CREATE)), files.Rename(name, "a"), files.Rename("a", name), files.Remove(name),
			files.MkdirAll(name), errOf(files.ReadDir(name)), errOf(files.Stat(name)), errOf(files.LockFile(name)),
		} {
			want(t, err, fs.ErrInvalid)
		}
	}
	want(t, files.Remove("."), fs.ErrInvalid)
}

func testLocks(t *testing.T, m machine) {
	files := m.mount()
	want(t, disk.WriteFile(files, "LOCK", []byte("kept")), nil)
	first := must(files.LockFile("LOCK"))
	// Closing another descriptor would free a lock of fcntl's.
	wantPrinted(t, string(must(disk.ReadFile(files, "LOCK"))), "kept")
	want(t, errOf(m.mount().LockFile("LOCK")), disk.ErrLocked)
	want(t, first.Close(), nil)
	second := must(files.LockFile("LOCK"))
	want(t, first.Close(), fs.ErrClosed)
	want(t, errOf(files.LockFile("LOCK")), disk.ErrLocked)
	want(t, second.Close(), nil)

	kill := m.lockElsewhere("LOCK")
	want(t, errOf(files.LockFile("LOCK")), disk.ErrLocked)
	kill()
	want(t, must(m.mount().LockFile("LOCK")).Close(), nil)
}

func TestALockThatIsDroppedStaysTaken(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the open file would keep the folder from being removed")
	}
	files := must(disk.Dir(t.TempDir()))
	must(files.LockFile("LOCK"))
	for range 3 {
		runtime.GC()
	}
	want(t, errOf(files.LockFile("LOCK")), disk.ErrLocked)
}
