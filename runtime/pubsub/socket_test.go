package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// fanOut sends events as fast as it can over real sockets, past a subscriber that
// chooses none, and returns how many the others have lost.
func fanOut(t testing.TB, semantics pubsub.Semantics, transport rpc.NodeOption, subscribers, events int) (lost int) {
	ctx, key := t.Context(), rpc.NewKey()
	start := func() *rpc.Node {
		node := must(rpc.NewNode(key, transport))
		t.Cleanup(func() { node.Close() })
		return node
	}
	hub := start()
	must(pubsub.Serve(hub, semantics))
	check(hub.Listen("127.0.0.1:0"))
	connect := func() *pubsub.Client { return must(pubsub.Connect(ctx, start(), hub.Addr(), "")) }

	orders := pubsub.NewTopic("orders", testevents.OrderCodec())
	must(orders.Subscribe(ctx, connect(), pubsub.Pool(pubsub.FIFO, 10)))
	var all sync.WaitGroup
	losses := make([]int, subscribers)
	for i := range losses {
		s := must(orders.Subscribe(ctx, connect()))
		all.Go(func() {
			for got, last := 0, -1; got+losses[i] < events; {
				e, err := s.Choose(ctx)
				if err != nil {
					loss, _ := errors.AsType[*pubsub.Loss](err)
					losses[i] += loss.Count
					continue
				}
				if e.Value.ID <= last {
					t.Errorf("%d came after %d", e.Value.ID, last)
				}
				got, last = got+1, e.Value.ID
				e.Ack()
			}
		})
	}
	publisher, note := connect(), strings.Repeat("x", 58)
	for id := range events {
		check(orders.Enqueue(ctx, publisher, testevents.Order{ID: id, Note: note}))
	}
	check(publisher.Close(ctx))
	all.Wait()
	for _, n := range losses {
		lost += n
	}
	return lost
}

func TestAStuckSubscriberHarmsNoOther(t *testing.T) {
	if lost := fanOut(t, pubsub.Semantics{}, rpc.OverTCP(), 2, 20_000) + fanOut(t, kept, rpc.OverQUIC(), 2, 20_000); lost > 0 {
		t.Errorf("%d events were lost", lost)
	}
}

func TestOnlyAllowedIdentitiesConnect(t *testing.T) {
	key := rpc.NewKey()
	hub := must(rpc.NewNode(key))
	defer hub.Close()
	must(pubsub.Serve(hub, kept, pubsub.Service(rpc.Allow("alice", "bob"))))
	check(hub.Listen("127.0.0.1:0"))
	for _, test := range []struct {
		identity, name string
		want           rpc.Code
	}{{"alice", "a", rpc.OK}, {"bob", "a", rpc.PermissionDenied}, {"bob", "b", rpc.OK}, {"carol", "c", rpc.PermissionDenied}, {"alice", "a", rpc.OK}} {
		node := must(rpc.NewNode(must(key.Issue(test.identity))))
		defer node.Close()
		if _, err := pubsub.Connect(context.Background(), node, hub.Addr(), test.name); rpc.CodeOf(err) != test.want {
			t.Errorf("%s as %q: got %v, want %v", test.identity, test.name, err, test.want)
		}
	}
}

// An operation is one event to ten subscribers.
func BenchmarkFanOut(b *testing.B) {
	for _, semantics := range []pubsub.Semantics{{}, kept} {
		b.Run(fmt.Sprint("kept=", semantics == kept), func(b *testing.B) {
			b.ReportAllocs()
			b.ReportMetric(float64(fanOut(b, semantics, rpc.OverTCP(), 10, b.N)), "lost")
		})
	}
}

func TestKeptEventsSurviveConnectionsThatKeepBreaking(t *testing.T) {
	const events = 5000
	ctx, key := t.Context(), rpc.NewKey()
	hub, node := must(rpc.NewNode(key, rpc.OverTCP())), must(rpc.NewNode(key, rpc.OverTCP()))
	defer hub.Close()
	defer node.Close()
	must(pubsub.Serve(hub, kept))
	check(hub.Listen("127.0.0.1:0"))
	c := must(pubsub.Connect(ctx, node, hub.Addr(), "c"))
	s := must(counts.Subscribe(ctx, c, pubsub.Pool(pubsub.FIFO, 100)))
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() {
		for v := range count(events) {
			if check(counts.Enqueue(ctx, c, v)); v%50 == 0 {
				check(c.Flush(ctx))
			}
		}
	})
	for want := range count(events) {
		e := must(s.Choose(ctx))
		if e.Value != want {
			t.Fatalf("got %d, want %d", e.Value, want)
		}
		if e.Ack(); want%1000 == 500 {
			node.Peer(hub.Addr()).Disconnect()
		}
	}
}

// share sends events to the four workers of a queue over real sockets, and waits until each
// is acknowledged. A worker breaks its connection whenever it has done another breakEvery.
func share(t testing.TB, events, breakEvery int) {
	ctx, key := t.Context(), rpc.NewKey()
	start := func() *rpc.Node {
		node := must(rpc.NewNode(key, rpc.OverTCP(), rpc.Logger(slog.New(slog.DiscardHandler))))
		t.Cleanup(func() { node.Close() })
		return node
	}
	hub := start()
	must(pubsub.Serve(hub, pubsub.Semantics{}))
	check(hub.Listen("127.0.0.1:0"))
	done, failed := make([]atomic.Bool, events), make(chan error, 5)
	var count atomic.Int64
	orders := pubsub.NewTopic("orders", testevents.OrderCodec())
	for range 4 {
		node := start()
		s := must(orders.Subscribe(ctx, must(pubsub.Connect(ctx, node, hub.Addr(), "")), jobs, pubsub.Tries(1000)))
		go func() {
			for n := 1; ; n++ {
				e, err := s.Choose(ctx)
				if err != nil {
					failed <- err
					return
				}
				if n%breakEvery == 0 {
					node.Peer(hub.Addr()).Disconnect()
				}
				if e.Ack(); !done[e.Value.ID].Swap(true) && count.Add(1) == int64(events) {
					failed <- nil
				}
			}
		}()
	}
	publisher, note := must(pubsub.Connect(ctx, start(), hub.Addr(), "")), strings.Repeat("x", 58)
	for id := range events {
		check(orders.Enqueue(ctx, publisher, testevents.Order{ID: id, Note: note}))
	}
	if err := errors.Join(publisher.Close(ctx), <-failed); err != nil {
		t.Error(err)
	}
}

func TestAQueueSurvivesConnectionsThatKeepBreaking(t *testing.T) { share(t, 5000, 300) }

func BenchmarkQueue(b *testing.B) {
	b.ReportAllocs()
	share(b, b.N, math.MaxInt)
}
