package rpc_test

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A tally counts the handlers that have ended, and the most that ran at once.
type tally struct{ running, most, ended atomic.Int64 }

// taking is a handler that takes d.
func (t *tally) taking(d time.Duration) handler {
	return func(ctx context.Context, _ []byte) ([]byte, error) {
		for running := t.running.Add(1); t.most.Load() < running; {
			t.most.Store(running)
		}
		defer t.ended.Add(1)
		defer t.running.Add(-1)
		return nil, loop.Sleep(ctx, d)
	}
}

// burst makes async calls from the calling goroutine, and returns how many failed.
func (w *world) burst(target rpc.Target, calls int, data []byte) (failed int) {
	var pending sync.WaitGroup
	for range calls {
		pending.Add(1)
		testsvc.NewProbeAsync(target).Echo(w.ctx, data, func(_ []byte, err error) {
			defer pending.Done()
			if err != nil {
				if failed++; rpc.CodeOf(err) != rpc.ResourceExhausted {
					w.Error(err)
				}
			}
		})
	}
	pending.Wait()
	return failed
}

func TestSendersAreSlowedAndLoseNothing(t *testing.T) {
	const senders, calls = 4, 150
	shortages := map[string]struct {
		limits rpc.Limits
		size   int
		most   int64
	}{
		"of a connection's handlers": {rpc.Limits{ConnectionHandlers: 5}, 10, senders * 5},
		"of the node's handlers":     {rpc.Limits{Handlers: 3}, 10, 3},
		"of memory":                  {rpc.Limits{Memory: 8 << 20}, 200_000, 40},
	}
	for shortage, c := range shortages {
		for name, mode := range modes {
			t.Run(shortage+"/"+name, func(t *testing.T) {
				runWorld(t, false, func(w *world) {
					var handlers tally
					server, data := w.server(mode, handlers.taking(time.Minute), rpc.Limit(c.limits)), make([]byte, c.size)
					var all sync.WaitGroup
					for i := range senders {
						node := w.node(rpc.Limit(rpc.Limits{Memory: 4 << 20}))
						target := []rpc.Target{node.Peer(server.Addr()), node.Group(server.Addr())}[i%2]
						all.Go(func() {
							for range calls {
								if err := testsvc.NewProbeClient(target).Note(w.ctx, data); err != nil {
									w.Error(err)
								}
							}
							if failed, err := w.burst(target, calls, data), node.Flush(w.ctx); failed > 0 || err != nil {
								w.Errorf("%d async calls failed, and Flush says: %v", failed, err)
							}
						})
					}
					all.Wait()
					if w.ok(server.Shutdown(w.ctx)); handlers.ended.Load() != 2*senders*calls || handlers.most.Load() > c.most {
						w.Errorf("%d handlers ran, %d of them at once", handlers.ended.Load(), handlers.most.Load())
					}
				})
			})
		}
	}
}

func TestTinyCallsWaitUnderASmallMemoryLimit(t *testing.T) {
	runWorld(t, false, func(w *world) {
		server := w.server(rpc.Parallel, new(tally).taking(time.Second), rpc.Limit(rpc.Limits{Memory: 1 << 20}))
		if failed := w.burst(w.peer(server), 3000, nil); failed > 0 {
			w.Errorf("%d calls failed", failed)
		}
	})
}

func TestAnOverloadedGroupLosesNothingWithAMember(t *testing.T) {
	const calls = 300
	for name, leaves := range map[string]time.Duration{"that is down": 0, "that shuts down": 10 * time.Second} {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				var handlers tally
				limit := rpc.Limit(rpc.Limits{Handlers: 1, Memory: 1 << 20})
				staying := w.server(rpc.Parallel, handlers.taking(time.Second+leaves), limit)
				leaving := w.server(rpc.Parallel, handlers.taking(time.Second), limit)
				node := w.node(rpc.Limit(rpc.Limits{QueuedBytes: 100_000, Memory: 2 << 20}))
				client := testsvc.NewProbeClient(node.Group(staying.Addr(), leaving.Addr()))
				w.after(leaves, func() { _ = leaving.Shutdown(w.ctx) })
				synctest.Wait()
				for range calls {
					w.ok(client.Note(w.ctx, make([]byte, 10_000)))
				}
				w.ok(node.Flush(w.ctx))
				if w.ok(staying.Shutdown(w.ctx)); handlers.ended.Load() != calls {
					w.Errorf("%d handlers ran", handlers.ended.Load())
				}
			})
		})
	}
}

