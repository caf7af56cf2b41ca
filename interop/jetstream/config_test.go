package jetstream

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func refused(t *testing.T, err error, code rpc.Code, cause string) {
	t.Helper()
	if rpc.CodeOf(err) != code || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %v for %s", err, code, cause)
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.connect(t, natsjs.Config{}, "")
	for _, c := range []struct {
		config natsjs.Config
		code   rpc.Code
		cause  string
	}{
		{natsjs.Config{Name: "a.b"}, rpc.InvalidArgument, "Name"},
		{natsjs.Config{Name: "Default"}, rpc.InvalidArgument, "Name"},
		{natsjs.Config{MaxBytes: 1000}, rpc.InvalidArgument, "MaxBytes"},
		{natsjs.Config{MaxAge: -1}, rpc.InvalidArgument, "MaxAge"},
		{natsjs.Config{Semantics: pubsub.Semantics{Join: 9}}, rpc.InvalidArgument, "Join"},
		{natsjs.Config{Semantics: kept}, rpc.FailedPrecondition, "Semantics.Delivery"},
		{natsjs.Config{Semantics: pubsub.Semantics{Join: pubsub.JoinByPublishing}}, rpc.FailedPrecondition, "Semantics.Join"},
		{natsjs.Config{Semantics: pubsub.Semantics{IdleTime: time.Hour}}, rpc.FailedPrecondition, "Semantics.IdleTime"},
		{natsjs.Config{MaxEvents: 5}, rpc.FailedPrecondition, "MaxEvents"},
		{natsjs.Config{Name: "huge", MaxBytes: 1 << 60}, rpc.ResourceExhausted, "storage"},
		{natsjs.Config{Name: "many", Replicas: 3}, rpc.FailedPrecondition, "replicas"},
	} {
		_, err := b.dial(t, c.config, "c")
		refused(t, err, c.code, c.cause)
	}
	_, err := b.dial(t, natsjs.Config{}, "a\nb")
	refused(t, err, rpc.InvalidArgument, "component's name")
	_, err = natsjs.Connect(t.Context(), natsjs.Config{}, "")
	refused(t, err, rpc.InvalidArgument, "URL")
	_, err = newBroker(t, func(o *server.Options) { o.JetStream = false }).dial(t, natsjs.Config{}, "")
	refused(t, err, rpc.Unavailable, "enabled")
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	b := newBroker(t, func(o *server.Options) { o.Authorization = "word" })
	_, err := b.dial(t, natsjs.Config{}, "")
	refused(t, err, rpc.Unauthenticated, "Authorization")
	b.connect(t, natsjs.Config{Options: []nats.Option{nats.Token("word")}}, "").publish(news, "a")
}

func TestTheFirstClientsComeTogether(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	var clients sync.WaitGroup
	for n := range 8 {
		clients.Go(func() {
			if _, err := b.dial(t, durable, numbers(0, 3)[n%4]); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
}

func TestTheLargestEvent(t *testing.T) {
	t.Parallel()
	largest := strings.Repeat("x", 1<<20)
	c := newBroker(t).connect(t, durable, "c")
	s := c.subscribe(news)
	for _, v := range append(numbers(1, 20), largest, "21") {
		check(t, news.Enqueue(c.ctx, c.Client, v))
	}
	refused(t, c.Flush(c.ctx), rpc.ResourceExhausted, "max_payload")
	s.expect(numbers(1, 21)...)

	c = newBroker(t, func(o *server.Options) { o.MaxPayload = 2 << 20 }).connect(t, durable, "c")
	s = c.subscribe(news)
	c.publish(news, largest, largest, largest, largest, largest)
	s.expect(largest, largest, largest, largest, largest)
}
