package pubsub_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
	"google.golang.org/protobuf/types/known/durationpb"
)

func TestAnEventCarriesItsOriginPriorityAndTime(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		s := must(countsOn("a.*").Subscribe(b.Context(), b.client("")))
		began := time.Now()
		go func() {
			time.Sleep(time.Hour)
			check(countsOn("a.b").Enqueue(b.Context(), must(b.Connect(b.Context(), "local")), 7, pubsub.Priority(-1000)))
		}()
		e := must(s.Choose(b.Context()))
		if e.Value != 7 || e.Topic != "a.b" || e.Publisher != "local" || e.Priority != -1000 || e.Time.Sub(began) != time.Hour || e.Redelivered {
			b.Errorf("got %+v", e)
		}
	})
}

func TestWildcards(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		wants := map[string]string{
			"a": "0", "*": "0", "a.b": "1", "a.*": "1 4", "*.b": "1 3 5", "a.>": "1 2 4", ">": "0 1 2 3 4 5", "a.*.c": "2", "*.*.>": "2", "a.b.c.>": "",
		}
		subscriptions := map[string]*subscription{}
		for pattern := range wants {
			subscriptions[pattern] = must(countsOn(pattern).Subscribe(b.Context(), c))
		}
		for i, topic := range []string{"a", "a.b", "a.b.c", "ab.b", "a.bc", "é.b"} {
			check(countsOn(topic).Publish(b.Context(), c, count(i)))
		}
		for pattern, want := range wants {
			b.expect(subscriptions[pattern], want)
		}
	})
}

func TestEventsOfAnotherType(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		exact, wild := b.subscribe(c), must(countsOn(">").Subscribe(b.Context(), c, pubsub.SkipOtherTypes()))
		refunds := pubsub.NewTopic("counts", testevents.RefundCodec())
		check(refunds.Publish(b.Context(), c, testevents.Refund{Order: 1}))
		check(refunds.WithTypeName(reflect.TypeFor[count]().PkgPath()+".Count").Publish(b.Context(), c, testevents.Refund{Order: 2}))
		b.expect(exact, "lost:1 2")
		b.expect(wild, "2")

		garbage := wire.NewCodec(func(dst []byte, _ count, _ wire.Options) ([]byte, error) { return append(dst, 0xff), nil }, nil)
		check(pubsub.NewTopic("counts", garbage).Publish(b.Context(), c, 0))
		_, err := exact.Choose(b.Context())
		if loss, _ := errors.AsType[*pubsub.Loss](err); loss == nil || loss.Count != 1 || loss.Cause == nil || exact.Len() != 0 {
			b.Errorf("an event that cannot be decoded gave %v, and left %d in the pool", err, exact.Len())
		}
	})
}

func TestATypeUnderAnotherNameIsNeitherSkippedNorMisread(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		s := must(countsOn(">").Subscribe(b.Context(), c))
		// The first is what a type of another package with the same short name could be called.
		for _, name := range []string{"testevents.Count", "example.com/testevents.Tally"} {
			check(errors.Join(counts.WithTypeName(name).Publish(b.Context(), c, 1), c.Flush(b.Context())))
			_, err := s.Choose(ended())
			if loss, _ := errors.AsType[*pubsub.Loss](err); loss == nil || loss.Count != 1 || !strings.Contains(err.Error(), name+`", and the subscription is to "github.com/`) {
				b.Errorf("an event of the type %s gave %v", name, err)
			}
		}
	})
}

