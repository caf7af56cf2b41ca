package pubsub_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestAnEventTakesMemoryOnceForAllItsSubscribers(t *testing.T) {
	for _, semantics := range []pubsub.Semantics{{}, kept} {
		onBus(t, semantics, pubsub.Limits{Memory: 1 << 20}, func(b *bus) {
			orders, c := pubsub.NewTopic("orders", testevents.OrderCodec()), b.client("")
			var all []*pubsub.Subscription[testevents.Order]
			for i := range 50 {
				all = append(all, must(orders.Subscribe(b.Context(), c, pubsub.Named(strconv.Itoa(i)))))
			}
			// Together they are more than the limit, so each must be given back too.
			for range 12 {
				check(orders.Publish(b.Context(), c, testevents.Order{Note: strings.Repeat("x", 100_000)}))
				for _, s := range all {
					e, err := s.Choose(b.Context())
					if err != nil {
						b.Fatal(err)
					}
					e.Ack()
				}
			}
		})
	}
}

func TestAKeptEventOverTheMessageLimitEndsTheClientAndStays(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		orders := pubsub.NewTopic("orders", testevents.OrderCodec())
		s := must(orders.Subscribe(ctx, b.clientOn(b.network.Node("", rpc.Limit(rpc.Limits{Message: 1 << 16})), "s")))
		check(orders.Publish(ctx, b.client(""), testevents.Order{ID: 7, Note: strings.Repeat("x", 1<<16)}))
		b.fails(errOf(s.Choose(ctx)), rpc.ResourceExhausted, "Message limit of 2 MiB")
		if e, err := must(orders.Subscribe(b.Context(), b.client("s"))).Choose(b.Context()); e.Value.ID != 7 {
			b.Errorf("the next client got the order %d and %v", e.Value.ID, err)
		}
	})
}

func TestEachEventMayHaveItsOwnPriority(t *testing.T) {
	const events, size = 5000, 3000
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		s := b.subscribe(c, pubsub.Pool(pubsub.ByPriority, size))
		for _, v := range rand.New(rand.NewPCG(1, 2)).Perm(events) {
			check(counts.Enqueue(b.Context(), c, count(v), pubsub.Priority(v)))
		}
		check(c.Flush(b.Context()))
		want := []string{"lost:" + strconv.Itoa(events-size)}
		for i := range size {
			want = append(want, strconv.Itoa(events-1-i))
		}
		b.expect(s, strings.Join(want, " "))
	})
}

func TestScatteredAcknowledgementsKeepWithinTheMessageLimit(t *testing.T) {
	const events = 20_000
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		node := b.network.Node("", rpc.Limit(rpc.Limits{Message: 1 << 17}))
		c := b.clientOn(node, "s")
		s := b.subscribe(c, pubsub.Pool(pubsub.Stack, events))
		b.publish(b.client(""), make([]count, events)...)
		check(c.Flush(b.Context()))
		// The loop sends nothing until all are acknowledged, newest first.
		check(node.Do(b.Context(), func(ctx context.Context) error {
			for range events {
				must(s.Choose(ctx)).Ack()
			}
			return nil
		}))
		ctx, cancel := context.WithTimeout(b.Context(), 3*time.Second)
		defer cancel()
		b.is(c.Close(ctx), nil)
		next := b.client("s")
		s = b.subscribe(next)
		if check(next.Flush(b.Context())); s.Len() != 0 {
			b.Errorf("%d acknowledged events came again", s.Len())
		}
	})
}
