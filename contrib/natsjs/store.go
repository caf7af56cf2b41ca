package natsjs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The keys of a stream's metadata.
const (
	formatKey   = "rpcgen.format"
	identityKey = "rpcgen.identity" // tells a stream from an earlier one of its name
	joinKey     = "rpcgen.join"
	deliveryKey = "rpcgen.delivery"
	idleKey     = "rpcgen.idle"
)

const (
	requestTimeout = 5 * time.Second
	firstPause     = 5 * time.Millisecond
	longestPause   = 250 * time.Millisecond
	// recordsShare is how much smaller the stream of records is than that of events, if it must have a size.
	recordsShare = 16
)

// A store is a connection to a dispatcher's streams.
type store struct {
	layout
	config             Config
	log                *slog.Logger
	id                 string // of the client
	conn               *nats.Conn
	js                 jetstream.JetStream
	events, components jetstream.Stream
	budget             *budget
	feeds              *feeds
	workers            atomic.Int64 // how many share the budget with the feeds
	epoch              atomic.Pointer[epoch]
}

// An epoch is a context that ends when the connection breaks. Without it, the requests
// that were in flight would wait for their timeout.
type epoch struct {
	context.Context
	end func()
}

func (s *store) beginEpoch() {
	ctx, end := context.WithCancel(context.Background())
	if last := s.epoch.Swap(&epoch{ctx, end}); last != nil {
		last.end()
	}
}

func openStore(ctx context.Context, config Config) (*store, error) {
	log := newLog(config)
	conn, err := nats.Connect(config.URL, slices.Concat(
		[]nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(longestPause), nats.PingInterval(10 * time.Second)},
		config.Options,
		// What the library held back for a new connection could overtake what is sent again.
		[]nats.Option{nats.ReconnectBufSize(-1), logging(log)},
	)...)
	if err != nil {
		return nil, err
	}
	s := &store{layout: layout(config.Name), config: config, log: log, id: rand.Text(), conn: conn, budget: newBudget(conn.MaxPayload())}
	s.beginEpoch()
	if err := s.open(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *store) open(ctx context.Context) (err error) {
	// A server without JetStream of its own passes requests on, whatever its version.
	if own, _ := s.conn.ConnectedServerJetStream(); own {
		if err := checkVersion(s.conn.ConnectedServerVersion()); err != nil {
			return err
		}
	}
	if s.js, err = jetstream.New(s.conn); err != nil {
		return err
	}
	if s.events, s.components, err = s.openStreams(ctx); err != nil {
		return err
	}
	s.feeds, err = newFeeds(s)
	return err
}

// listen subscribes to a subject. The library would report a refusal only to its error handler.
func (s *store) listen(subject string, handler nats.MsgHandler) error {
	if _, err := s.conn.Subscribe(subject, handler); err != nil {
		return err
	}
	if err := s.conn.FlushTimeout(requestTimeout); err != nil {
		return err
	}
	if err := s.conn.LastError(); errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
		return err
	}
	return nil
}

// openStreams makes the streams unless they are there.
func (s *store) openStreams(ctx context.Context) (events, components jetstream.Stream, err error) {
	c := &s.config
	events, err = s.openStream(ctx, jetstream.StreamConfig{
		Name:     s.eventStream(),
		Subjects: []string{s.topicSubject(">")},
		MaxBytes: cmp.Or(c.MaxBytes, defaultMaxBytes), MaxMsgs: c.MaxEvents, MaxAge: c.MaxAge,
		// A reader can tell that the oldest events are gone, but not that others are.
		DenyDelete: true, DenyPurge: true,
		AllowAtomicPublish: true,
	})
	if err != nil {
		return nil, nil, err
	}
	have := events.CachedInfo().Config
	err = cmp.Or(
		agree(c.MaxBytes, have.MaxBytes, "MaxBytes"), agree(c.MaxEvents, have.MaxMsgs, "MaxEvents"),
		agree(c.MaxAge, have.MaxAge, "MaxAge"), agree(c.Replicas, have.Replicas, "Replicas"),
		checkSettings(&have),
	)
	if err != nil {
		return nil, nil, err
	}
	components, err = s.openRecords(ctx, jetstream.StreamConfig{Name: s.componentStream(), Subjects: []string{s.subject("component", "*")}}, &have)
	return events, components, err
}

// openRecords opens a stream that keeps the last message of each subject.
func (s *store) openRecords(ctx context.Context, config jetstream.StreamConfig, events *jetstream.StreamConfig) (jetstream.Stream, error) {
	config.MaxMsgsPerSubject, config.Replicas = 1, events.Replicas
	stream, err := s.openStream(ctx, config)
	if answered(err, maxBytesRequired) {
		// A full stream must refuse a record, and not drop another.
		config.MaxBytes, config.Discard = max(events.MaxBytes/recordsShare, leastMaxBytes), jetstream.DiscardNew
		return s.openStream(ctx, config)
	}
	return stream, err
}

func (s *store) openStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	semantics := s.config.Semantics
	config.Storage, config.Replicas = jetstream.FileStorage, cmp.Or(config.Replicas, s.config.Replicas)
	config.Metadata = map[string]string{
		formatKey:   "1",
		identityKey: rand.Text(),
		joinKey:     [...]string{"either", "subscribing", "publishing"}[semantics.Join],
		deliveryKey: [...]string{"best effort", "until acknowledged"}[semantics.Delivery],
		idleKey:     semantics.IdleTime.String(),
	}
	stream, err := s.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if stream, err = s.js.CreateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = s.js.Stream(ctx, config.Name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", config.Name, err)
	}
	have, want := stream.CachedInfo().Config.Metadata, config.Metadata
	if have[formatKey] != want[formatKey] {
		return nil, rpc.Errorf(rpc.FailedPrecondition, "the stream %s has the format %q, and this release reads %q", config.Name, have[formatKey], want[formatKey])
	}
	return stream, cmp.Or(
		agree(want[joinKey], have[joinKey], "Semantics.Join"),
		agree(want[deliveryKey], have[deliveryKey], "Semantics.Delivery"),
		agree(want[idleKey], have[idleKey], "Semantics.IdleTime"),
	)
}

// agree returns an error if a field of the Config is set, and the stream has it otherwise.
func agree[T comparable](want, have T, field string) error {
	var unset T
	if want == unset || want == have {
		return nil
	}
	return rpc.Errorf(rpc.FailedPrecondition, `Config.%s is "%v", but the dispatcher's stream has "%v"`, field, want, have)
}

func identityOf(info *jetstream.StreamInfo) string { return info.Config.Metadata[identityKey] }

func newestOf(info *jetstream.StreamInfo) stored.Mark {
	return stored.Mark{Sequence: info.State.LastSeq, Stored: info.State.LastTime.UnixNano()}
}

// try makes one attempt at some requests. If they find a stream gone, it makes it again for the next.
func (s *store) try(ctx context.Context, requests func(context.Context) error) error {
	epoch := s.epoch.Load()
	if !s.conn.IsConnected() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(epoch.Context, cancel)()
	err := requests(ctx)
	if err != nil && epoch.Err() != nil {
		return nats.ErrDisconnected
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, _, refused := s.openStreams(ctx); rpc.CodeOf(refused) == rpc.FailedPrecondition {
			return refused
		}
	}
	return err
}

// retry tries until it succeeds, fails with an error that is not transient, or ctx ends.
func (s *store) retry(ctx context.Context, requests func(context.Context) error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err := s.try(ctx, requests); err == nil || !isTransient(err) && ctx.Err() == nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