func TestFiltersOnTimes(t *testing.T) {
	epoch := time.Unix(0, 0).UTC()
	later := epoch.Add(time.Nanosecond)
	values := []testevents.Kinds{{}, {At: epoch.Add(-time.Nanosecond)}, {At: epoch}, {At: later.In(time.FixedZone("", -3600)), Due: new(testevents.Date(later))}}
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		for want, filter := range map[string]pubsub.Filter{
			"0":     pubsub.Where("At", pubsub.Equal, time.Time{}),
			"0 1":   pubsub.Where("At", pubsub.Less, epoch),
			"2 3":   pubsub.Where("At", pubsub.AtLeast, epoch),
			"3":     pubsub.Where("At", pubsub.Equal, later),
			"0 1 2": pubsub.Where("Due", pubsub.Less, later),
		} {
			if got := passing(b, c, testevents.KindsCodec(), filter, values...); got != want {
				b.Errorf("passed %q, want %q", got, want)
			}
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		ctx, c := b.Context(), b.client("")
		for topic, why := range map[string]string{
			"": "empty word", "a..b": "empty word", "a.": "empty word", "a b": "white space", "a\r\n": "control", "\xff": "UTF-8",
			"a*": "whole word", "a.>.b": "after >", strings.Repeat("a", 256): "limit is 255",
		} {
			b.fails(countsOn(topic).Publish(ctx, c, 0), rpc.InvalidArgument, why)
			b.fails(errOf(countsOn(topic).Subscribe(ctx, c)), rpc.InvalidArgument, why)
		}
		b.fails(countsOn("a.*").Publish(ctx, c, 0), rpc.InvalidArgument, "wildcard")
		b.fails(errOf(counts.Subscribe(ctx, c, pubsub.Pool(pubsub.FIFO, 0))), rpc.InvalidArgument, "not 0")
		b.fails(errOf(counts.Subscribe(ctx, c, pubsub.Pool(9, 1))), rpc.InvalidArgument, "pool order")
		b.fails(errOf(b.Connect(ctx, "a\n")), rpc.InvalidArgument, "component's name")
		b.fails(errOf(pubsub.Serve(b.hub, pubsub.Semantics{Join: 9})), rpc.InvalidArgument, "out of range")
		b.fails(errOf(pubsub.Serve(b.hub, kept, pubsub.Limit(pubsub.Limits{Memory: -1}))), rpc.InvalidArgument, "negative")
		b.subscribe(c)
		b.fails(errOf(counts.Subscribe(ctx, c)), rpc.AlreadyExists, "pubsub.Named")
		if _, err := pubsub.Connect(ctx, b.hub, b.network.Node("").Addr(), ""); err == nil {
			b.Error("connected to a node without a dispatcher")
		}

		orders := pubsub.NewTopic("orders", testevents.OrderCodec())
		s := must(orders.Subscribe(ctx, c))
		b.fails(orders.Publish(ctx, c, testevents.Order{Note: strings.Repeat("x", 1<<20)}), rpc.ResourceExhausted, "1048576")
		check(orders.Publish(ctx, c, testevents.Order{Note: strings.Repeat("x", 1<<20-4)}))
		if n := len(must(s.Choose(ctx)).Value.Note); n != 1<<20-4 {
			b.Errorf("the largest event came with %d bytes", n)
		}
	})
}

// passing publishes values, and returns the indexes of those that pass the filter.
func passing[T any](b *bus, c *pubsub.Client, codec wire.Codec[T], filter pubsub.Filter, values ...T) string {
	topic := pubsub.NewTopic("filtered", codec)
	s := must(topic.Subscribe(b.Context(), c, filter))
	defer func() { check(s.Unsubscribe(b.Context())) }()
	for i, v := range values {
		check(topic.Enqueue(b.Context(), c, v, pubsub.Priority(i)))
	}
	synctest.Wait()
	return drain(s, func(e pubsub.Event[T]) any { return e.Priority })
}

