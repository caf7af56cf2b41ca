package loop_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// explore returns every outcome that work can have.
func explore(t *testing.T, work func(ctx context.Context) string) string {
	t.Helper()
	outcomes := map[string]bool{}
	report := sim.Explore(t, func(w *sim.World) {
		w.Client("node", func(ctx context.Context, _ *rpc.Node) error {
			outcomes[work(ctx)] = true
			return nil
		})
	}, sim.MaxPreemptions(2))
	expect(t, "the search finished", report.Finished, true)
	return strings.Join(slices.Sorted(maps.Keys(outcomes)), "; ")
}

func TestExploreTriesEveryReadyCase(t *testing.T) {
	expect(t, "the outcomes", explore(t, func(ctx context.Context) (taken string) {
		c := loop.NewChan[int](2)
		for range 2 {
			_ = loop.Select(ctx,
				c.OnSend(1, func() { taken += "a" }),
				c.OnSend(2, func() { taken += "b" }),
				c.OnRecv(func(int, bool) { taken += "r" }))
		}
		return taken
	}), "aa; ab; ar; ba; bb; br")
}

func TestInEveryOrderBothEndsAgreeOnAHandOff(t *testing.T) {
	expect(t, "the outcomes", explore(t, func(ctx context.Context) string {
		c, other := loop.NewChan[int](0), loop.New()
		defer other.Close()
		hasty, cancel := context.WithCancel(ctx)
		defer cancel()
		var sent, received bool
		scope := loop.NewScope(ctx)
		scope.Go(func(ctx context.Context) error {
			return other.Do(ctx, func(ctx context.Context) error {
				return loop.Select(ctx, c.OnSend(1, func() { sent = true }), loop.Timeout(time.Second, nil))
			})
		})
		scope.Go(func(context.Context) error { received = errOf(c.Recv(hasty)) == nil; return nil })
		scope.Go(func(context.Context) error { cancel(); return nil })
		return fmt.Sprint(scope.Wait(), sent, received)
	}), "<nil> false false; <nil> true true")
}

func TestTheSimulatorReportsADeadlockAndAPanic(t *testing.T) {
	failure := func(work func(ctx context.Context) error) string {
		f := sim.Run(t, func(w *sim.World) {
			w.Client("node", func(ctx context.Context, _ *rpc.Node) error {
				scope := loop.NewScope(ctx)
				scope.Go(work)
				_ = scope.Wait()
				return nil
			})
		}, sim.MustFail()).Failure
		return f.Message + f.Detail
	}
	for want, work := range map[string]func(context.Context) error{
		"a channel receive": endlessWaits["a channel receive"],
		"oops":              func(context.Context) error { panic("oops") },
	} {
		if got := failure(work); !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, got)
		}
	}
}

func TestACrashLeavesNoWaitBehind(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		node := w.Node("node", func(n *sim.Node) {
			for _, reason := range slices.Sorted(maps.Keys(endlessWaits)) {
				n.RPC().Go(func(ctx context.Context) { w.Errorf("%s ended: %v", reason, endlessWaits[reason](ctx)) })
			}
			n.RPC().Go(func(ctx context.Context) { _ = loop.Select(ctx, loop.OnRecvFrom(make(chan int), nil)) })
			cond := loop.NewCond(new(loop.Mutex))
			for _, wait := range []func(context.Context) error{cond.Wait, cond.Wait, new(loop.Cond).Wait} {
				n.RPC().Go(func(ctx context.Context) {
					_ = cond.L.Lock(ctx)
					defer cond.L.Unlock()
					_ = wait(ctx)
				})
			}
		})
		w.Sleep(time.Second)
		node.Crash()
	}, sim.Seeds(3))
}

func TestCombinatorsTakeTheFuturesOfCalls(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) {
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
				if len(data) == 0 {
					return nil, testsvc.ErrMissing
				}
				return data, loop.Sleep(ctx, time.Duration(len(data))*time.Second)
			}}, rpc.OnLoop)
		})
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			echo := func(text string) *rpc.Future[[]byte] {
				return testsvc.NewProbeFuture(node.Peer("server")).Echo(ctx, []byte(text))
			}
			local := loop.NewVar[[]byte]()
			all := loop.All[loop.Awaitable[[]byte]](echo("slow"), local, loop.Any(echo("slower"), echo(""), echo("a")))
			loop.Then(echo("b"), func(data []byte) (int, error) { return 0, local.Bind(data) })
			if got, err := all.Await(ctx); err != nil || fmt.Sprintf("%s", got) != "[slow b a]" {
				w.Errorf("All gave %s, %v", got, err)
			}
			if _, err := loop.All(echo("a"), echo("")).Await(ctx); !errors.Is(err, testsvc.ErrMissing) {
				w.Errorf("All of a failed call gave %v", err)
			}
			return loop.Select(ctx,
				loop.OnReady(echo("slow"), func([]byte, error) { w.Errorf("the slower call won") }),
				loop.OnReady(echo("a"), nil))
		})
	}, sim.Seeds(20))
}

func TestTickersAndContextsAreCasesInTheSimulator(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Client("node", func(ctx context.Context, _ *rpc.Node) error {
			ticker := time.NewTicker(time.Second)
			defer ticker.Stop()
			limit, cancel := context.WithTimeout(ctx, 3500*time.Millisecond)
			defer cancel()
			ticks, over := 0, false
			for !over {
				if err := loop.Select(ctx,
					loop.OnRecvFrom(ticker.C, func(time.Time, bool) { ticks++ }),
					loop.OnRecvFrom(limit.Done(), func(struct{}, bool) { over = true })); err != nil {
					return err
				}
			}
			if ticks != 3 {
				w.Errorf("%d ticks came, not 3", ticks)
			}
			return nil
		})
	}, sim.Seeds(5), sim.Recheck(1))
}
