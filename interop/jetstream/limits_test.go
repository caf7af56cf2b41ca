package jetstream

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsapi "github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// limitedBroker starts a broker with some lines of a configuration file.
func limitedBroker(t *testing.T, lines string) *broker {
	file := filepath.Join(t.TempDir(), "nats.conf")
	check(t, os.WriteFile(file, []byte(lines), 0o600))
	return newBroker(t, func(o *server.Options) { check(t, o.ProcessConfigFile(file)) })
}

// account returns the lines that put all clients into an account with those settings.
func account(settings string) string {
	return "no_auth_user: u\naccounts { A { users: [{user: u, password: p}]\n" + settings + " } }"
}

// editEvents makes the stream of events, and changes it.
func (b *broker) editEvents(t *testing.T, edit func(*natsapi.StreamConfig)) {
	b.connect(t, durable, "").close()
	admin := b.admin(t)
	config := must(admin.Stream(within(t), "rpcgen-events-default")).CachedInfo().Config
	edit(&config)
	must(admin.UpdateStream(within(t), config))
}

func (c *component) subscribeMany(n int) (all []*subscription) {
	for i := range n {
		all = append(all, c.subscribe(news, pubsub.Named(fmt.Sprint(i))))
	}
	return all
}

// expectFlow has a burst reach a subscriber, and the rest of it the subscriber's next client.
func expectFlow(t *testing.T, b *broker, config natsjs.Config) {
	values, s := numbers(1, 1200), b.connect(t, config, "s").subscribe(news)
	b.connect(t, config, "").publish(news, values...)
	s.expect(values...)
	for i := 0; i < len(values); i += 2 {
		s.ack(values[i])
	}
	s.close()
	s = b.connect(t, config, "s").subscribe(news)
	if s.flush(); s.Len() < len(values)/2 {
		t.Errorf("the next client has %d events", s.Len())
	}
}

func TestTheServersLimitsAreObeyed(t *testing.T) {
	t.Parallel()
	for _, lines := range []string{
		"max_payload: 2KB",
		"max_subscriptions: 3",
		"max_control_line: 512",
		"jetstream { max_buffered_msgs: 20 }",
		"jetstream { max_buffered_size: 32KB }",
		"jetstream { limits { max_request_batch: 1 } }",
		"jetstream { limits { max_ack_pending: 1 } }",
		"jetstream { limits { duplicate_window: 1s } }",
		"jetstream { limits { batch { max_msgs: 100 } } }",
		"jetstream { limits { batch { max_msgs: 1 } } }",
		account("jetstream: enabled, limits { max_payload: 2KB, max_subscriptions: 3 }"),
		account("jetstream { max_bytes_required: true, disk_max_stream_bytes: 1GB, max_streams: 2, max_consumers: 1, max_ack_pending: 1, max_mem: 0 }"),
	} {
		t.Run(lines, func(t *testing.T) { expectFlow(t, limitedBroker(t, lines), durable) })
	}
}

func TestTheStreamsLimitsAreObeyed(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.editEvents(t, func(c *natsapi.StreamConfig) {
		c.MaxConsumers, c.MaxMsgSize = 1, 500
		c.ConsumerLimits = natsapi.StreamConsumerLimits{InactiveThreshold: time.Second, MaxAckPending: 1}
	})
	expectFlow(t, b, durable)
}

func TestALimitThatCannotBeKeptIsNamed(t *testing.T) {
	t.Parallel()
	for lines, name := range map[string]string{
		"max_subscriptions: 1":                               "max_subscriptions",
		"max_subscriptions: 2":                               "max_subscriptions",
		"max_payload: 100":                                   "max_payload",
		"jetstream { max_file_store: 10MB }":                 "max_file_store",
		account("jetstream { max_file: 10MB }"):              "max_file,",
		account("jetstream { max_streams: 1 }"):              "max_streams",
		account("jetstream { disk_max_stream_bytes: 10MB }"): "disk_max_stream_bytes",
	} {
		_, err := limitedBroker(t, lines).dial(t, durable, "c")
		refused(t, err, rpc.ResourceExhausted, name)
	}
	b := newBroker(t)
	b.editEvents(t, func(c *natsapi.StreamConfig) { c.NoAck = true })
	_, err := b.dial(t, durable, "c")
	refused(t, err, rpc.FailedPrecondition, "no_ack")
}

func TestAnEventOverALimitFailsAlone(t *testing.T) {
	t.Parallel()
	edited := newBroker(t)
	edited.editEvents(t, func(c *natsapi.StreamConfig) { c.MaxMsgSize = 2000 })
	for name, b := range map[string]*broker{"max_payload": limitedBroker(t, "max_payload: 2000"), "max_msg_size": edited} {
		c := b.connect(t, durable, "c")
		s := c.subscribe(news)
		c.cut() // So that all are in one batch.
		for _, v := range numbers(1, 100) {
			if check(t, news.Enqueue(c.ctx, c.Client, v)); v == "50" {
				check(t, news.Enqueue(c.ctx, c.Client, strings.Repeat("x", 2000)))
			}
		}
		c.mend()
		err := c.Flush(c.ctx)
		refused(t, err, rpc.ResourceExhausted, name)
		refused(t, err, rpc.ResourceExhausted, "1 of the queued")
		s.expect(numbers(1, 100)...)
	}
}

func TestABatchThatShrinksAfterALostAnswerIsStoredOnce(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	s, p := b.connect(t, durable, "s").subscribe(news), b.connect(t, durable, "")
	// The server stores a batch, and the publisher is cut off before it hears so.
	p.cut()
	for _, v := range numbers(1, 100) {
		check(t, news.Enqueue(p.ctx, p.Client, v))
	}
	hungUp := p.cutAt(`"batch":`)
	p.mend()
	<-hungUp
	// From here on, the headers of a batch make its events too large.
	b.editEvents(t, func(c *natsapi.StreamConfig) { c.MaxMsgSize = 110 })
	p.mend()
	p.flush()
	s.expect(numbers(1, 100)...)
}

