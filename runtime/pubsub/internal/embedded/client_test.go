package embedded

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A withoutQueues welcomes as a dispatcher from before work queues does, and counts the acknowledgements.
type withoutQueues struct {
	protocol.Dispatcher
	acks *atomic.Int32
}

func (d withoutQueues) Send(ctx context.Context, client, attempt uint64, batch protocol.Batch) (protocol.Receipt, error) {
	d.acks.Add(int32(len(batch.Acks)))
	return d.Dispatcher.Send(ctx, client, attempt, batch)
}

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
	c, err := Connect(t.Context(), node, withoutQueues{d.Local(), new(atomic.Int32)}, "", "")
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

func TestAnOldDispatcherHearsThatASubscriberIsNotIdle(t *testing.T) {
	ctx, node := t.Context(), rpctest.NewNetwork(t).Node("")
	limits := Limits{Components: 1, Subscriptions: 1, Memory: 1 << 20}
	d := withoutQueues{Serve(node, Config{SubscribingJoins: true, IdleTime: time.Hour, Limits: limits}).Local(), new(atomic.Int32)}
	c, err := Connect(ctx, node, d, "", "")
	if err != nil {
		t.Fatal(err)
	}
	inbox, err := c.Subscribe(ctx, events.Spec{Name: "s", Pattern: "s", PoolSize: 1})
	if err = cmp.Or(err, c.Publish(ctx, events.Publication{Topic: "s"}, true)); err != nil {
		t.Fatal(err)
	}
	ticket, _, err := inbox.Choose(ctx, new(events.Event))
	if err = cmp.Or(err, c.Flush(ctx)); err != nil || d.acks.Load() != 1 {
		t.Errorf("after Choose, got %d reports and %v", d.acks.Load(), err)
	}
	inbox.Ack(ticket)
	if err = c.Close(ctx); err != nil || d.acks.Load() != 2 {
		t.Errorf("after Ack, got %d reports and %v", d.acks.Load(), err)
	}
}