func TestACallMovesToAMemberThatWasFullAtFirst(t *testing.T) {
	runWorld(t, false, func(w *world) {
		full, refusing := w.server(rpc.Parallel, w.gated, rpc.Limit(rpc.Limits{Handlers: 1, Memory: 1 << 20})), w.node()
		w.ok(refusing.Listen(":0"))
		node, data := w.node(rpc.Limit(rpc.Limits{QueuedBytes: 1})), make([]byte, 10_000)
		var sender sync.WaitGroup
		sender.Go(func() { w.burst(node.Peer(full.Addr()), 50, data) })
		synctest.Wait()
		w.ok(testsvc.NewProbeClient(node.Group(full.Addr(), refusing.Addr())).Note(w.ctx, data))
		synctest.Wait()
		w.open()
		sender.Wait()
		w.ok(node.Flush(w.ctx))
	})
}

func TestAFloodLeavesRoomForOtherPeersAndMethods(t *testing.T) {
	runWorld(t, false, func(w *world) {
		server := w.server(rpc.Parallel, new(tally).taking(time.Millisecond), rpc.Limit(rpc.Limits{Handlers: 2, ConnectionHandlers: 2}))
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel)
		flooder := w.peer(server)
		for range 1000 {
			w.ok(testsvc.NewProbeClient(flooder).Note(w.ctx, nil))
		}
		for _, peer := range []*rpc.Peer{flooder, w.peer(server)} {
			_, err := testsvc.NewOtherClient(rpc.With(peer, rpc.Timeout(50*time.Millisecond))).Echo(w.ctx, nil)
			w.ok(err)
		}
	})
}

// ring returns nodes whose handlers pass a call on to the next, for as many hops as its request has bytes.
func (w *world) ring(size int, mode rpc.Mode, call func(context.Context, func(context.Context) error) error, last handler) []*rpc.Node {
	nodes := make([]*rpc.Node, size)
	for i := range nodes {
		nodes[i] = w.server(mode, func(ctx context.Context, hops []byte) ([]byte, error) {
			if len(hops) == 0 {
				return last(ctx, nil)
			}
			next := testsvc.NewProbeClient(nodes[i].Peer(nodes[(i+1)%size].Addr()))
			return nil, call(ctx, func(ctx context.Context) error { _, err := next.Echo(ctx, hops[1:]); return err })
		}, rpc.Limit(rpc.Limits{ConnectionHandlers: 8}))
	}
	return nodes
}

func withItsContext(ctx context.Context, call func(context.Context) error) error { return call(ctx) }

func TestSlowChainsAndCallbacksAreNoDeadlock(t *testing.T) {
	for name, c := range map[string]struct{ nodes, hops int }{"A, B, A": {2, 1}, "A, B, C, D, E": {5, 3}} {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				nodes := w.ring(c.nodes, rpc.OnLoop, withItsContext, new(tally).taking(20*time.Second))
				var senders sync.WaitGroup
				for _, from := range []*rpc.Node{nodes[0], w.node()} {
					senders.Go(func() {
						if failed := w.burst(from.Peer(nodes[1].Addr()), 100, make([]byte, c.hops)); failed > 0 {
							w.Errorf("%d calls failed", failed)
						}
					})
				}
				senders.Wait()
			})
		})
	}
}

func TestCallsThatNoHandlerWaitsForAreNoDeadlock(t *testing.T) {
	for _, kind := range []string{"one-way", "async"} {
		t.Run(kind, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				var (
					node *rpc.Node
					ran  atomic.Int64
				)
				node = w.server(rpc.OnLoop, func(ctx context.Context, hops []byte) ([]byte, error) {
					ran.Add(1)
					self := node.Peer(node.Addr())
					if len(hops) > 0 && kind == "one-way" {
						_ = testsvc.NewProbeClient(self).Note(ctx, hops[1:])
					}
					err := loop.Sleep(ctx, 5*time.Second)
					if len(hops) > 0 && kind == "async" {
						testsvc.NewProbeAsync(self).Echo(ctx, hops[1:], nil)
					}
					return nil, err
				}, rpc.Limit(rpc.Limits{Handlers: 2}))
				for range 6 {
					w.ok(testsvc.NewProbeClient(node.Peer(node.Addr())).Note(w.ctx, make([]byte, 2)))
				}
				if time.Sleep(time.Minute); ran.Load() != 18 {
					w.Errorf("%d of 18 handlers ran", ran.Load())
				}
			})
		})
	}
}

func TestHandlersThatWaitForTheirOneWayCallsDoNotHang(t *testing.T) {
	for name, notes := range map[string]int{"in Flush": 1, "at a full send queue": 50} {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				var node *rpc.Node
				node = w.server(rpc.Parallel, func(ctx context.Context, data []byte) ([]byte, error) {
					if len(data) > 0 {
						return nil, nil
					}
					for range notes {
						_ = testsvc.NewProbeClient(node.Peer(node.Addr())).Note(ctx, make([]byte, 10_000))
					}
					return nil, node.Flush(ctx)
				}, rpc.Limit(rpc.Limits{Handlers: 1, Memory: 1 << 20, QueuedBytes: 20_000}))
				began := time.Now()
				if err := w.echo(w.peer(node), ""); rpc.CodeOf(err) != rpc.ResourceExhausted || time.Since(began) > 5*time.Second {
					w.Errorf("got %v after %v", err, time.Since(began))
				}
			})
		})
	}
}

func TestHandlersThatWaitForEachOtherFailAndDoNotHang(t *testing.T) {
	ways := map[string]struct {
		call   func(context.Context, func(context.Context) error) error
		within time.Duration
	}{
		"with the handler's context": {withItsContext, 20 * time.Second},
		"with another context": {func(_ context.Context, call func(context.Context) error) error {
			return call(context.Background())
		}, 20 * time.Second},
		"from another goroutine": {func(_ context.Context, call func(context.Context) error) error {
			result, complete := loop.NewFuture[int]()
			go func() { complete(0, call(context.Background())) }()
			_, err := result.Await(context.Background())
			return err
		}, 10 * time.Minute},
		"inside Blocking": {func(_ context.Context, call func(context.Context) error) error {
			return loop.Blocking(func() error { return call(context.Background()) })
		}, 20 * time.Second},
	}
	for way, c := range ways {
		for name, mode := range modes {
			t.Run(way+"/"+name, func(t *testing.T) {
				for size := 1; size <= 3; size++ {
					runWorld(t, false, func(w *world) {
						nodes, began := w.ring(size, mode, c.call, testsvc.Funcs{}.Echo), time.Now()
						peer, hops := nodes[size-1].Peer(nodes[0].Addr()), make([]byte, 2*size)
						w.burst(peer, 500, hops)
						if took := time.Since(began); took > c.within {
							w.Errorf("a ring of %d took %v", size, took)
						}
						if failed := w.burst(peer, 2, hops); failed > 0 {
							w.Errorf("%d calls failed after the burst", failed)
						}
					})
				}
			})
		}
	}
}

func TestPausedReadersHoldBackOnlyTheirSenders(t *testing.T) {
	const memory = 16 << 20
	loads := map[string]struct{ servers, streams, items, size int }{
		"small items":              {1, 100, 100, 4096},
		"middling items":           {1, 200, 3, 60_000},
		"large items":              {1, 40, 3, 1 << 20},
		"streams that end at once": {1, 200, 2, 100_000},
		"paused at the last item":  {1, 200, 1, 100_000},
		"many peers":               {10, 100, 20, 20_000},
	}
	for name, c := range loads {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				item := make([]byte, c.size)
				source := testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
					for i := 0; i < c.items && yield(item, nil); i++ {
					}
				}}
				node := w.node(rpc.Limit(rpc.Limits{Memory: memory}))
				group := node.Group()
				for range c.servers {
					group.Add(node.Peer(w.serverAt(":0", rpc.Parallel, source).Addr()))
				}
				read := func(pause func()) {
					count := 0
					for _, err := range testsvc.NewProbeClient(group).Download(w.ctx, nil) {
						if count++; err != nil {
							w.Error(err)
						}
						pause()
					}
					if count != c.items {
						w.Errorf("%d items came", count)
					}
				}
				var readers sync.WaitGroup
				for range c.streams {
					readers.Go(func() { read(func() { <-w.gate }) })
					synctest.Wait()
				}
				if held := usage(node).Memory; held < memory/32 && c.items > 1 || held > memory*3/4 {
					w.Errorf("the paused readers hold %d bytes", held)
				}
				read(func() {})
				w.open()
				readers.Wait()
				if synctest.Wait(); usage(node).Memory != 0 {
					w.Errorf("%d bytes are still counted", usage(node).Memory)
				}
			})
		})
	}
}

