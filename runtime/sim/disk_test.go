package sim_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func openLog(w *sim.World, n *sim.Node) disk.File {
	f, err := n.Disk().OpenFile("log", os.O_RDWR|os.O_CREATE|os.O_APPEND)
	if err != nil {
		w.Fatalf("%v", err)
	}
	return f
}

func logOf(n *sim.Node) string {
	data, _ := disk.ReadFile(n.Disk(), "log")
	return string(data)
}

func TestASyncHoldsUpOnlyItsOwnLoopOrGoroutine(t *testing.T) {
	for _, blocking := range []bool{false, true} {
		sim.Run(t, func(w *sim.World) {
			n := w.Node("n", nil)
			f := openLog(w, n)
			n.DelaySyncs(time.Second)
			var ownLoop, otherLoop, took time.Duration
			began := time.Now()
			tick := func(at *time.Duration) func(context.Context) {
				return func(ctx context.Context) { _, *at = loop.Sleep(ctx, 10*time.Millisecond), time.Since(began) }
			}
			n.Go(func(_ context.Context, node *rpc.Node) error {
				node.Go(tick(&ownLoop))
				loop.New().Go(tick(&otherLoop))
				defer func() { took = time.Since(began) }()
				if blocking {
					return loop.Blocking(f.Sync)
				}
				return f.Sync()
			})
			w.Sleep(2 * time.Second)
			if took < time.Second || otherLoop != 10*time.Millisecond || (ownLoop < took) != blocking {
				w.Errorf("blocking %t: the sync took %v, its loop ran at %v, and another at %v", blocking, took, ownLoop, otherLoop)
			}
		}, few)
	}
}

// A journal has two clients append at once, and checks after a crash that what it acknowledged is there.
type journal struct {
	sync.Mutex
	disk.File
	written, synced int
}

func journalWith(add func(j *journal) error) func(*sim.World) {
	return func(w *sim.World) {
		server := w.Node("server", func(n *sim.Node) {
			j := &journal{File: openLog(w, n)}
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) { return nil, add(j) }}, rpc.Parallel)
		})
		w.Client("a", calling("server"))
		w.Client("b", calling("server"))
		w.Wait()
		if server.Crash(); logOf(server) != "xx" {
			w.Errorf("the log is %q", logOf(server))
		}
	}
}

// groupCommit skips a sync if another has covered its write. The bug is to count the writes made during a sync.
func groupCommit(fixed bool) func(*journal) error {
	return func(j *journal) error {
		j.Lock()
		_, err := j.Write([]byte("x"))
		j.written++
		mine := j.written
		j.Unlock()
		_ = loop.Sleep(context.Background(), time.Duration(mine-1)*time.Millisecond)
		if j.synced < mine {
			err = errors.Join(err, j.Sync())
			if j.synced = max(j.synced, mine); !fixed {
				j.synced = j.written
			}
		}
		return err
	}
}

func TestASyncDoesNotCoverTheWritesMadeDuringIt(t *testing.T) {
	wantText(t, mustFail(t, journalWith(groupCommit(false))).Message, `the log is "x"`)
	sim.Explore(t, journalWith(groupCommit(false)), sim.MustFail())
	sim.Run(t, journalWith(groupCommit(true)), sim.Seeds(50))
}

func syncUnderMutex(j *journal) error {
	j.Lock()
	defer j.Unlock()
	_, err := j.Write([]byte("x"))
	return errors.Join(err, j.Sync())
}

func TestAMutexHeldAcrossASyncFreezesTheNode(t *testing.T) {
	// A run that waited for the watchdog would fail.
	if report := sim.Run(t, journalWith(syncUnderMutex), sim.Seeds(300)); report.Runs != 300 {
		t.Errorf("%d runs", report.Runs)
	}
	if !sim.Explore(t, journalWith(syncUnderMutex)).Finished {
		t.Error("the exploration did not finish")
	}
}

var journalLock sync.Mutex

func TestAPackagesMutexMayBeHeldAcrossASync(t *testing.T) {
	sim.Run(t, journalWith(func(j *journal) error {
		journalLock.Lock()
		_, err := j.Write([]byte("x"))
		err = errors.Join(err, j.Sync())
		journalLock.Unlock()
		return err
	}), sim.Seeds(100))
}

