package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestPools(t *testing.T) {
	for _, test := range []struct {
		semantics pubsub.Semantics
		order     pubsub.PoolOrder
		size      int
		want      string
	}{
		{order: pubsub.FIFO, size: 5, want: "11 32 23 34 15"},
		{order: pubsub.Stack, size: 5, want: "15 34 23 32 11"},
		{order: pubsub.ByPriority, size: 5, want: "32 34 23 11 15"},
		{order: pubsub.FIFO, size: 3, want: "lost:2 11 32 23"},
		{order: pubsub.Stack, size: 3, want: "lost:2 15 34 23"},
		{order: pubsub.ByPriority, size: 3, want: "lost:2 32 34 23"},
		{kept, pubsub.FIFO, 2, "11 32 23 34 15"},
		{kept, pubsub.Stack, 1, "11 32 23 34 15"},
		{kept, pubsub.ByPriority, 5, "32 34 23 11 15"},
	} {
		onBus(t, test.semantics, pubsub.Limits{}, func(b *bus) {
			c := b.client("")
			s := b.subscribe(c, pubsub.Pool(test.order, test.size))
			for _, v := range []count{11, 32, 23, 34, 15} {
				check(counts.Enqueue(b.Context(), c, v, pubsub.Priority(int(v/10))))
			}
			check(c.Flush(b.Context()))
			if s.Len() != test.size {
				b.Errorf("a pool of %d holds %d", test.size, s.Len())
			}
			b.expect(s, test.want)
		})
	}
}

func TestWhatMakesRoom(t *testing.T) {
	for semantics, wants := range map[pubsub.Semantics][2]string{{}: {"2", "3"}, kept: {"", "2 3"}} {
		onBus(t, semantics, pubsub.Limits{}, func(b *bus) {
			c := b.client("")
			s := b.subscribe(c, pubsub.Pool(pubsub.Stack, 1))
			b.publish(c, 1)
			e := must(s.Choose(b.Context()))
			b.publish(c, 2)
			b.expect(s, wants[0])
			e.Ack()
			b.publish(c, 3)
			e.Ack() // its slot now holds another event
			b.expect(s, wants[1])
		})
	}
}

func TestABestEffortSubscriberNeedNotAcknowledge(t *testing.T) {
	for _, order := range []pubsub.PoolOrder{pubsub.FIFO, pubsub.Stack, pubsub.ByPriority} {
		onBus(t, pubsub.Semantics{IdleTime: 10 * time.Second}, pubsub.Limits{}, func(b *bus) {
			s, publisher := b.subscribe(b.client("s"), pubsub.Pool(order, 2)), b.client("p")
			for v := range count(10) {
				time.Sleep(9 * time.Second)
				b.publish(publisher, v)
				if e, err := s.Choose(b.Context()); err != nil || e.Value != v || s.Len() != 0 {
					b.Fatalf("got %d and %v, want %d, and the pool holds %d", e.Value, err, v, s.Len())
				}
			}
		})
	}
}

func TestAReconnectRedeliversWhatWasNotAcknowledged(t *testing.T) {
	for semantics, want := range map[pubsub.Semantics]string{{}: "3 4", kept: "2' 3 4"} {
		onBus(t, semantics, pubsub.Limits{}, func(b *bus) {
			node := b.network.Node("")
			c := b.clientOn(node, "s")
			s := b.subscribe(c)
			b.publish(c, 1, 2, 3)
			first := must(s.Choose(b.Context()))
			must(s.Choose(b.Context()))
			node.Peer(b.hub.Addr()).Disconnect()
			first.Ack()
			b.publish(c, 4)
			b.expect(s, want)
		})
	}
}

