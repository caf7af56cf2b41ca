package sim_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestLatencyAndBandwidth(t *testing.T) {
	withPair(t, func(p *pair) {
		p.SetLink(sim.Link{Latency: 10 * time.Millisecond})
		p.SetLink(sim.Link{From: p.client, Latency: 30 * time.Millisecond, Bandwidth: 1 << 20})
		large := p.start(make([]byte, 3<<20))
		p.Sleep(time.Second)
		small := p.start(nil)
		p.Wait()
		if large.err != nil || large.took < 3*time.Second || large.took > 3100*time.Millisecond {
			p.Errorf("3 MiB at 1 MiB a second: %+v", large)
		}
		if small.err != nil || small.took < 40*time.Millisecond || small.took > 41*time.Millisecond {
			p.Errorf("a small call beside it: %+v", small)
		}
	})
}

func TestAShortOutageOnlyDelays(t *testing.T) {
	for name, outage := range map[string][2]func(*pair){
		"partition":   {func(p *pair) { p.Partition(p.server) }, (*pair).Heal},
		"request cut": {func(p *pair) { p.Cut(p.client, p.server) }, (*pair).Heal},
		"reply cut":   {func(p *pair) { p.Cut(p.server, p.client) }, (*pair).Heal},
		"pause":       {func(p *pair) { p.server.Pause() }, func(p *pair) { p.server.Resume() }},
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(p *pair) {
				outage[0](p)
				o := p.start(nil)
				p.Sleep(5 * time.Second)
				if arrived := p.served == 1; arrived != (name == "reply cut") {
					p.Errorf("during the outage the server had %d calls", p.served)
				}
				outage[1](p)
				p.Wait()
				if o.err != nil || o.took < 5*time.Second || p.served != 1 {
					p.Errorf("%+v, served %d times", o, p.served)
				}
			})
		})
	}
}

func TestALongOutageEndsTheConnection(t *testing.T) {
	for name, outage := range map[string][2]func(*pair){
		"partition": {func(p *pair) { p.Partition(p.client) }, (*pair).Heal},
		"cut":       {func(p *pair) { p.Cut(p.client, p.server) }, (*pair).Heal},
		"pause":     {func(p *pair) { p.server.Pause() }, func(p *pair) { p.server.Resume() }},
		"crash":     {func(p *pair) { p.server.Crash() }, func(p *pair) { p.server.Restart() }},
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(p *pair) {
				outage[0](p)
				if o := p.call(); o.err == nil || rpc.NotExecuted(o.err) || o.took < 6*time.Second || o.took > 10*time.Second {
					p.Errorf("the call in flight: %+v", o)
				}
				if o := p.call(); !rpc.NotExecuted(o.err) || o.took > 6*time.Second {
					p.Errorf("the next call: %+v", o)
				}
				outage[1](p)
				if o := p.call(); o.err != nil {
					p.Errorf("afterwards: %+v", o)
				}
			})
		})
	}
}

func TestARestartedPeerResetsTheConnection(t *testing.T) {
	withPair(t, func(p *pair) {
		p.server.Restart()
		if o := p.call(); o.err == nil || o.took > 20*time.Millisecond || p.served != 0 {
			p.Errorf("the first call: %+v", o)
		}
		if o := p.call(); o.err != nil {
			p.Errorf("the second call: %+v", o)
		}
		p.server.Restart()
		p.Sleep(2100 * time.Millisecond)
		if o := p.call(); o.err != nil {
			p.Errorf("after a keep-alive: %+v", o)
		}
	})
}

func TestBreakLosesWhatIsInFlight(t *testing.T) {
	withPair(t, func(p *pair) {
		o := p.start(nil)
		p.Sleep(time.Microsecond)
		p.Break(p.server, p.client)
		if next := p.call(); o.err == nil || next.err != nil || p.served != 1 {
			p.Errorf("%+v, then %+v, served %d times", o, next, p.served)
		}
	})
}

func TestAnIdleConnectionLivesOn(t *testing.T) {
	withPair(t, func(p *pair) {
		before := p.client.RPC().Peer("server").Member()
		p.Sleep(24 * time.Hour)
		if after := p.client.RPC().Peer("server").Member(); after != before || before.Incarnation == 0 {
			p.Errorf("%v became %v", before, after)
		}
	})
}

// stubborn parks in every way that it can, and tries to go on afterwards.
func stubborn(effects *int) func(*sim.Node) {
	linger := func(ctx context.Context) {
		defer func() {
			_ = recover()
			*effects++
			_ = loop.Sleep(ctx, time.Second)
			*effects++
		}()
		_ = loop.Sleep(ctx, time.Minute)
	}
	h := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) { linger(ctx); return nil, nil }}
	return func(n *sim.Node) {
		testsvc.RegisterProbe(n.RPC(), h, rpc.OnLoop, rpc.CrashOnPanic())
		testsvc.RegisterOther(n.RPC(), h, rpc.Parallel)
		n.RPC().Go(linger)
		loop.New().Go(linger)
		n.RPC().Go(func(ctx context.Context) { _ = loop.Blocking(func() error { linger(ctx); return nil }) })
		n.RPC().Go(func(ctx context.Context) {
			next, stop := loop.Pull(func(func(int) bool) { linger(ctx) })
			defer stop()
			next()
		})
	}
}