func TestFilters(t *testing.T) {
	type kinds = testevents.Kinds
	values := []kinds{
		{},
		{Customer: testevents.Customer{Country: "DE"}, Flag: true, Small: -5, Big: math.MaxUint64, Ratio: 0.1, Wait: time.Second, Optional: new(int32(-2))},
		{Customer: testevents.Customer{Country: "DK"}, Small: 5, Big: 1, Ratio: float32(math.NaN()), Next: &kinds{Next: &kinds{Small: 1}}},
	}
	negative, danish := pubsub.Where("Small", pubsub.Less, 0), pubsub.Where("Country", pubsub.Equal, "DK")
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		for i, test := range []struct {
			filter pubsub.Filter
			want   string
		}{
			{pubsub.Filter{}, "0 1 2"},
			{negative, "1"},
			{danish, "2"},
			{pubsub.Where("Small", pubsub.AtLeast, 0), "0 2"},
			{pubsub.Where("Small", pubsub.AtMost, 0.0), "0 1"},
			{pubsub.Where("Customer.Country", pubsub.HasPrefix, "D"), "1 2"},
			{pubsub.Where("Country", pubsub.Less, "DF"), "0 1"},
			{pubsub.Where("Flag", pubsub.Equal, false), "0 2"},
			{pubsub.Where("Big", pubsub.Greater, 1), "1"},
			{pubsub.Where("Ratio", pubsub.Equal, 0.1), "1"},
			{pubsub.Where("Ratio", pubsub.Less, 1), "0 1"},
			{pubsub.Where("Ratio", pubsub.NotEqual, 0), "1 2"},
			{pubsub.Where("Wait", pubsub.Greater, time.Millisecond), "1"},
			{pubsub.Where("Optional", pubsub.Equal, -2), "1"},
			{pubsub.Where("Next.Next.Small", pubsub.Equal, 0), "0 1"},
			{pubsub.Or(negative, danish), "1 2"},
			{pubsub.And(pubsub.Not(pubsub.Or(negative, negative)), pubsub.Not(danish)), "0"},
			{pubsub.Or(), ""},
		} {
			if got := passing(b, c, testevents.KindsCodec(), test.filter, values...); got != test.want {
				b.Errorf("filter %d passed %q, want %q", i, got, test.want)
			}
		}
		if got := passing(b, c, testevents.CountCodec(), pubsub.Where("", pubsub.Greater, 3), 3, 4); got != "1" {
			b.Errorf("a filter on the value itself passed %q", got)
		}
		durations := protomsg.Codec[durationpb.Duration]()
		if got := passing(b, c, durations, pubsub.Where("Nanos", pubsub.Less, 0), durationpb.New(5), durationpb.New(-5)); got != "1" {
			b.Errorf("a filter on a protobuf message passed %q", got)
		}

		deep := negative
		for range 100_000 {
			deep = pubsub.Not(deep)
		}
		for _, test := range []struct {
			filter pubsub.Filter
			why    string
		}{
			{pubsub.Where("small", pubsub.Equal, 1), `no exported field "small", only [Customer Country Flag Small`},
			{pubsub.Where("Small.X", pubsub.Equal, 1), "int8 has no fields"},
			{pubsub.Where("Small", pubsub.Equal, 128), "cannot be 128"},
			{pubsub.Where("Small", pubsub.Equal, 1.5), "cannot be 1.5"},
			{pubsub.Where("Big", pubsub.Equal, -1), "cannot be -1"},
			{pubsub.Where("Country", pubsub.Equal, 65), "cannot be 65"},
			{pubsub.Where("Small", pubsub.HasPrefix, 1), "no prefix"},
			{pubsub.Where("Small", 0, 1), "no comparison"},
			{pubsub.Where("At", pubsub.Equal, 1), "cannot be 1"},
			{pubsub.Where("Small", pubsub.Equal, time.Time{}), "int8 cannot be"},
			{pubsub.Where("Tags", pubsub.Equal, "a"), "[]string"},
			{pubsub.Where("Addr", pubsub.Equal, "::1"), "netip.Addr"},
			{pubsub.Where("Level", pubsub.Equal, 1), "marshaler"},
			{pubsub.Where("Skipped", pubsub.Equal, 1), "not sent"},
			{pubsub.Where("Country", pubsub.Equal, strings.Repeat("x", 1025)), "limit is 1024"},
			{pubsub.Where(strings.Repeat("Next.", 16)+"Small", pubsub.Equal, 1), "16 deep"},
			{pubsub.Where(strings.Repeat("Next.", 100_000)+"Small", pubsub.Equal, 1), "16 deep"},
			{deep, "more than 256"},
		} {
			b.fails(errOf(pubsub.NewTopic("t", testevents.KindsCodec()).Subscribe(b.Context(), c, test.filter)), rpc.InvalidArgument, test.why)
		}
	})
}

// Events that a filter stops would otherwise overflow the backlog of an absent subscriber.
func TestTheDispatcherAppliesFilters(t *testing.T) {
	onBus(t, kept, pubsub.Limits{Backlog: 1}, func(b *bus) {
		options := []pubsub.SubscribeOption{pubsub.Pool(pubsub.FIFO, 1), pubsub.Where("", pubsub.Greater, 3), pubsub.Where("", pubsub.Less, 6)}
		c := b.client("s")
		b.subscribe(c, options...)
		check(c.Close(context.Background()))
		b.publish(b.client(""), 1, 2, 3, 4, 5, 6, 7)
		b.expect(b.subscribe(b.client("s"), options...), "4 5")
	})
}
