package jetstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsapi "github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

const patience = 30 * time.Second

var (
	kept = pubsub.Semantics{Delivery: pubsub.UntilAcknowledged}
	news = topic("news")
)

// topic returns a topic of text that is stored as it is.
func topic(name string) *pubsub.Topic[string] {
	return pubsub.NewTopic(name, wire.NewCodec(
		func(dst []byte, v string, _ wire.Options) ([]byte, error) { return append(dst, v...), nil },
		func(data []byte, _ wire.Options) (string, error) { return string(data), nil },
	))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// A broker is a nats-server that keeps its files when it starts again.
type broker struct {
	options server.Options
	running atomic.Pointer[server.Server]
}

func newBroker(t testing.TB, adjust ...func(*server.Options)) *broker {
	b := &broker{options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 30,
	}}
	for _, f := range adjust {
		f(&b.options)
	}
	b.start(t)
	t.Cleanup(b.stop)
	return b
}

func (b *broker) start(t testing.TB) {
	s := must(server.NewServer(b.options.Clone()))
	if s.Start(); !s.ReadyForConnections(patience) {
		t.Fatal("nats-server did not start")
	}
	b.running.Store(s)
}

func (b *broker) stop() {
	if s := b.running.Swap(nil); s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// admin returns a plain JetStream client.
func (b *broker) admin(t testing.TB) natsapi.JetStream {
	conn := must(nats.Connect(b.running.Load().ClientURL(), nats.NoReconnect()))
	t.Cleanup(conn.Close)
	return must(natsapi.New(conn))
}

// A link is one client's way to a broker, at whatever port that has now.
type link struct {
	broker *broker
	// deaf makes the next bytes from the server end the connection instead of arriving.
	deaf atomic.Bool

	mu   sync.Mutex
	conn net.Conn
	down bool
	// These are set by cutAt.
	trap   []byte
	sprung chan struct{}
}

func (l *link) Dial(string, string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.broker.running.Load()
	if l.down || s == nil {
		return nil, errors.New("the link is down")
	}
	addr := s.Addr()
	if addr == nil {
		return nil, errors.New("the server is stopping")
	}
	conn, err := net.Dial("tcp", addr.String())
	if err != nil {
		return nil, err
	}
	l.conn = conn
	return linkConn{conn, l}, nil
}

type linkConn struct {
	net.Conn
	link *link
}

func (c linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.link.deaf.Swap(false) || c.link.trapped(p[:n]) {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

// cut ends the connection, and lets no other be made until mend.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = true
	l.conn.Close()
}

// cutAt cuts the link once the server sends text, and then closes the channel.
func (l *link) cutAt(text string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trap, l.sprung = []byte(text), make(chan struct{})
	return l.sprung
}

func (l *link) trapped(read []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trap == nil || !bytes.Contains(read, l.trap) {
		return false
	}
	l.trap, l.down = nil, true
	close(l.sprung)
	return true
}

// unheard holds back what the server sends while do runs.
func (l *link) unheard(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

// A component is a client with its link.
type component struct {
	*pubsub.Client
	*link
	t   testing.TB
	ctx context.Context
}

func (b *broker) dial(t testing.TB, config natsjs.Config, name string) (*component, error) {
	c := &component{link: &link{broker: b}, t: t, ctx: within(t)}
	config.URL = b.running.Load().ClientURL()
	config.Options = append(slices.Clip(config.Options), nats.SetCustomDialer(c.link), nats.IgnoreDiscoveredServers(),
		nats.ReconnectWait(2*time.Millisecond), nats.ReconnectJitter(0, 0), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	var err error
	if c.Client, err = natsjs.Connect(c.ctx, config, name); err == nil {
		t.Cleanup(c.crash)
	}
	return c, err
}

func (b *broker) connect(t testing.TB, config natsjs.Config, name string) *component {
	t.Helper()
	c, err := b.dial(t, config, name)
	check(t, err)
	return c
}

// crash ends the client without a word to the server.
func (c *component) crash() {
	c.cut()
	_ = c.Close(ended())
}

func (c *component) close() {
	c.t.Helper()
	check(c.t, c.Close(c.ctx))
}

func (c *component) flush() {
	c.t.Helper()
	check(c.t, c.Flush(c.ctx))
}

func (c *component) publish(to *pubsub.Topic[string], values ...string) {
	c.t.Helper()
	for _, v := range values {
		check(c.t, to.Enqueue(c.ctx, c.Client, v))
	}
	c.flush()
}

type subscription struct {
	*pubsub.Subscription[string]
	*component
	held map[string]pubsub.Event[string]
}

func (c *component) subscribe(to *pubsub.Topic[string], options ...pubsub.SubscribeOption) *subscription {
	c.t.Helper()
	s, err := to.Subscribe(c.ctx, c.Client, options...)
	check(c.t, err)
	return &subscription{s, c, map[string]pubsub.Event[string]{}}
}

// expect flushes, and chooses all that the pool has. A redelivered value has a "+"
// after it, and a loss is "lost 2" or "lost 0 or more".
func (s *subscription) expect(want ...string) {
	s.t.Helper()
	s.flush()
	var got []string
	for {
		e, err := s.Choose(ended())
		if loss, ok := errors.AsType[*pubsub.Loss](err); ok {
			got = append(got, fmt.Sprint("lost ", loss.Count, map[bool]string{true: " or more"}[loss.Unknown]))
		} else if err == nil {
			got, s.held[e.Value] = append(got, e.Value+map[bool]string{true: "+"}[e.Redelivered]), e
		} else if !errors.Is(err, context.Canceled) || !slices.Equal(got, want) {
			s.t.Fatalf("got %.40q and %v, want %.40q", got, err, want)
		} else {
			return
		}
	}
}

func (s *subscription) ack(values ...string) {
	for _, v := range values {
		s.held[v].Ack()
	}
}

func numbers(from, to int) (values []string) {
	for n := from; n <= to; n++ {
		values = append(values, fmt.Sprint(n))
	}
	return values
}