func TestACrashedNodeHasNoEffectAndLeaksNothing(t *testing.T) {
	measure := func() (goroutines int, heap uint64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return runtime.NumGoroutine(), stats.HeapAlloc
	}
	goroutines, heap := measure()
	sim.Run(t, func(w *sim.World) {
		effects := 0
		server := w.Node("server", stubborn(&effects))
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			testsvc.NewOtherAsync(node.Peer("server")).Echo(ctx, nil, nil)
			_ = echo(ctx, node, "server")
			return nil
		})
		w.Sleep(time.Second)
		server.Crash()
		w.Sleep(time.Hour)
		if effects != 0 || server.Up() {
			w.Errorf("%d effects", effects)
		}
		server.Restart()
	}, sim.Seeds(1000), sim.OneProcess())
	if g, h := measure(); g > goroutines+2 || h > heap+2<<20 {
		t.Errorf("goroutines went from %d to %d, and the heap from %d to %d", goroutines, g, heap, h)
	}
}

func TestANodeCanCrashItself(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		n := w.Node("a", nil)
		n.Go(func(context.Context, *rpc.Node) error {
			n.Crash()
			return errors.New("still running")
		})
	}, few)
}

func TestUnchangedCodeMakesItsOwnNodes(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("10.0.0.2", func(*sim.Node) {
			node, err := rpc.NewNode(rpc.NewKey())
			if err != nil {
				w.Fatalf("%v", err)
			}
			testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel, rpc.Allow("alice"))
			if err := node.Listen(":9000"); err != nil || node.Addr() != "10.0.0.2:9000" {
				w.Errorf("listening at %s: %v", node.Addr(), err)
			}
		})
		w.Client("alice", calling("10.0.0.2:9000"))
		w.Client("mallory", func(ctx context.Context, node *rpc.Node) error {
			if err := echo(ctx, node, "10.0.0.2:9000"); rpc.CodeOf(err) != rpc.PermissionDenied {
				return fmt.Errorf("another identity: %w", err)
			}
			if err := echo(ctx, node, "typo"); !strings.Contains(fmt.Sprint(err), "no such host") {
				return fmt.Errorf("an unknown host: %w", err)
			}
			return nil
		})
	}, few)
}

func TestShutdownDrains(t *testing.T) {
	withPair(t, func(p *pair) {
		o := p.start(nil)
		p.Until(time.Second, func() bool { return p.served == 1 })
		if err := p.server.RPC().Shutdown(context.Background()); err != nil {
			p.Errorf("Shutdown: %v", err)
		}
		if p.Wait(); o.err != nil {
			p.Errorf("the call in flight: %v", o.err)
		}
	})
}

func TestChaosSparesOtherNodesAndEnds(t *testing.T) {
	for _, kind := range []sim.Faults{sim.Delays, sim.Breaks, sim.Partitions, sim.Pauses, sim.Crashes, sim.SyncErrors, sim.Kills, sim.SlowSyncs, sim.FullDisks, sim.WriteErrors} {
		report := sim.Run(t, func(w *sim.World) {
			victim := serve(w, "victim", rpc.OnLoop, nil)
			victim.Disk()
			serve(w, "spared", rpc.OnLoop, nil)
			client := w.Client("client", func(ctx context.Context, node *rpc.Node) error {
				for range 20 {
					_ = echo(ctx, node, "victim")
					if err := echo(ctx, node, "spared"); err != nil {
						return err
					}
				}
				return nil
			})
			w.Chaos(kind, victim)
			w.Wait()
			w.Calm()
			w.Sleep(10 * time.Second)
			client.Go(calling("victim"))
		}, few)
		if report.Faults < report.Runs {
			t.Errorf("kind %d: only %d faults in %d runs", kind, report.Faults, report.Runs)
		}
	}
}

func TestAMutexMayBeHeldAcrossTheDisk(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var mu sync.Mutex
		writing := false
		w.Node("server", func(n *sim.Node) {
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
				mu.Lock()
				defer mu.Unlock()
				writing = true
				defer func() { writing = false }()
				return nil, disk.WriteFile(n.Disk(), "file", data)
			}}, rpc.Parallel)
		})
		w.Client("a", calling("server"))
		w.Client("b", calling("server"))
		w.Invariant("no turn is seen halfway", func() error {
			if writing {
				return errors.New("one is")
			}
			return nil
		})
	}, few)
}

func TestWorkWaitsForTheBoot(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("slow", func(n *sim.Node) {
			w.Sleep(time.Second)
			testsvc.RegisterProbe(n.RPC(rpc.Advertise("elsewhere:1")), testsvc.Funcs{}, rpc.OnLoop)
		}).Go(calling("localhost"))
	}, few)
}

func TestTheTestsOwnContextWorks(t *testing.T) {
	withPair(t, func(p *pair) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := errors.Join(echo(ctx, p.client.RPC(), "server"), echo(t.Context(), p.client.RPC(), "server")); err != nil {
			p.Errorf("%v", err)
		}
	})
}