func TestAFrozenRunIsReplayedFrozen(t *testing.T) {
	if sim.HasOverlay() {
		t.Skip("no node needs to be frozen under the overlay")
	}
	body := func(w *sim.World) {
		if journalWith(syncUnderMutex)(w); w.Seed() == 20 {
			w.Errorf("the last seed")
		}
	}
	var first *sim.Failure
	t.Run("found", func(t *testing.T) { first = mustFail(t, body, few) })
	_, token, _ := strings.Cut(first.Replay, "-sim.replay=")
	wantText(t, token, "+frozen")
	if err := flag.Set("sim.replay", token); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = flag.Set("sim.replay", "") }()
	if again := mustFail(t, body); again.Trace != first.Trace || !strings.HasSuffix(again.Replay, token) {
		t.Errorf("%s:\n%s\nand %s:\n%s", first.Replay, first.Trace, again.Replay, again.Trace)
	}
}

func TestInvariantsDuringASyncOffTheLoop(t *testing.T) {
	// during breaks the invariant until the sync has ended, from the syncing goroutine or from a fiber.
	during := func(byItself bool) func(*sim.World) {
		return func(w *sim.World) {
			n := w.Node("n", nil)
			f, state := openLog(w, n), new(error)
			w.Invariant("whole", func() error { return *state })
			n.Go(func(_ context.Context, node *rpc.Node) error {
				node.Go(func(ctx context.Context) {
					if loop.Sleep(ctx, 100*time.Microsecond) == nil && !byItself {
						*state = errors.New("broken")
					}
				})
				return loop.Blocking(func() error {
					if byItself {
						state = nil
					}
					defer func() { state = new(error) }()
					return f.Sync()
				})
			})
		}
	}
	sim.Run(t, during(true), few)
	wantText(t, mustFail(t, during(false), sim.Seeds(1)).Message, `"whole" does not hold`)
}

func TestScriptedFaultsOfTheDisk(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		n := w.Node("n", nil)
		n.LimitDisk(3)
		n.Restart()
		f := openLog(w, n)
		if written, err := f.Write([]byte("abcde")); written != 3 || !errors.Is(err, syscall.ENOSPC) || logOf(n) != "abc" {
			w.Errorf("on a full disk: %d, %v", written, err)
		}
		n.LimitDisk(-1)
		n.FailWrite()
		if written, err := f.Write([]byte("defg")); written == 4 || !errors.Is(err, syscall.EIO) || logOf(n) != "abcdefg"[:3+written] {
			w.Errorf("a failed write: %d, %v", written, err)
		}
		n.FailSync()
		if _, err := f.Write([]byte("h")); err != nil || !errors.Is(f.Sync(), syscall.EIO) {
			w.Errorf("the next write gives %v, or the sync does not fail", err)
		}
	}, few)
}

// saveTwice tells of each way in which two appends and their syncs go wrong.
func saveTwice(kind sim.Faults, tell func(string)) func(*sim.World) {
	return func(w *sim.World) {
		n := w.Node("n", nil)
		f := openLog(w, n)
		n.Go(func(context.Context, *rpc.Node) error {
			for range 2 {
				began := time.Now()
				written, err := f.Write([]byte("xy"))
				if err = errors.Join(err, f.Sync()); errors.Is(err, syscall.ENOSPC) {
					tell("full")
				} else if errors.Is(err, syscall.EIO) {
					tell(fmt.Sprint("failed after ", written))
				} else if time.Since(began) > time.Second {
					tell("slow")
				}
			}
			return nil
		})
		w.Chaos(kind)
		w.Wait()
		w.Calm()
		n.Go(func(context.Context, *rpc.Node) error { return disk.WriteFile(n.Disk(), "calm", []byte("x")) })
	}
}

func TestRandomFaultsOfTheDisk(t *testing.T) {
	for want, kind := range map[string]sim.Faults{"full": sim.FullDisks, "failed after 0": sim.WriteErrors, "failed after 1": sim.WriteErrors, "slow": sim.SlowSyncs} {
		body := func(w *sim.World) {
			saveTwice(kind, func(what string) {
				if what == want {
					w.Errorf("%s", what)
				}
			})(w)
		}
		wantText(t, mustFail(t, body, sim.Seeds(5000)).Message, want)
		wantText(t, sim.Explore(t, body, sim.MustFail()).Failure.Message, want)
	}
	// Each ends, at the latest with Calm.
	sim.Explore(t, saveTwice(sim.FullDisks|sim.WriteErrors|sim.SlowSyncs, func(string) {}))
}
