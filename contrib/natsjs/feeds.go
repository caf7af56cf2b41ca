package natsjs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// consumerLife is how long the server keeps a consumer that is not used.
	consumerLife = 30 * time.Second
	// manyConsumers stands for no limit, which a stream cannot ask for.
	manyConsumers = 1 << 20
)

// feeds makes and deletes the consumers of a connection, and passes on what they send.
// All share one NATS subscription, since a server can limit those.
type feeds struct {
	store *store
	inbox string // with a feed's name after it
	// predecessor is the component's last client, if that did not say goodbye. It is set before any feed opens.
	predecessor string
	opened      atomic.Uint64
	makingRoom  sync.Mutex

	mu    sync.Mutex
	named map[string]*feed
}

func newFeeds(s *store) (*feeds, error) {
	fs := &feeds{store: s, inbox: s.conn.NewInbox() + ".", named: map[string]*feed{}}
	return fs, s.listen(fs.inbox+"*", fs.route)
}

// route passes a message on. An event has its own subject, and a status the pull's.
func (fs *feeds) route(m *nats.Msg) {
	if metadata, err := m.Metadata(); err == nil {
		if f := fs.find(metadata.Consumer); f != nil {
			f.deliver(m, metadata)
		}
	} else if f := fs.find(strings.TrimPrefix(m.Subject, fs.inbox)); f != nil {
		f.conclude(m.Header)
	}
}

func (fs *feeds) find(name string) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.named[name]
}

func (fs *feeds) count() int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return len(fs.named)
}

// open starts a feed at the event numbered first. It ends with lifetime, or with the connection.
func (fs *feeds) open(ctx, lifetime context.Context, pattern string, first uint64) (*feed, error) {
	s := fs.store
	epoch := s.epoch.Load()
	config := jetstream.ConsumerConfig{
		Name: s.id + "-" + strconv.FormatUint(fs.opened.Add(1), 10), FilterSubject: s.topicSubject(pattern),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: min(consumerLife, cmp.Or(s.events.CachedInfo().Config.ConsumerLimits.InactiveThreshold, consumerLife)),
	}
	consumer, err := fs.create(ctx, s.events, config)
	if err != nil {
		return nil, err
	}
	batch := min(pullEvents, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, pullEvents))
	f := &feed{
		feeds: fs, name: config.Name, pattern: pattern, batch: batch, life: config.InactiveThreshold,
		gone: make(chan struct{}), arrivals: make(chan *arrival, batch), drained: newSignal(), results: make(chan pullResult, 1),
	}
	f.ctx, f.close = context.WithCancel(lifetime)
	fs.mu.Lock()
	fs.named[f.name] = f
	fs.mu.Unlock()
	go func() {
		defer context.AfterFunc(epoch.Context, f.close)()
		f.run()
	}()
	return f, nil
}

// create makes a consumer, and room for it if need be.
func (fs *feeds) create(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := stream.CreateConsumer(ctx, config)
	if answered(err, tooManyConsumers) {
		fs.makeRoom(ctx, stream)
		return stream.CreateConsumer(ctx, config)
	}
	return consumer, err
}

// remove ends a feed, and deletes its consumer.
func (fs *feeds) remove(f *feed) {
	f.close()
	// If this fails, the consumer expires.
	_ = fs.store.try(context.Background(), func(ctx context.Context) error { return fs.store.events.DeleteConsumer(ctx, f.name) })
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.named, f.name)
	close(f.gone)
}

// awaitClosed waits for the removal of the feeds that have ended.
func (fs *feeds) awaitClosed(ctx context.Context) {
	fs.mu.Lock()
	all := slices.Collect(maps.Values(fs.named))
	fs.mu.Unlock()
	for _, f := range all {
		if f.ctx.Err() != nil {
			select {
			case <-f.gone:
			case <-ctx.Done():
			}
		}
	}
}

// makeRoom does what it can about the limit on consumers. The next attempt to make one shows whether it has helped.
func (fs *feeds) makeRoom(ctx context.Context, stream jetstream.Stream) {
	fs.makingRoom.Lock()
	defer fs.makingRoom.Unlock()
	s := fs.store
	// The server's default holds for a stream with no limit of its own. It refuses this change if the account has one.
	if info, err := stream.Info(ctx); err == nil && info.Config.MaxConsumers <= 0 {
		config := info.Config
		config.MaxConsumers = manyConsumers
		_, _ = s.js.UpdateStream(ctx, config)
	}
	fs.awaitClosed(ctx)
	// A broken connection leaves the client's own behind. One that is just being made can go too, and is made again.
	var abandoned []string
	for name := range s.events.ConsumerNames(ctx).Name() {
		if client, _, ours := strings.Cut(name, "-"); ours && (client == fs.predecessor && client != "" || client == s.id && fs.find(name) == nil) {
			abandoned = append(abandoned, name)
		}
	}
	for _, name := range abandoned {
		_ = s.events.DeleteConsumer(ctx, name)
	}
}
