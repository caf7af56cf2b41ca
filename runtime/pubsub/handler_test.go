package pubsub_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestWhatAHandlerConnectsOutlivesItsContext(t *testing.T) {
	for name, mode := range map[string]rpc.Mode{"on the loop": rpc.OnLoop, "parallel": rpc.Parallel} {
		t.Run(name, func(t *testing.T) {
			onBus(t, kept, pubsub.Limits{}, func(b *bus) {
				var (
					handled context.Context
					s       *subscription
				)
				node := b.network.Node("")
				testevents.RegisterShop(node, handler(func(ctx context.Context) error {
					handled = ctx
					own := must(pubsub.Serve(node, pubsub.Semantics{Delivery: pubsub.UntilAcknowledged, IdleTime: time.Hour}))
					check(counts.Publish(ctx, must(own.Connect(ctx, "local")), 1))
					s = must(counts.Subscribe(ctx, must(pubsub.Connect(ctx, node, b.hub.Addr(), "remote"))))
					return nil
				}), mode)
				check(testevents.NewShopClient(b.hub.Peer(node.Addr())).Buy(b.Context()))
				synctest.Wait()
				b.is(handled.Err(), context.Canceled)
				b.publish(b.client(""), 2)
				b.expect(s, "2")
			})
		})
	}
}

func TestTheIdleTimerHoldsNoContextOfTheDispatchersCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bus{T: t, network: rpctest.NewNetwork(t)}
		var calls []context.Context
		b.hub = b.network.Node("", rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
			if call.Method == "Send" {
				calls = append(calls, ctx)
			}
			return ctx, nil, nil
		}))
		b.Dispatcher = must(pubsub.Serve(b.hub, pubsub.Semantics{IdleTime: time.Hour}))
		b.publish(b.client("c"), 1)
		synctest.Wait()
		if len(calls) == 0 {
			t.Fatal("no call was intercepted")
		}
		for _, ctx := range calls {
			b.is(ctx.Err(), context.Canceled)
		}
	})
}

func TestAClosedNodeConnectsNoClient(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		node := b.network.Node("")
		node.Close()
		b.is(errOf(pubsub.Connect(b.Context(), node, b.hub.Addr(), "")), pubsub.ErrClosed)
		b.hub.Close()
		b.is(errOf(b.Connect(b.Context(), "")), pubsub.ErrClosed)
	})
}
