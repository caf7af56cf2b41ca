package sim_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var repeatSeeds = flag.Int("repeat-seeds", 40, "how many seeds TestSeedsRepeat compares")

// everything uses each style of call, both modes, deadlines, the disk and all faults.
func everything(w *sim.World) {
	servers := []string{"a", "b", "c"}
	for i, name := range servers {
		w.Node(name, func(n *sim.Node) {
			node := n.RPC(rpc.MaxConnectionAge(3 * time.Second))
			testsvc.RegisterProbe(node, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
				if err := disk.WriteFile(n.Disk(), "last", data); err != nil {
					return nil, err
				}
				return testsvc.NewOtherClient(node.Peer(servers[(i+1)%3])).Echo(ctx, data)
			}}, rpc.OnLoop)
			testsvc.RegisterOther(node, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
				return data, loop.Sleep(ctx, time.Duration(w.Rand().IntN(4))*time.Millisecond)
			}}, rpc.Parallel)
		})
	}
	for _, name := range []string{"x", "y"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			group := node.Group(servers...)
			for range 8 {
				// Deadlines that tie with one another, and with timers.
				ctx, cancel := context.WithTimeout(ctx, []time.Duration{8 * time.Millisecond, 10 * time.Second}[w.Rand().IntN(2)])
				w.Logf("outcome: %v", anyCall(ctx, w, node.Peer(servers[w.Rand().IntN(3)]), group))
				cancel()
			}
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_ = loop.Blocking(func() error { w.Logf("shutdown: %v", node.Shutdown(ctx)); return nil })
			return nil
		})
	}
	w.Chaos(sim.AllFaults)
}

func anyCall(ctx context.Context, w *sim.World, peer *rpc.Peer, group *rpc.Group) (err error) {
	data := fmt.Append(nil, w.Rand().IntN(1000))
	switch c := testsvc.NewProbeClient(peer); w.Rand().IntN(8) {
	case 0:
		_, err = c.Echo(ctx, make([]byte, 50_000))
	case 1:
		for range 4 {
			testsvc.NewProbeAsync(group).Echo(ctx, data, func(_ []byte, err error) { w.Logf("callback: %v", err) })
		}
		err = loop.Sleep(ctx, 8*time.Millisecond)
	case 2:
		_, err = testsvc.NewProbeFuture(rpc.With(group, rpc.Hedge(2*time.Millisecond))).Read(ctx, data).Await(ctx)
	case 3:
		_, err = testsvc.NewProbeBroadcast(group).Echo(ctx, data).Quorum(ctx, 2)
	case 4:
		err = errors.Join(testsvc.NewProbeBroadcast(group).Note(ctx, data), group.Flush(ctx))
	case 5:
		for _, err = range c.Chat(ctx, func(yield func([]byte, error) bool) { _ = yield(data, nil) && yield(nil, nil) }) {
		}
	case 6:
		_, err = testsvc.NewProbeClient(rpc.With(peer, rpc.Timeout(4*time.Millisecond))).Echo(ctx, data)
	case 7:
		_, err = testsvc.NewProbeBroadcast(rpc.With(group, rpc.Compress())).Echo(ctx, append(data, make([]byte, 40_000)...)).Quorum(ctx, 2)
	}
	return err
}

// The logged digest is for comparing builds, such as with and without -race.
func TestSeedsRepeat(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	digest, distinct := uint64(0), map[string]bool{}
	for seed := range uint64(*repeatSeeds) {
		var first string
		for _, processors := range []int{1, 2, 8} {
			runtime.GOMAXPROCS(processors)
			trace, sum := sim.TraceOf(t, seed+1, everything)
			if first == "" {
				first, distinct[trace], digest = trace, true, digest*31+sum
			} else if trace != first {
				t.Fatalf("seed %d:\n%s\nand with %d processors:\n%s", seed+1, first, processors, trace)
			}
		}
	}
	if len(distinct) != *repeatSeeds {
		t.Errorf("%d seeds gave %d different runs", *repeatSeeds, len(distinct))
	}
	t.Logf("digest of all traces: %016x", digest)
}

func TestTheCheckNamesTheLikelyCause(t *testing.T) {
	needPlain(t)
	names := []string{"a", "b", "c", "d", "e", "f"}
	calls := 0
	for cause, work := range map[string]func(context.Context, *rpc.Node) error{
		"map order": func(ctx context.Context, node *rpc.Node) error {
			set := map[string]bool{}
			for _, name := range names {
				set[name] = true
			}
			for name := range set {
				_ = probe(node, "server").Note(ctx, []byte(name))
			}
			return nil
		},
		"global randomness": func(ctx context.Context, node *rpc.Node) error {
			return probe(node, "server").Note(ctx, fmt.Append(nil, rand.Uint64()))
		},
		"state that is kept between runs": func(ctx context.Context, node *rpc.Node) error {
			calls++
			return probe(node, "server").Note(ctx, fmt.Append(nil, calls == 1))
		},
	} {
		f := mustFail(t, func(w *sim.World) {
			serve(w, "server", rpc.OnLoop, nil)
			w.Client("client", work)
		})
		wantText(t, f.Message, "the same seed gives different runs")
		if wantText(t, f.Detail, "The likely cause is "+cause); cause != "state that is kept between runs" {
			wantText(t, f.Detail, "first differ at step", "client  -> server  Probe.Note #")
		}
	}
}

func TestGoroutinesAndChannelsWork(t *testing.T) {
	needOverlay(t)
	goroutines := runtime.NumGoroutine()
	sim.Run(t, func(w *sim.World) {
		serve(w, "sleeper", rpc.Parallel, func(context.Context, []byte) ([]byte, error) { time.Sleep(time.Second); return nil, nil })
		serve(w, "waiter", rpc.Parallel, func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, nil })
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			go func() { <-ctx.Done() }()
			testsvc.NewProbeAsync(node.Peer("waiter")).Echo(context.Background(), nil, nil)
			var calls sync.WaitGroup
			began, errs := time.Now(), make([]error, 5)
			for i := range errs {
				calls.Go(func() { errs[i] = echo(ctx, node, "sleeper") })
			}
			calls.Wait()
			if took := time.Since(began); took < time.Second || took > 1100*time.Millisecond {
				return fmt.Errorf("five calls side by side took %v", took)
			}
			return errors.Join(errs...)
		})
	}, sim.Seeds(100), sim.Recheck(1), sim.OneProcess())
	if now := runtime.NumGoroutine(); now > goroutines+2 {
		t.Errorf("goroutines went from %d to %d", goroutines, now)
	}
}
