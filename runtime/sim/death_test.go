package sim_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAKillKeepsThePageCacheUntilACrash(t *testing.T) {
	afterKill := func(then func(*sim.Node)) func(*sim.World) func() string {
		return func(w *sim.World) func() string {
			n := w.Node("n", nil)
			f := openLog(w, n)
			fmt.Fprint(f, "x")
			if n.Kill(); f.Sync() == nil || n.Up() {
				w.Errorf("the process lives on")
			}
			then(n)
			return func() string { return "<" + logOf(n) + ">" }
		}
	}
	wantOutcomes(t, afterKill((*sim.Node).Restart), "<x>")
	wantOutcomes(t, afterKill((*sim.Node).Crash), "<> <x>")
	wantOutcomes(t, afterKill(func(n *sim.Node) { n.Restart(); n.Restart() }), "<> <x>")
}

func TestPeersHearOfAKillAtOnce(t *testing.T) {
	withPair(t, func(p *pair) {
		p.server.Pause()
		o := p.start(nil)
		p.Sleep(time.Second)
		p.server.Kill()
		if p.Wait(); o.err == nil || rpc.NotExecuted(o.err) || o.took > 1020*time.Millisecond {
			p.Errorf("the call in flight: %+v", o)
		}
		if o := p.call(); !rpc.NotExecuted(o.err) || o.took > time.Second {
			p.Errorf("the next call: %+v", o)
		}
		p.server.Restart()
		p.Sleep(5 * time.Second)
		if o := p.call(); o.err != nil {
			p.Errorf("afterwards: %+v", o)
		}
	})
}

func TestRandomKillsFindRecoveryThatTrustsThePageCache(t *testing.T) {
	body := func(kinds sim.Faults, fixed bool) func(*sim.World) {
		return func(w *sim.World) {
			promised := 0
			n := w.Node("n", func(n *sim.Node) {
				f := openLog(w, n)
				if fixed {
					_ = f.Sync()
				}
				if len(logOf(n)) < promised {
					w.Errorf("a promised byte is lost")
				}
				promised = len(logOf(n))
			})
			f := openLog(w, n)
			n.Go(func(context.Context, *rpc.Node) error {
				for range 5 {
					fmt.Fprint(f, "x")
					_ = f.Sync()
				}
				return nil
			})
			w.Chaos(kinds)
			w.Wait()
			w.Calm()
			n.Restart()
		}
	}
	mustFail(t, body(sim.Kills, false))
	sim.Explore(t, body(sim.Kills, false), sim.MustFail())
	sim.Explore(t, body(sim.Crashes, false))
	sim.Explore(t, body(sim.Kills|sim.Crashes, true))
}

func TestOnCrashReleasesEachLifeOnce(t *testing.T) {
	files, err := disk.Dir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var events []string
	sim.Run(t, func(w *sim.World) {
		events = nil
		n := w.Node("n", func(n *sim.Node) {
			events = append(events, "boot")
			lock, err := files.LockFile("LOCK")
			if _, simulatedErr := n.Disk().LockFile("LOCK"); err != nil || simulatedErr != nil {
				w.Fatalf("%v", errors.Join(err, simulatedErr))
			}
			n.OnCrash(func() { events = append(events, fmt.Sprint("unlock ", lock.Close())) })
			n.OnCrash(func() { events = append(events, "latest") })
		})
		n.Restart()
		n.Kill()
		n.Crash()
		n.OnCrash(func() { events = append(events, "late") })
		n.Restart()
	}, sim.Seeds(2))
	life := []string{"boot", "latest", "unlock <nil>"}
	if want := slices.Concat(life, life, []string{"late"}, life); !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}

func TestAPanicInAReleaseFailsTheRun(t *testing.T) {
	for _, end := range []func(*sim.Node){(*sim.Node).Kill, func(*sim.Node) {}} {
		f := mustFail(t, func(w *sim.World) {
			end(w.Node("n", func(n *sim.Node) { n.OnCrash(func() { panic("oops") }) }))
		})
		wantText(t, f.Message+f.Detail, "oops", "TestAPanicInAReleaseFailsTheRun")
	}
}

func TestABootMustReturn(t *testing.T) {
	restarted := func(d time.Duration) func(*sim.World) {
		return func(w *sim.World) {
			boots := 0
			w.Node("n", func(*sim.Node) {
				if boots++; boots > 1 {
					_ = loop.Sleep(context.Background(), d)
				}
			}).Restart()
		}
	}
	sim.Run(t, restarted(5*time.Minute), sim.Seeds(1))
	f := mustFail(t, restarted(time.Hour))
	wantText(t, f.Message, "the boot function of n has not returned")
	wantText(t, f.Detail, "n waits for", "TestABootMustReturn")
}

func TestTheEmptyAddressIsNobody(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		serve(w, "n", rpc.OnLoop, nil).Go(func(ctx context.Context, node *rpc.Node) error {
			if err := echo(ctx, node, ""); !rpc.NotExecuted(err) {
				return fmt.Errorf("the call gives %w", err)
			}
			return echo(ctx, node, ":7000")
		})
	}, sim.Seeds(1))
}

func TestARunDrawsNothingFromCryptoRand(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	want := rand.Text()
	cryptotest.SetGlobalRandom(t, 1)
	sim.Run(t, everything, sim.Seeds(3))
	if got := rand.Text(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
