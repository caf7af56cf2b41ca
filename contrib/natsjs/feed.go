package natsjs

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
)

const (
	// How much a feed asks for ahead of its reader.
	feedEvents = 1024
	feedBytes  = 4 << 20
	// consumerLife is how long the server keeps a consumer that is not used.
	consumerLife = 30 * time.Second
)

// A feed is the events of some topics from some point on. Its consumer holds
// nothing of worth, so after any doubt the reader just opens another.
type feed struct {
	pattern  string
	messages chan jetstream.Msg
	failed   signal
	count    uint64 // of the messages taken
	close    func()
}

func (s *store) openFeed(ctx context.Context, pattern string, first uint64) (*feed, error) {
	name := rand.Text()
	consumer, err := s.events.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name: name, FilterSubject: s.topicSubject(pattern),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: consumerLife, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return nil, err
	}
	f := &feed{pattern: pattern, messages: make(chan jetstream.Msg, 32), failed: newSignal()}
	closed := make(chan struct{})
	pulling, err := consumer.Consume(
		func(m jetstream.Msg) {
			select {
			case f.messages <- m:
			case <-closed:
			}
		},
		jetstream.PullMaxMessagesWithBytesLimit(feedEvents, feedBytes),
		jetstream.PullExpiry(consumerLife/3),
		jetstream.ConsumeErrHandler(func(jetstream.ConsumeContext, error) { f.failed.raise() }),
	)
	if err != nil {
		return nil, err
	}
	f.close = func() {
		close(closed)
		pulling.Stop()
		// If this fails, the consumer expires.
		_ = s.try(context.Background(), func(ctx context.Context) error { return s.events.DeleteConsumer(ctx, name) })
	}
	return f, nil
}

// markOf returns the place in the stream of the feed's next message, unless one has gone astray.
func (f *feed) markOf(m jetstream.Msg) (mark stored.Mark, ok bool) {
	f.count++
	metadata, err := m.Metadata()
	if err != nil || metadata.Sequence.Consumer != f.count {
		return mark, false
	}
	return stored.Mark{Sequence: metadata.Sequence.Stream, Stored: metadata.Timestamp.UnixNano()}, true
}
