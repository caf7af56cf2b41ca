package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

type (
	count        = testevents.Count
	subscription = pubsub.Subscription[count]
)

var (
	counts = countsOn("counts")
	kept   = pubsub.Semantics{Delivery: pubsub.UntilAcknowledged}
)

func countsOn(name string) *pubsub.Topic[count] {
	return pubsub.NewTopic(name, testevents.CountCodec())
}

// A bus is a dispatcher, and nodes that reach it through memory in virtual time.
type bus struct {
	*testing.T
	*pubsub.Dispatcher
	network *rpctest.Network
	hub     *rpc.Node
}

func onBus(t *testing.T, semantics pubsub.Semantics, limits pubsub.Limits, test func(b *bus)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bus{T: t, network: rpctest.NewNetwork(t)}
		b.hub = b.network.Node("")
		b.Dispatcher = must(pubsub.Serve(b.hub, semantics, pubsub.Limit(limits)))
		test(b)
	})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (b *bus) clientOn(node *rpc.Node, name string) *pubsub.Client {
	return must(pubsub.Connect(b.Context(), node, b.hub.Addr(), name))
}

func (b *bus) client(name string) *pubsub.Client { return b.clientOn(b.network.Node(""), name) }

func (b *bus) subscribe(c *pubsub.Client, options ...pubsub.SubscribeOption) *subscription {
	return must(counts.Subscribe(b.Context(), c, options...))
}

func (b *bus) publish(c *pubsub.Client, values ...count) {
	for _, v := range values {
		check(counts.Enqueue(b.Context(), c, v))
	}
	check(c.Flush(b.Context()))
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// drain chooses and acknowledges until nothing more comes, and says what came.
func drain[T any](s *pubsub.Subscription[T], show func(pubsub.Event[T]) any) string {
	var seen []string
	for fresh := true; ; {
		e, err := s.Choose(ended())
		loss, lost := errors.AsType[*pubsub.Loss](err)
		switch {
		case lost:
			seen = append(seen, fmt.Sprintf("lost:%d%s", loss.Count, map[bool]string{true: "+"}[loss.Unknown]))
		case err == nil:
			seen = append(seen, fmt.Sprint(show(e), map[bool]string{true: "'"}[e.Redelivered]))
			e.Ack()
		case !errors.Is(err, context.Canceled):
			return strings.Join(append(seen, err.Error()), " ")
		case !fresh:
			return strings.Join(seen, " ")
		default:
			synctest.Wait()
		}
		fresh = !errors.Is(err, context.Canceled)
	}
}

// expect drains s. A redelivered value has a ' after it, and a loss of unknown size a +.
func (b *bus) expect(s *subscription, want string) {
	b.Helper()
	synctest.Wait()
	if got := drain(s, func(e pubsub.Event[count]) any { return e.Value }); got != want {
		b.Errorf("got %q, want %q", got, want)
	}
}

func (b *bus) expectMembers(want string) {
	b.Helper()
	synctest.Wait()
	if got := strings.Join(must(b.Members(b.Context())), " "); got != want {
		b.Errorf("the members are %q, want %q", got, want)
	}
}

func (b *bus) fails(err error, code rpc.Code, text string) {
	b.Helper()
	if rpc.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		b.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func (b *bus) is(err, want error) {
	b.Helper()
	if !errors.Is(err, want) {
		b.Errorf("got %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }
