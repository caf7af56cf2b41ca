package rpc_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

func usage(node *rpc.Node) observe.Usage { return (*engine.Node)(node).Usage() }

func TestSizeLimitsNameTheSizeTheLimitAndTheSide(t *testing.T) {
	inWorld(t, func(w *world) {
		small := rpc.Limit(rpc.Limits{Message: 100_000, Metadata: 100})
		grow := func(ctx context.Context, data []byte) ([]byte, error) {
			if string(data) == "metadata" {
				return nil, rpc.AddResponseMetadata(ctx, "k", padded("", 200))
			}
			return append(data, data...), nil
		}
		strictServer, strictClient := w.peer(w.server(rpc.OnLoop, grow, small)), w.peer(w.server(rpc.OnLoop, grow), small)
		for _, c := range []struct {
			peer              *rpc.Peer
			request, response string
		}{{strictServer, "receiver's", "sender's"}, {strictClient, "sender's", "receiver's"}} {
			w.fails(w.echo(c.peer, padded("", 100_000)), rpc.ResourceExhausted, notExecuted, "100004", c.request+" limit of 100000")
			w.fails(w.echo(c.peer, padded("", 60_000)), rpc.ResourceExhausted, mayHaveRun, "120004", c.response+" limit of 100000")
			w.fails(w.outcome(w.start(rpc.WithMetadata(w.ctx, "k", padded("", 200)), c.peer, "")), rpc.ResourceExhausted, notExecuted, "206", c.request+" limit of 100")
			w.fails(w.echo(c.peer, "metadata"), rpc.ResourceExhausted, mayHaveRun, "206", c.response+" limit of 100")
			_, err := testsvc.NewProbeClient(c.peer).Upload(w.ctx, itemsOf(nil, padded("", 100_000)))
			w.fails(err, rpc.ResourceExhausted, mayHaveRun, "100004", c.request)
			w.ok(w.echo(c.peer, padded("", 49_000)))
		}
		for _, bad := range []rpc.Limits{{Handlers: -1}, {Metadata: 2 << 20}} {
			if _, err := rpc.NewNode(rpc.NewKey(), rpc.Limit(bad)); err == nil {
				w.Errorf("%+v was accepted", bad)
			}
		}
	})
}

func TestCallsWaitForHandlersAndOtherCountLimitsRefuse(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.server(rpc.Parallel, w.gated, rpc.Limit(rpc.Limits{Handlers: 3, ConnectionHandlers: 2, ConnectionStreams: 1, Connections: 2}))
		a, b := w.peer(server), w.peer(server)
		sender := rpc.NewSender[[]byte](w.ctx)
		go func() { _, _ = testsvc.NewProbeClient(a).Upload(w.ctx, sender.Seq()) }()
		synctest.Wait()
		_, err := collect(testsvc.NewProbeClient(a).Download(w.ctx, nil))
		w.fails(err, rpc.ResourceExhausted, notExecuted, "1 streams")
		w.start(w.ctx, a, "")
		synctest.Wait()
		overConnection := w.start(w.ctx, a, "")
		w.start(w.ctx, b, "")
		synctest.Wait()
		overNode := w.start(w.ctx, b, "")
		if time.Sleep(time.Hour); usage(server).Incoming != 5 || overConnection.Ready() || overNode.Ready() {
			w.Errorf("the server has %+v", usage(server))
		}
		third := w.peer(server)
		w.fails(w.echo(third, ""), rpc.ResourceExhausted, notExecuted, "2 connections")
		w.open()
		w.ok(w.outcome(overConnection))
		w.ok(w.outcome(overNode))
		b.Disconnect()
		synctest.Wait()
		w.ok(w.echo(third, ""))
		w.ok(w.echo(a, ""))
	})
}

func TestAFullSendQueueBlocksAGoroutineAndFailsAFiber(t *testing.T) {
	inWorld(t, func(w *world) {
		server, healthy := w.server(rpc.OnLoop, w.gated), w.server(rpc.OnLoop, nil)
		client := w.node(rpc.Limit(rpc.Limits{QueuedBytes: 1 << 20}))
		peer := client.Peer(server.Addr())
		var sent atomic.Int64
		go func() {
			for range 1000 {
				if err := testsvc.NewProbeClient(peer).Note(w.ctx, make([]byte, 20_000)); err != nil {
					w.Error(err)
				}
				sent.Add(1)
			}
		}()
		synctest.Wait()
		if n, held := sent.Load(), usage(server).Memory; n > 300 || held > 5<<20 {
			w.Fatalf("%d calls were taken, and the server holds %d bytes", n, held)
		}
		w.onLoop(client, func(context.Context) {
			w.fails(w.echo(peer, ""), rpc.ResourceExhausted, notExecuted, "send queue", "1048576")
			w.fails(testsvc.NewProbeClient(peer).Note(w.ctx, nil), rpc.ResourceExhausted, notExecuted)
		})
		group := client.Group(server.Addr(), healthy.Addr())
		replies, err := testsvc.NewProbeBroadcast(group).Echo(w.ctx, nil).All(w.ctx)
		w.fails(err, rpc.ResourceExhausted, mayHaveRun, "1 of 2")
		w.fails(replies[0].Err, rpc.ResourceExhausted, notExecuted)
		w.fails(testsvc.NewProbeBroadcast(group).Note(w.ctx, nil), rpc.ResourceExhausted, mayHaveRun, server.Addr())
		w.ok(w.echo(group, ""))
		w.fails(w.echo(rpc.With(peer, rpc.Timeout(time.Second)), ""), rpc.DeadlineExceeded, notExecuted)
		w.open()
		synctest.Wait()
		if w.ok(peer.Flush(w.ctx)); sent.Load() != 1000 {
			w.Errorf("%d calls were sent", sent.Load())
		}
	})
}

func TestRepliesDoNotPileUpForASlowLink(t *testing.T) {
	for _, size := range []int{30_000, 1 << 20} {
		runWorld(t, false, func(w *world) {
			blob := make([]byte, size)
			server := w.server(rpc.OnLoop, func(context.Context, []byte) ([]byte, error) { return blob, nil })
			peer := w.peer(server)
			w.ok(w.echo(peer, ""))
			hold := func(held bool) {
				w.network.Each(func(l memnet.Link) { l.Hold(0, true, held); l.Hold(1, true, held) })
			}
			hold(true)
			var pending sync.WaitGroup
			for range 80 << 20 / size {
				pending.Add(1)
				testsvc.NewProbeAsync(peer).Echo(w.ctx, nil, func(_ []byte, err error) {
					if pending.Done(); err != nil {
						w.Error(err)
					}
				})
			}
			synctest.Wait()
			if held := usage(server).Memory; held > 35<<20 {
				w.Errorf("the server holds %d bytes", held)
			}
			w.ok(w.echo(w.peer(server), ""))
			hold(false)
			pending.Wait()
		})
	}
}

func TestAGreedyPeerLeavesMemoryForOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.server(rpc.Parallel, w.gated, rpc.Limit(rpc.Limits{Memory: 8 << 20}))
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel)
		greedy := w.peer(server)
		w.fails(w.echo(greedy, padded("", 9<<20)), rpc.ResourceExhausted, notExecuted, "memory limit of 8388608")
		for range 20 {
			w.start(w.ctx, greedy, padded("", 1<<20))
		}
		synctest.Wait()
		_, err := testsvc.NewOtherClient(w.peer(server)).Echo(w.ctx, make([]byte, 1<<20))
		if w.ok(err); usage(server).Memory > 5<<20 {
			w.Errorf("the server holds %d bytes", usage(server).Memory)
		}
	})
}