func TestTheNextClientOfANameContinues(t *testing.T) {
	for how, depart := range map[string]func(*rpc.Node, *pubsub.Client) error{
		"close":    func(_ *rpc.Node, c *pubsub.Client) error { return c.Close(context.Background()) },
		"shutdown": func(n *rpc.Node, _ *pubsub.Client) error { return n.Shutdown(context.Background()) },
		"crash": func(n *rpc.Node, c *pubsub.Client) error {
			return errors.Join(c.Flush(context.Background()), n.Close())
		},
	} {
		t.Run(how, func(t *testing.T) {
			onBus(t, kept, pubsub.Limits{Backlog: 2}, func(b *bus) {
				node, publisher := b.network.Node(""), b.client("p")
				c := b.clientOn(node, "s")
				old := b.subscribe(c, pubsub.Pool(pubsub.Stack, 3))
				b.publish(publisher, 1, 2, 3)
				check(c.Flush(b.Context()))
				must(old.Choose(b.Context()))
				must(old.Choose(b.Context())).Ack()
				check(depart(node, c))
				b.is(errOf(old.Choose(b.Context())), pubsub.ErrClosed)
				b.is(counts.Publish(b.Context(), c, 0), pubsub.ErrClosed)
				time.Sleep(time.Hour)
				b.publish(publisher, 4, 5, 6, 7, 8)

				c = b.client("s")
				b.fails(errOf(pubsub.NewTopic("counts", testevents.RefundCodec()).Subscribe(b.Context(), c)), rpc.FailedPrecondition, "testevents.Count")
				s := b.subscribe(c, pubsub.Pool(pubsub.FIFO, 1))
				b.expect(s, "lost:2 1' 3' 4 5 6")
				check(c.Close(b.Context()))
				b.expect(b.subscribe(b.client("s")), "")
				if old.Continued() || !s.Continued() {
					b.Errorf("Continued is %v and then %v", old.Continued(), s.Continued())
				}
			})
		})
	}
}

func TestANewClientReplacesTheOld(t *testing.T) {
	for semantics, want := range map[pubsub.Semantics]string{{}: "", kept: "1'"} {
		onBus(t, semantics, pubsub.Limits{}, func(b *bus) {
			old := b.client("s")
			s := b.subscribe(old)
			b.publish(old, 1)
			b.expect(b.subscribe(b.client("s")), want)
			b.is(errOf(s.Choose(b.Context())), pubsub.ErrReplaced)
			b.is(counts.Publish(b.Context(), old, 2), pubsub.ErrReplaced)
		})
	}
}

func TestSubscribersThatHoardLoseAlone(t *testing.T) {
	const events, hoarders = 150, 20
	onBus(t, kept, pubsub.Limits{Memory: 1 << 20}, func(b *bus) {
		// Each has its own topic, since events that they shared would count once.
		orders := func(word any) *pubsub.Topic[testevents.Order] {
			return pubsub.NewTopic(fmt.Sprint("orders.", word), testevents.OrderCodec())
		}
		c, other := b.client("healthy"), b.client("hoarder")
		healthy := must(orders("*").Subscribe(b.Context(), c))
		subscribe := func(i int) *pubsub.Subscription[testevents.Order] {
			return must(orders(i).Subscribe(b.Context(), other, pubsub.Pool(pubsub.FIFO, 1+i*i)))
		}
		for i := range hoarders {
			subscribe(i)
		}
		for id := range events * hoarders {
			check(orders(id%hoarders).Publish(b.Context(), c, testevents.Order{ID: id, Note: strings.Repeat("x", 1000)}))
			must(healthy.Choose(b.Context())).Ack()
		}
		other = b.client("hoarder")
		held := 0
		for i := range hoarders {
			s := subscribe(i)
			for accounted := 0; accounted < events; {
				e, err := s.Choose(b.Context())
				if loss, ok := errors.AsType[*pubsub.Loss](err); ok {
					accounted += loss.Count
					continue
				}
				check(err)
				e.Ack()
				accounted, held = accounted+1, held+len(e.Value.Note)
			}
			synctest.Wait()
			if rest := drain(s, func(e pubsub.Event[testevents.Order]) any { return e.Value.ID }); rest != "" {
				b.Errorf("after all events were accounted for came %q", rest)
			}
		}
		if held > 1<<20 || held < 1<<18 {
			b.Errorf("the dispatcher held %d bytes", held)
		}
	})
}

