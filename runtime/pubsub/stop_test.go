package pubsub_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// onLoggedBus is onBus with a look at the hub's log.
func onLoggedBus(t *testing.T, test func(b *bus, log *bytes.Buffer)) {
	synctest.Test(t, func(t *testing.T) {
		b, log := &bus{T: t, network: rpctest.NewNetwork(t)}, new(bytes.Buffer)
		b.hub = b.network.Node("", rpc.Logger(slog.New(slog.NewTextHandler(log, nil))))
		b.Dispatcher = must(pubsub.Serve(b.hub, kept))
		test(b, log)
	})
}

func TestADispatcherThatStopsCountsWhatIsNotAcknowledged(t *testing.T) {
	for how, stop := range map[string]func(*rpc.Node) error{
		"Shutdown":           func(n *rpc.Node) error { return n.Shutdown(context.Background()) },
		"Shutdown cut short": func(n *rpc.Node) error { _ = n.Shutdown(ended()); return nil },
		"Close":              (*rpc.Node).Close,
	} {
		t.Run(how, func(t *testing.T) {
			onLoggedBus(t, func(b *bus, log *bytes.Buffer) {
				local, absent := must(b.Connect(b.Context(), "local")), b.client("absent")
				slow, done := b.subscribe(local, pubsub.Pool(pubsub.FIFO, 2)), b.subscribe(b.client("done"))
				b.subscribe(absent)
				b.subscribe(b.client(""))
				check(absent.Close(b.Context()))
				b.publish(local, 1, 2, 3, 4, 5)
				must(slow.Choose(b.Context())).Ack()
				must(slow.Choose(b.Context()))
				b.expect(done, "1 2 3 4 5")
				check(errors.Join(local.Flush(b.Context()), stop(b.hub)))
				if want := `unacknowledged events" events=14 subscriptions=3`; strings.Count(log.String(), want) != 1 {
					b.Errorf("the log is %q, want %q once", log, want)
				}
			})
		})
	}
}

func TestShutdownTakesTheLastAcknowledgements(t *testing.T) {
	onLoggedBus(t, func(b *bus, log *bytes.Buffer) {
		const events = 30_000
		c := must(b.Connect(b.Context(), "local"))
		s := b.subscribe(c)
		b.publish(c, make([]count, events)...)
		var taken []pubsub.Event[count]
		for range events {
			taken = append(taken, must(s.Choose(b.Context())))
		}
		// Out of order, they take several batches.
		for i := range taken {
			taken[events-1-i].Ack()
		}
		if check(b.hub.Shutdown(b.Context())); log.Len() > 0 {
			b.Errorf("the log is %q", log)
		}
	})
}

func TestShutdownSendsWhatTheLastHandlerHasQueued(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		node, orders := b.network.Node(""), pubsub.NewTopic("orders", testevents.OrderCodec())
		subscriber, c := b.client(""), b.clientOn(node, "")
		s := must(orders.Subscribe(b.Context(), subscriber))
		testevents.RegisterShop(node, handler(func(ctx context.Context) error {
			time.Sleep(time.Second)
			for range 8 {
				check(orders.Enqueue(ctx, c, testevents.Order{Note: strings.Repeat("x", 1<<19)}))
			}
			return nil
		}), rpc.Parallel)
		testevents.NewShopFuture(b.hub.Peer(node.Addr())).Buy(b.Context())
		synctest.Wait()
		check(node.Shutdown(b.Context()))
		if check(subscriber.Flush(b.Context())); s.Len() != 8 {
			b.Errorf("%d of 8 events came", s.Len())
		}
	})
}