func TestPublishersThatFillTheServersQueueLoseNothing(t *testing.T) {
	t.Parallel()
	const publishers, events = 6, 500
	b := limitedBroker(t, "jetstream { max_buffered_msgs: 3, limits { batch { max_inflight_per_stream: 2 } } }")
	s := b.connect(t, durable, "s").subscribe(news)
	var running sync.WaitGroup
	for i := range publishers {
		p := b.connect(t, durable, fmt.Sprint(i))
		running.Go(func() {
			for _, v := range numbers(1, events) {
				if err := news.Enqueue(p.ctx, p.Client, v); err != nil {
					t.Error(err)
				}
			}
			if err := p.Flush(p.ctx); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if s.flush(); s.Len() != publishers*events {
		t.Fatalf("%d events came", s.Len())
	}
	counts := map[string]int{}
	for range publishers * events {
		e := must(s.Choose(s.ctx))
		if counts[e.Publisher]++; e.Value != fmt.Sprint(counts[e.Publisher]) {
			t.Fatalf("event %d of publisher %s is %s", counts[e.Publisher], e.Publisher, e.Value)
		}
	}
}

func TestTheDefaultLimitOnConsumersIsLifted(t *testing.T) {
	t.Parallel()
	c := limitedBroker(t, "jetstream { limits { default_max_consumers: 5 } }").connect(t, durable, "")
	all := c.subscribeMany(20)
	check(t, news.Publish(c.ctx, c.Client, "a"))
	for _, s := range all {
		if e, err := s.Choose(c.ctx); err != nil || e.Value != "a" {
			t.Fatalf("got %q and %v", e.Value, err)
		}
	}
}

func TestASetLimitOnConsumersRefusesOnlyWhatIsPastIt(t *testing.T) {
	t.Parallel()
	b := limitedBroker(t, account("jetstream { max_consumers: 3 }"))
	c := b.connect(t, durable, "c")
	all := c.subscribeMany(3)
	_, err := news.Subscribe(c.ctx, c.Client)
	refused(t, err, rpc.ResourceExhausted, "max_consumers")
	check(t, all[2].Unsubscribe(c.ctx))
	all[2] = c.subscribe(news, pubsub.Named("2"))

	// Neither a broken connection nor a crash leaves consumers in the way.
	c.cut()
	c.mend()
	c.publish(news, "a")
	for _, s := range all {
		s.expect("a")
	}
	c.crash()
	for _, s := range b.connect(t, durable, "c").subscribeMany(3) {
		s.expect("a+")
	}
}

// A tap is a dialer whose connections pass what they read through a function.
type tap func(read []byte)

func (f tap) Dial(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr)
	if err != nil {
		return nil, err
	}
	// Otherwise the kernel holds megabytes that the server should.
	return &tapped{conn, f}, conn.(*net.TCPConn).SetReadBuffer(128 << 10)
}

type tapped struct {
	net.Conn
	tap tap
}

func (c *tapped) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap(p[:n])
	return n, err
}

func (b *broker) tapped(f tap) natsjs.Config {
	return natsjs.Config{URL: b.running.Load().ClientURL(), Semantics: kept, Options: []nats.Option{nats.SetCustomDialer(f)}}
}

func TestAllSubscriptionsTogetherStayUnderMaxPending(t *testing.T) {
	t.Parallel()
	b, ctx := limitedBroker(t, "max_pending: 4MB"), within(t)
	var stalled sync.Mutex
	client := must(natsjs.Connect(ctx, b.tapped(func([]byte) {
		stalled.Lock()
		defer stalled.Unlock()
	}), ""))
	defer client.Close(ctx)
	var all []*pubsub.Subscription[string]
	for i := range 30 {
		all = append(all, must(news.Subscribe(ctx, client, pubsub.Named(fmt.Sprint(i)))))
	}
	// Its pool is full at once, which must not cost the others their share.
	must(news.Subscribe(ctx, client, pubsub.Pool(pubsub.FIFO, 1)))
	var values []string
	for _, size := range []int{1, 900 << 10, 2 << 10, 20 << 10, 200 << 10, 500 << 10, 1} {
		values = append(values, strings.Repeat("x", size))
	}
	stalled.Lock()
	b.connect(t, durable, "").publish(news, values...)
	stalled.Unlock()
	check(t, client.Flush(ctx))
	for _, s := range all {
		for _, want := range values {
			if e, err := s.Choose(ended()); err != nil || e.Value != want {
				t.Fatalf("got %d bytes and %v, want %d", len(e.Value), err, len(want))
			}
		}
	}
	if n := b.running.Load().NumSlowConsumers(); n > 0 {
		t.Errorf("the server hung up %d times", n)
	}
}

func TestAnOldServerIsRefused(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, field := range []string{`"version":`, `"_nats.ver":`} {
		for version, accepted := range map[string]bool{"2.9.25": false, "2.12.0": false, "2.12.1": true} {
			now := fmt.Sprintf("%s%q", field, server.VERSION)
			then := fmt.Sprintf("%-*s", len(now), fmt.Sprintf("%s%q", field, version))
			client, err := natsjs.Connect(within(t), b.tapped(func(read []byte) { copy(read, bytes.ReplaceAll(read, []byte(now), []byte(then))) }), "")
			if !accepted {
				refused(t, err, rpc.FailedPrecondition, version+", and 2.12.1 or later")
				continue
			}
			check(t, err)
			check(t, client.Close(within(t)))
		}
	}
}