func TestCallbacksDoNotPileUpForAStalledLoop(t *testing.T) {
	runWorld(t, false, func(w *world) {
		client := w.node()
		client.Go(func(context.Context) { <-w.gate })
		synctest.Wait()
		async := testsvc.NewProbeAsync(client.Peer("nowhere:1"))
		ended, cancel := context.WithCancel(w.ctx)
		cancel()
		for range 1 << 16 {
			async.Echo(ended, nil, func([]byte, error) {})
		}
		var events record
		go func() {
			async.Echo(w.ctx, nil, func([]byte, error) {})
			events.add("taken")
		}()
		w.saw(&events)
		w.open()
		w.saw(&events, "taken")
	})
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMixedCallsLeaveNothingBehind(t *testing.T) {
	runWorld(t, false, func(w *world) {
		funcs := testsvc.Funcs{
			Call: func(ctx context.Context, data []byte) ([]byte, error) {
				switch data[0] {
				case 'p':
					panic("planned")
				case 's':
					return nil, loop.Sleep(ctx, time.Hour)
				}
				return data, nil
			},
			OnDownload: func(ctx context.Context, data []byte, yield func([]byte, error) bool) {
				for yield(data, loop.Sleep(ctx, time.Millisecond)) {
				}
			},
		}
		quiet := rpc.Logger(slog.New(slog.DiscardHandler))
		nodes := []*rpc.Node{w.node(), w.serverAt(":0", rpc.OnLoop, funcs, quiet), w.serverAt(":0", rpc.Parallel, funcs, quiet)}
		group := nodes[0].Group(nodes[1].Addr(), nodes[2].Addr())
		var made atomic.Int64
		mix := func(ctx context.Context, random *rand.Rand) {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
			defer cancel()
			data := []byte(padded([]string{"ok", "ok", "ok", "sleep", "sleep", "panic"}[random.IntN(6)], 8))
			if random.IntN(200) == 0 {
				data = append(data, make([]byte, 100_000)...)
			}
			client := testsvc.NewProbeClient(group)
			switch made.Add(1); random.IntN(7) {
			case 0:
				_, _ = client.Echo(ctx, data)
			case 1:
				testsvc.NewProbeAsync(group).Echo(ctx, data, func([]byte, error) {})
			case 2:
				_, _ = testsvc.NewProbeBroadcast(group).Echo(ctx, data).First(ctx)
			case 3:
				_ = client.Note(ctx, data)
			case 4:
				_ = takeOne(client.Download(ctx, data))
			case 5:
				_, _ = client.Upload(ctx, rpc.NewSender[[]byte](ctx).Seq())
			default:
				_, _ = collect(client.Chat(ctx, itemsOf(testsvc.ErrMissing, string(data))))
			}
		}
		settle := func(calls int) (goroutines, heap int) {
			var callers sync.WaitGroup
			for i := range 20 {
				work := func(ctx context.Context) {
					random := rand.New(rand.NewPCG(uint64(i), 0))
					for range calls / 20 {
						mix(ctx, random)
					}
				}
				callers.Go(func() {
					if i%2 == 0 {
						work(w.ctx)
					} else {
						_ = nodes[0].Do(w.ctx, func(ctx context.Context) error { work(ctx); return nil })
					}
				})
			}
			callers.Wait()
			time.Sleep(time.Minute)
			synctest.Wait()
			return runtime.NumGoroutine(), liveHeap()
		}
		goroutines, heap := settle(2000)
		goroutinesAfter, heapAfter := settle(100_000)
		if made.Load() != 102_000 || goroutinesAfter > goroutines+2 || heapAfter > heap+1<<20 {
			w.Errorf("after %d calls, goroutines went from %d to %d and the heap from %d to %d", made.Load(), goroutines, goroutinesAfter, heap, heapAfter)
		}
		for _, node := range nodes {
			u := usage(node)
			if u.Connections, u.Accepting = 0, 0; u != (observe.Usage{}) {
				w.Errorf("a node still has %+v", u)
			}
		}
	})
}

func TestBackedUpLargeRepliesHoldNoOtherParallelMethod(t *testing.T) {
	runWorld(t, false, func(w *world) {
		blob := make([]byte, 9<<20)
		server := w.server(rpc.Parallel, func(context.Context, []byte) ([]byte, error) { return blob, nil })
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel)
		peer := w.peer(server)
		w.ok(w.echo(peer, ""))
		w.network.Each(func(l memnet.Link) { l.Hold(1, true, true) })
		for range 6 {
			w.start(w.ctx, peer, "")
			synctest.Wait()
		}
		_, err := testsvc.NewOtherClient(peer).Echo(w.ctx, nil)
		w.ok(err)
	})
}

func TestFinishedCallsDoNotWaitInMemoryForTheirDeadline(t *testing.T) {
	runWorld(t, false, func(w *world) {
		last := testsvc.NewProbeClient(w.peer(w.server(rpc.OnLoop, nil)))
		target := rpc.With(w.peer(w.server(rpc.OnLoop, last.Echo)), rpc.Timeout(time.Hour))
		w.ok(w.echo(target, ""))
		before := liveHeap()
		for range 10_000 {
			w.ok(w.echo(target, ""))
		}
		liveHeap()
		time.Sleep(time.Minute)
		if grew := liveHeap() - before; grew > 1<<20 {
			w.Errorf("the heap grew by %d", grew)
		}
	})
}

func TestOneLargeMessageDoesNotSizeTheBuffersOfSmallOnes(t *testing.T) {
	runWorld(t, false, func(w *world) {
		var message call.Message[[]byte]
		method := desc.NewMethod(desc.MethodSpec{Service: &desc.Service{Name: "Slow"}, Name: "Put"})
		call.Describe(&message, call.Request, method, wire.NewCodec(func(dst, v []byte, _ wire.Options) ([]byte, error) {
			time.Sleep(time.Second) // so that the encodings overlap
			return append(dst, v...), nil
		}, nil))
		node := (*engine.Node)(w.node())
		encode := func(size int) {
			if _, err := call.Encode(&message, node, make([]byte, size)); err != nil {
				w.Error(err)
			}
		}
		encode(4 << 20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var encoders sync.WaitGroup
		for range 100 {
			encoders.Go(func() { encode(10) })
		}
		encoders.Wait()
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 6<<20 {
			w.Errorf("the small messages allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
		}
	})
}
