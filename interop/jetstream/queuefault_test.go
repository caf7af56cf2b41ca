package jetstream

import (
	"errors"
	"testing"

	natsapi "github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// workConsumer returns the stream of events, and the settings of the only queue's consumer.
func (b *broker) workConsumer(t *testing.T) (natsapi.Stream, natsapi.ConsumerConfig) {
	ctx := within(t)
	stream := must(b.admin(t).Stream(ctx, "rpcgen-events-default"))
	return stream, (<-stream.ListConsumers(ctx).Info()).Config
}

// A client that has yet to hear of the deletion makes the consumer again. That one has
// delivered nothing, so the server never answers an acknowledgement for it.
func aDeletedQueuesConsumerComesBack(t *testing.T) {
	b := newBroker(t)
	w := b.worker(t, jobs, pubsub.Pool(pubsub.FIFO, 1))
	w.publish(news, "a")
	e := w.next("a", 1)
	w.flush()
	stream, config := b.workConsumer(t)
	check(t, b.connect(t, durable, "").DeleteQueue(w.ctx, "jobs"))
	must(stream.CreateConsumer(w.ctx, config))
	e.Ack()
	if _, err := w.Choose(w.ctx); !errors.Is(err, pubsub.ErrClosed) {
		t.Errorf("a deleted queue gave %v", err)
	}
}

// The consumer forgets its deliveries, as when the server is killed before it has stored them.
func aConsumerForgetsADelivery(t *testing.T) {
	b := newBroker(t)
	w := b.worker(t, jobs, pubsub.Pool(pubsub.FIFO, 1))
	w.publish(news, "a")
	e := w.next("a", 1)
	w.flush()
	stream, config := b.workConsumer(t)
	check(t, stream.DeleteConsumer(w.ctx, config.Durable))
	must(stream.CreateConsumer(w.ctx, config))
	e.Ack()
	w.next("a", 1)
}
