package embedded

import (
	"context"
	"iter"
	"testing"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A withoutQueues welcomes as a dispatcher from before work queues does.
type withoutQueues struct{ protocol.Dispatcher }

func (d withoutQueues) Attach(ctx context.Context, hello protocol.Hello) iter.Seq2[protocol.Delivery, error] {
	return func(yield func(protocol.Delivery, error) bool) {
		d.Dispatcher.Attach(ctx, hello)(func(delivery protocol.Delivery, err error) bool {
			if delivery.Welcome != nil {
				delivery.Welcome.Queues = false
			}
			return yield(delivery, err)
		})
	}
}

func TestAnOldDispatcherIsNotAskedForAQueue(t *testing.T) {
	node := rpctest.NewNetwork(t).Node("")
	d := Serve(node, Config{SubscribingJoins: true, Limits: Limits{Components: 1, Subscriptions: 2}})
	c, err := Connect(t.Context(), node, withoutQueues{d.Local()}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	_, err = c.Subscribe(t.Context(), events.Spec{Name: "s", Pattern: "s", PoolSize: 1, Queue: &events.Queue{Name: "q", Tries: 1, AckTime: 1}})
	for _, err := range []error{err, c.DeleteQueue(t.Context(), "q")} {
		if rpc.CodeOf(err) != rpc.Unimplemented {
			t.Errorf("got %v", err)
		}
	}
}