func TestABusyLoopsReadersHoldBackTheirSenders(t *testing.T) {
	runWorld(t, false, func(w *world) {
		const streams, items = 100, 5
		item := make([]byte, 200_000)
		source := testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
			for i := 0; i < items && yield(item, nil); i++ {
			}
		}}
		node := w.node(rpc.Limit(rpc.Limits{Memory: 16 << 20}))
		client := testsvc.NewProbeClient(node.Peer(w.serverAt(":0", rpc.Parallel, source).Addr()))
		var readers sync.WaitGroup
		readers.Add(streams)
		for range streams {
			node.Go(func(ctx context.Context) {
				defer readers.Done()
				for _, err := range client.Download(ctx, nil) {
					if err != nil {
						w.Error(err)
					}
					time.Sleep(time.Millisecond) // holds the loop
				}
			})
		}
		readers.Wait()
	})
}

func TestPausedHandlersHoldBackOnlyTheirUploads(t *testing.T) {
	inWorld(t, func(w *world) {
		sink := testsvc.Funcs{OnUpload: func(ctx context.Context, items iter.Seq2[[]byte, error]) ([]byte, error) {
			<-w.gate
			return testsvc.Funcs{}.Upload(ctx, items)
		}}
		client := testsvc.NewProbeClient(w.peer(w.serverAt(":0", rpc.Parallel, sink, rpc.Limit(rpc.Limits{Memory: 16 << 20}))))
		var senders sync.WaitGroup
		item := padded("", 10_000)
		for range 500 {
			senders.Go(func() {
				if joined, err := client.Upload(w.ctx, itemsOf(nil, item, item, item)); err != nil || len(joined) != 3*len(item) {
					w.Errorf("%d bytes arrived: %v", len(joined), err)
				}
			})
		}
		synctest.Wait()
		w.open()
		senders.Wait()
	})
}

func TestRepliesDoNotPileUpForSlowCallbacks(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				const calls, memory = 1000, 32 << 20
				blob := make([]byte, 200_000)
				var started atomic.Int64
				// Replies take time, as on a network. In memory they could all outrun the request to pause.
				server := w.server(mode, func(context.Context, []byte) ([]byte, error) {
					time.Sleep(time.Duration(1+started.Add(1)/10) * time.Microsecond)
					return blob, nil
				})
				testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel)
				client := w.node(rpc.Limit(rpc.Limits{Memory: memory}))
				client.Go(func(context.Context) { <-w.gate })
				peer, failed, before := client.Peer(server.Addr()), make(chan int), liveHeap()
				go func() { failed <- w.burst(peer, calls, nil) }()
				time.Sleep(100 * time.Millisecond)
				if grew := liveHeap() - before; grew > memory {
					w.Errorf("the heap grew by %d bytes", grew)
				}
				_, err := testsvc.NewOtherClient(peer).Echo(w.ctx, nil)
				w.ok(err)
				w.open()
				if count := <-failed; count > 0 {
					w.Errorf("%d calls failed", count)
				}
			})
		})
	}
}

func TestABurstOfLargeRepliesStaysWithinTheCallersMemory(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				blob := make([]byte, 200_000)
				server := w.server(mode, func(ctx context.Context, _ []byte) ([]byte, error) { return blob, loop.Sleep(ctx, time.Second) })
				if failed := w.burst(w.peer(server, rpc.Limit(rpc.Limits{Memory: 8 << 20})), 300, nil); failed > 0 {
					w.Errorf("%d calls failed", failed)
				}
			})
		})
	}
}