func TestTheQueueIsBoundedWhileTheDispatcherIsAway(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		orders, c, idle := pubsub.NewTopic("orders", testevents.OrderCodec()), b.client(""), b.client("")
		check(b.hub.Close())
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		queued := 0
		for ; orders.Enqueue(ctx, c, testevents.Order{Note: strings.Repeat("x", 1<<19)}) == nil; queued++ {
			b.is(c.Flush(ended()), context.Canceled)
		}
		if queued != 8 {
			b.Errorf("%d events of 512 KiB were queued", queued)
		}
		b.fails(c.Close(ctx), rpc.DeadlineExceeded, "8 of the queued events failed")
		check(idle.Close(b.Context()))
	})
}

func TestShutdownFinishesPublishing(t *testing.T) {
	onBus(t, pubsub.Semantics{Join: pubsub.JoinBySubscribing}, pubsub.Limits{}, func(b *bus) {
		finishing, finish := context.WithCancel(b.Context())
		node := b.network.Node("")
		testevents.RegisterShop(node, handler(func(context.Context) error { <-finishing.Done(); return nil }), rpc.Parallel)
		testevents.NewShopFuture(b.hub.Peer(node.Addr())).Buy(b.Context())
		s, c := b.subscribe(b.client("")), b.clientOn(node, "")
		own := b.subscribe(c)
		synctest.Wait()

		check(counts.Enqueue(b.Context(), c, 1))
		down := make(chan error)
		go func() { down <- node.Shutdown(b.Context()) }()
		time.Sleep(time.Second)
		b.is(errOf(own.Choose(b.Context())), pubsub.ErrClosed)
		b.publish(c, 2)
		finish()
		check(<-down)
		b.is(counts.Publish(b.Context(), c, 3), pubsub.ErrClosed)

		local := must(b.Connect(b.Context(), ""))
		b.subscribe(local)
		check(counts.Publish(b.Context(), local, 4))
		check(b.hub.Shutdown(b.Context()))
		b.expect(s, "1 2 4")
	})
}

type handler func(context.Context) error

func (h handler) Buy(ctx context.Context) error { return h(ctx) }

func TestABatchOverTheNodesLimitFailsAlone(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.clientOn(b.network.Node("", rpc.Limit(rpc.Limits{Message: 1 << 16})), "")
		s := b.subscribe(c)
		orders := pubsub.NewTopic("orders", testevents.OrderCodec())
		b.fails(orders.Publish(b.Context(), c, testevents.Order{Note: strings.Repeat("x", 1<<16)}), rpc.ResourceExhausted, "65536")
		b.publish(c, 1)
		b.expect(s, "1")
	})
}

func TestWhomAFloodWaitsFor(t *testing.T) {
	const events = 40_000
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		flood := func(c *pubsub.Client) time.Duration {
			began := time.Now()
			b.publish(c, make([]count, events)...)
			return time.Since(began)
		}
		stuck, publisher := b.client(""), b.client("")
		b.subscribe(stuck, pubsub.Pool(pubsub.FIFO, 1000))
		// The pool fills first, or the flood might rightly pause for events that can still be sent.
		b.publish(stuck, make([]count, 1000)...)
		synctest.Wait()
		if took := flood(stuck); took != 0 {
			b.Errorf("a publisher waited %v for its own acknowledgements", took)
		}
		all := b.subscribe(b.client(""), pubsub.Pool(pubsub.FIFO, events))
		if took := flood(publisher); took > 10*time.Millisecond {
			b.Errorf("a publisher waited %v, though one subscriber kept up", took)
		}
		check(all.Unsubscribe(b.Context()))
		if first, second := flood(publisher), flood(publisher); first != 20*time.Millisecond || second != 0 {
			b.Errorf("a publisher waited %v and then %v for a subscriber that had taken 1,000 events", first, second)
		}
	})
}
