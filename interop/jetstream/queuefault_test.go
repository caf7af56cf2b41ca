package jetstream

import (
	"errors"
	"os"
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
	w.unheard(func() {
		check(t, b.connect(t, durable, "").DeleteQueue(w.ctx, "jobs"))
		must(stream.CreateConsumer(w.ctx, config))
	})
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
	w.unheard(func() { // or the worker might make the consumer first
		check(t, stream.DeleteConsumer(w.ctx, config.Durable))
		must(stream.CreateConsumer(w.ctx, config))
	})
	e.Ack()
	w.next("a", 1)
}

func TestARepeatIsMarkedAfterTheConsumerIsLost(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	w := b.worker(t, jobs)
	w.publish(news, "a")
	w.next("a", 1)
	w.close()
	stream, config := b.workConsumer(t)
	check(t, stream.DeleteConsumer(w.ctx, config.Durable))
	b.worker(t, jobs).expect("a+")
}

// The server is killed before it has stored that it delivered an event.
func TestARepeatIsMarkedAfterTheServerForgets(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	first := b.worker(t, jobs)
	first.close()
	b.connect(t, durable, "").publish(news, "a")
	b.stop()
	earlier := t.TempDir()
	check(t, os.CopyFS(earlier, os.DirFS(b.options.StoreDir)))
	for _, dir := range []string{b.options.StoreDir, earlier} {
		b.options.StoreDir = dir
		b.start(t)
		w := b.worker(t, jobs)
		if e := w.next("a", 1); dir == earlier && !e.Redelivered {
			t.Error("the repeat is not marked")
		}
		if w.publish(news, "b"); w.next("b", 1).Redelivered {
			t.Error("a new event is marked")
		}
		w.crash()
		b.stop()
	}
}

// A worker that crashes just after it has stored a dead letter leaves the next one to store it again.
func TestADeadLetterThatIsStoredTwiceIsMarked(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	w, reader, admin := b.worker(t, jobs, pubsub.Tries(1)), b.worker(t, deadLetters), b.admin(t)
	letters := must(admin.Conn().SubscribeSync("rpcgen.default.queue.*.dead.>"))
	check(t, admin.Conn().Flush())
	w.publish(news, "a")
	check(t, w.next("a", 1).Refuse())
	reader.next("a", 1).Ack()
	reader.flush()
	letter := must(letters.NextMsgWithContext(w.ctx))
	must(admin.Publish(w.ctx, letter.Subject, letter.Data))
	if !reader.next("a", 1).Redelivered {
		t.Error("the repeat is not marked")
	}
}

// crashWith has a worker crash with these events in its pool, and returns the next worker.
func (b *broker) crashWith(t *testing.T, tries int, values ...string) (next *subscription) {
	options := []pubsub.SubscribeOption{jobs, pubsub.Tries(tries), shortLease, pubsub.Pool(pubsub.Stack, 1000)}
	w := b.worker(t, options...)
	w.publish(news, values...)
	w.crash()
	return b.worker(t, options...)
}

func poisonKillsAsManyWorkersAsItHasTries(t *testing.T) {
	b := newBroker(t)
	w := b.crashWith(t, 2, "poison", "innocent")
	w.next("poison", 1)
	w.crash()
	b.worker(t, jobs, pubsub.Tries(2), shortLease).next("innocent", 1).Ack()
	b.worker(t, deadLetters).next("poison", 2)
}

func bystandersComeInGroups(t *testing.T) {
	const events = 600
	b := newBroker(t)
	w, admin := b.crashWith(t, 3, numbers(1, events)...), b.admin(t).Conn()
	writes := must(admin.SubscribeSync("rpcgen.default.queue.*.page.*"))
	check(t, admin.Flush())
	drain(t, events, w)
	check(t, admin.Flush())
	if count, _, err := writes.Pending(); err != nil || count > events/2 {
		t.Errorf("it took %d writes: %v", count, err)
	}
}
