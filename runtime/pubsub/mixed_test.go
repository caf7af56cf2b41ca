package pubsub_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
)

func init() { actor.Register("testevents.Count", testevents.CountCodec()) }

// One actor publishes what it is sent, and another doubles it onto a second topic.
func TestADispatcherSharesItsNodeWithActorsAndACluster(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		node, doubles := b.network.Node(""), countsOn("doubles")
		hosts := cluster.Fixed(b.hub.Addr(), node.Addr())
		must(cluster.Join(ctx, node, "app", hosts))
		check(must(cluster.Join(ctx, b.hub, "app", hosts)).Await(ctx, 2))

		local, system := must(b.Connect(ctx, "local")), actor.NewSystem(b.hub)
		singles, results := b.subscribe(local), must(doubles.Subscribe(ctx, b.clientOn(node, "remote")))
		doubler := make(chan error, 1)
		must(actor.Spawn(system, func(ctx context.Context, _ *actor.Self[count]) error {
			for {
				e, err := singles.Choose(ctx)
				if err != nil {
					doubler <- err
					return nil
				}
				check(doubles.Publish(ctx, local, 2*e.Value))
				e.Ack()
			}
		}))
		publisher := must(actor.Spawn(system, func(ctx context.Context, self *actor.Self[count]) error {
			for range 3 {
				check(counts.Publish(ctx, local, must(self.Receive(ctx))))
			}
			return nil
		}))
		for v := range count(3) {
			check(publisher.Send(ctx, system, v+1))
		}
		b.expect(results, "2 4 6")

		check(doubles.Enqueue(ctx, local, 8))
		b.is(b.hub.Shutdown(ctx), nil)
		b.expect(results, "8")
		if err := <-doubler; !errors.Is(err, pubsub.ErrClosed) && !errors.Is(err, context.Canceled) {
			b.Errorf("the actor's Choose ended with %v", err)
		}
		b.is(errOf(b.Connect(ctx, "late")), pubsub.ErrClosed)
		// The other node does not wait for a dispatcher that is gone.
		b.is(node.Shutdown(ctx), nil)
		b.is(errOf(results.Choose(ctx)), pubsub.ErrClosed)
	})
}
