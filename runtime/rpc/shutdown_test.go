package rpc_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestShutdownFinishesRunningCallsAndRefusesNewOnes(t *testing.T) {
	inWorld(t, func(w *world) {
		downstream := w.server(rpc.OnLoop, nil)
		var server *rpc.Node
		server = w.server(rpc.OnLoop, func(ctx context.Context, data []byte) ([]byte, error) {
			err := loop.Sleep(ctx, time.Second)
			// A draining handler can still call its own node, call back, and dial.
			_, ownErr := testsvc.NewOtherClient(server.Peer(server.Addr())).Echo(ctx, nil)
			return data, errors.Join(err, ownErr, w.echo(rpc.Caller(ctx), ""), w.echo(server.Peer(downstream.Addr()), ""))
		})
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.OnLoop)
		peer := w.server(rpc.OnLoop, nil).Peer(server.Addr())
		running := w.start(w.ctx, peer, padded("", 10<<20))
		synctest.Wait()
		done := make(chan error)
		go func() { done <- server.Shutdown(w.ctx) }()
		synctest.Wait()
		w.fails(w.echo(peer, ""), rpc.Unavailable, notExecuted, "shutting down")
		w.ok(<-done)
		w.ok(w.outcome(running))
	})
}

func TestShutdownDeliversQueuedOneWayCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		var got record
		client := w.node()
		peer := client.Peer(w.server(rpc.OnLoop, got.handler).Addr())
		var want []string
		for i := range 500 {
			want = append(want, strconv.Itoa(i))
			w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, []byte(padded(want[i], 20_000))))
		}
		w.ok(testsvc.NewProbeClient(client.Peer("nowhere:1")).Note(w.ctx, nil))
		w.fails(client.Shutdown(w.ctx), rpc.Unavailable, mayHaveRun, "1 one-way calls were not executed", "nowhere:1")
		w.saw(&got, want...)
	})
}

func TestShutdownReturnsByItsDeadline(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.server(rpc.OnLoop, w.gated)
		call := w.start(w.ctx, w.peer(server), "")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		began := time.Now()
		w.fails(server.Shutdown(ctx), rpc.DeadlineExceeded, mayHaveRun, "1 incoming calls")
		if time.Since(began) != time.Second {
			w.Errorf("it took %v", time.Since(began))
		}
		w.fails(w.outcome(call), rpc.Unavailable, mayHaveRun)
	})
}

func TestAnEndlessStreamSeesTheDrain(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.serverAt(":0", rpc.OnLoop, testsvc.Funcs{OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
			ctx, cancel := rpc.UntilDraining(ctx)
			defer cancel()
			for loop.Sleep(ctx, time.Second) == nil && yield([]byte("."), nil) {
			}
			yield([]byte("bye"), nil)
		}})
		done := make(chan error, 1)
		time.AfterFunc(2500*time.Millisecond, func() { done <- server.Shutdown(w.ctx) })
		if got, err := collect(testsvc.NewProbeClient(w.peer(server)).Download(w.ctx, nil)); got != "..bye" || err != nil {
			w.Errorf("got %q, %v", got, err)
		}
		w.ok(<-done)
	})
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	inWorld(t, func(w *world) {
		var runs, calls atomic.Int64
		funcs := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
			runs.Add(1)
			return nil, loop.Sleep(ctx, 50*time.Millisecond)
		}}
		addrs := []string{"m:1", "m:2", "m:3"}
		var servers []*rpc.Node
		for _, addr := range addrs {
			servers = append(servers, w.serverAt(addr, rpc.OnLoop, funcs))
		}
		group := w.node().Group(addrs...)
		var (
			stop    atomic.Bool
			callers sync.WaitGroup
		)
		for range 20 {
			callers.Go(func() {
				for !stop.Load() {
					calls.Add(2)
					if err := errors.Join(testsvc.NewProbeClient(group).Note(w.ctx, nil), w.echo(group, "")); err != nil {
						w.Error(err)
						return
					}
				}
			})
		}
		for i, addr := range addrs {
			time.Sleep(time.Second)
			w.ok(servers[i].Shutdown(w.ctx))
			time.Sleep(time.Second)
			w.serverAt(addr, rpc.OnLoop, funcs)
		}
		stop.Store(true)
		callers.Wait()
		w.ok(group.Flush(w.ctx))
		if synctest.Wait(); runs.Load() != calls.Load() {
			w.Errorf("%d calls ran %d times", calls.Load(), runs.Load())
		}
	})
}

func TestMaxConnectionAgeLosesAndReordersNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		var started record
		callers := map[*rpc.Peer]bool{}
		peer := w.peer(w.server(rpc.OnLoop, func(ctx context.Context, data []byte) ([]byte, error) {
			callers[rpc.Caller(ctx)] = true
			time.Sleep(12 * time.Millisecond) // so that calls queue up
			_, _ = started.handler(ctx, data)
			return nil, loop.Sleep(ctx, 3*time.Second)
		}, rpc.MaxConnectionAge(time.Second)))
		var (
			want  []string
			calls []*rpc.Future[[]byte]
		)
		for i := range 600 {
			want = append(want, strconv.Itoa(i))
			calls = append(calls, w.start(w.ctx, peer, want[i]))
			time.Sleep(10 * time.Millisecond)
		}
		for _, call := range calls {
			w.ok(w.outcome(call))
		}
		if w.saw(&started, want...); len(callers) < 5 {
			w.Errorf("there were %d connections", len(callers))
		}
	})
}

func TestRedialBacksOffAndRecovers(t *testing.T) {
	inWorld(t, func(w *world) {
		peer := w.node().Peer("m:1")
		attempts := 0
		for began := time.Now(); time.Since(began) < time.Minute; attempts++ {
			w.fails(w.echo(peer, ""), rpc.Unavailable, notExecuted)
		}
		if attempts < 30 || attempts > 70 {
			w.Errorf("%d attempts in a minute", attempts)
		}
		w.serverAt("m:1", rpc.OnLoop, testsvc.Funcs{})
		w.ok(w.echo(peer, ""))
	})
}

func TestPingsKeepAnIdleConnectionAndNoticeASilentOne(t *testing.T) {
	runWorld(t, true, func(w *world) {
		peer := w.peer(w.server(rpc.Parallel, untilCancelled))
		call := w.start(w.ctx, peer, "")
		if time.Sleep(time.Hour); call.Ready() {
			w.Fatal(w.outcome(call))
		}
		w.hold(true, true)
		began := time.Now()
		if w.fails(w.outcome(call), rpc.Unavailable, mayHaveRun, "nothing was heard"); time.Since(began) > 10*time.Second {
			w.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestCloseReleasesShutdown(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				server := w.server(mode, w.gated)
				w.start(w.ctx, w.peer(server), "")
				synctest.Wait()
				w.after(time.Minute, func() { server.Close() })
				began := time.Now()
				w.fails(server.Shutdown(w.ctx), rpc.Canceled, mayHaveRun, "1 incoming calls", "the node is closed")
				if w.ok(server.Shutdown(w.ctx)); time.Since(began) != time.Minute {
					w.Errorf("Shutdown returned %v after Close began", time.Since(began)-time.Minute)
				}
			})
		})
	}
}

func TestACallThatShutdownWaitsForCanBeCalledBack(t *testing.T) {
	type wayBack func(ctx context.Context, server *rpc.Node, addr string) (context.Context, *rpc.Peer)
	byAddress := func(ctx context.Context, server *rpc.Node, addr string) (context.Context, *rpc.Peer) {
		return ctx, server.Peer(addr)
	}
	ways := map[string]struct {
		back          wayBack
		dialledBefore bool
	}{
		"through Caller, with any context": {back: func(ctx context.Context, _ *rpc.Node, _ string) (context.Context, *rpc.Peer) {
			return context.Background(), rpc.Caller(ctx)
		}},
		"at its address":                     {byAddress, true},
		"at its address, for the first time": {byAddress, false},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var reports record
				leaver := w.server(rpc.OnLoop, reports.handler)
				var server *rpc.Node
				server = w.server(rpc.Parallel, func(ctx context.Context, _ []byte) ([]byte, error) {
					ctx, peer := way.back(ctx, server, leaver.Addr())
					for _, report := range []string{"1", "2", "3"} {
						time.Sleep(10 * time.Second)
						if _, err := testsvc.NewProbeClient(peer).Echo(ctx, []byte(report)); err != nil {
							return nil, err
						}
					}
					return nil, nil
				})
				if way.dialledBefore {
					w.ok(server.Peer(leaver.Addr()).Connect(w.ctx))
				}
				call, ended := w.start(w.ctx, leaver.Peer(server.Addr()), ""), make(chan error)
				synctest.Wait()
				go func() { ended <- leaver.Shutdown(w.ctx) }()
				time.Sleep(15 * time.Second)
				w.fails(w.echo(w.peer(leaver), "stranger"), rpc.Unavailable, notExecuted, "shutting down")
				w.ok(w.outcome(call))
				w.ok(<-ended)
				w.saw(&reports, "1", "2", "3")
			})
		})
	}
}
