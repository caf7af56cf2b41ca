package goldentest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/testdata/golden/names"
	"github.com/rpcgen/rpcgen/testdata/golden/protos"
	"github.com/rpcgen/rpcgen/testdata/golden/shop"
)

var tea = shop.Item{Name: "tea", Cents: 250, Added: time.Unix(1_700_000_000, 5).UTC()}

// fakeShop tells of each Put and Visit on its channel.
type fakeShop chan string

func (fakeShop) Get(_ context.Context, name string) (shop.Item, error) {
	switch name {
	case "closed":
		return shop.Item{}, fmt.Errorf("at night: %w", shop.ErrClosed)
	case "cake":
		return shop.Item{}, &shop.SoldOut{Name: name, Back: time.Hour}
	case "teapot":
		return shop.Item{}, shop.Status(418)
	}
	return tea, nil
}

func (s fakeShop) Put(_ context.Context, item *shop.Item) error {
	if item == nil {
		return errors.New("no item")
	}
	s <- item.Name
	return nil
}

func (fakeShop) Range(context.Context) (low, high int64, err error) { return 1, 9, nil }

func (fakeShop) Total(_ context.Context, discount int, names ...string) (int64, error) {
	return int64(100*len(names) - discount), nil
}

func (fakeShop) Swap(_ context.Context, s string, n int) (int, string, error) { return n, s, nil }

func (s fakeShop) Visit(_ context.Context, names ...string) error {
	s <- strings.Join(names, "+")
	return nil
}

func (fakeShop) List(_ context.Context, prefix string) iter.Seq2[*shop.Item, error] {
	return streamOf(&shop.Item{Name: prefix}, nil, &shop.Item{})
}

func (fakeShop) Stock(_ context.Context, items iter.Seq2[shop.Item, error], markup int64) (count int, cents int64, err error) {
	all, err := collect(items)
	for _, item := range all {
		cents += item.Cents + markup
	}
	return len(all), cents, err
}

func (fakeShop) Price(_ context.Context, names iter.Seq2[string, error]) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for name, err := range names {
			if !yield(int64(len(name)), err) {
				return
			}
		}
	}
}

func streamOf[T any](items ...T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func collect[T any](stream iter.Seq2[T, error]) (items []T, _ error) {
	for item, err := range stream {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func serveShops(t *testing.T, n int) (*rpc.Group, fakeShop) {
	events := make(fakeShop, 16)
	return rpctest.Serve(t, shop.RegisterShop, rpc.OnLoop, slices.Repeat([]shop.Shop{events}, n)...), events
}

func TestClient(t *testing.T) {
	group, events := serveShops(t, 1)
	client, ctx := shop.NewShopClient(group), t.Context()

	item, err := client.Get(ctx, "tea")
	wantValue(t, item, err, tea)
	err = client.Put(ctx, &tea)
	wantValue(t, <-events, err, "tea")
	wantError(t, client.Put(ctx, nil), "no item")
	low, high, err := client.Range(ctx)
	wantValue(t, []int64{low, high}, err, []int64{1, 9})
	total, err := client.Total(ctx, 5, "a", "b")
	wantValue(t, total, err, 195)
	n, s, err := client.Swap(ctx, "x", 7)
	wantValue(t, fmt.Sprint(n, s), err, "7x")
}

func TestAsync(t *testing.T) {
	group, events := serveShops(t, 1)
	async, ctx, outcomes := shop.NewShopAsync(group), t.Context(), make(chan string, 1)

	async.Get(ctx, "tea", func(item shop.Item, err error) { outcomes <- fmt.Sprint(item.Cents, err) })
	wantValue(t, <-outcomes, nil, "250 <nil>")
	async.Put(ctx, nil, func(err error) { outcomes <- fmt.Sprint(err != nil) })
	wantValue(t, <-outcomes, nil, "true")
	async.Total(ctx, 1, []string{"a"}, func(total int64, err error) { outcomes <- fmt.Sprint(total, err) })
	wantValue(t, <-outcomes, nil, "99 <nil>")

	// Nil callbacks drop the outcome.
	async.Range(ctx, nil)
	async.Put(ctx, &tea, nil)
	wantValue(t, <-events, nil, "tea")
	async.Range(ctx, func(low, high int64, err error) { outcomes <- fmt.Sprint(low, high, err) })
	wantValue(t, <-outcomes, nil, "1 9 <nil>")
}

func TestFuture(t *testing.T) {
	group, _ := serveShops(t, 1)
	futures, ctx := shop.NewShopFuture(group), t.Context()
	total, prices, put := futures.Total(ctx, 0, "a"), futures.Range(ctx), futures.Put(ctx, &tea)

	cents, err := total.Await(ctx)
	wantValue(t, cents, err, 100)
	both, err := prices.Await(ctx)
	wantValue(t, []int64{both.Low, both.High}, err, []int64{1, 9})
	nothing, err := put.Await(ctx)
	wantValue(t, nothing, err, struct{}{})
}

func TestBroadcast(t *testing.T) {
	group, _ := serveShops(t, 3)
	replies, err := shop.NewShopBroadcast(group).Get(t.Context(), "tea").Quorum(t.Context(), 3)
	wantValue(t, len(replies), err, 3)
	for _, r := range replies {
		wantValue(t, r.Value, r.Err, tea)
	}
}

func TestOneWay(t *testing.T) {
	group, events := serveShops(t, 1)
	for _, visit := range []func(context.Context, ...string) error{
		shop.NewShopClient(group).Visit, shop.NewShopAsync(group).Visit,
		shop.NewShopFuture(group).Visit, shop.NewShopBroadcast(group).Visit,
	} {
		if err := visit(t.Context(), "a", "b"); err != nil {
			t.Fatal(err)
		}
		wantValue(t, <-events, nil, "a+b")
	}
}

func TestStreams(t *testing.T) {
	group, _ := serveShops(t, 1)
	client, ctx := shop.NewShopClient(group), t.Context()

	items, err := collect(client.List(ctx, "t"))
	wantValue(t, items, err, []*shop.Item{{Name: "t"}, nil, {}})
	count, cents, err := client.Stock(ctx, streamOf(tea, shop.Item{}), 10)
	wantValue(t, fmt.Sprint(count, cents), err, "2 270")
	prices, err := collect(client.Price(ctx, streamOf("abc", "", "d")))
	wantValue(t, prices, err, []int64{3, 0, 1})
}

func TestMarkedErrors(t *testing.T) {
	group, _ := serveShops(t, 1)
	get := func(name string) error {
		_, err := shop.NewShopClient(group).Get(t.Context(), name)
		return err
	}
	if err := get("closed"); !errors.Is(err, shop.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	soldOut, _ := errors.AsType[*shop.SoldOut](get("cake"))
	wantValue(t, soldOut, nil, &shop.SoldOut{Name: "cake", Back: time.Hour})
	status, _ := errors.AsType[shop.Status](get("teapot"))
	wantValue(t, status, nil, 418)
}

type fakeClock struct{}

func (fakeClock) Echo(_ context.Context, times iter.Seq2[*timestamppb.Timestamp, error]) iter.Seq2[*timestamppb.Timestamp, error] {
	return times
}

func (fakeClock) Add(_ context.Context, to *timestamppb.Timestamp, seconds int64) (*timestamppb.Timestamp, error) {
	if to != nil {
		to.Seconds += seconds
	}
	return to, nil
}

func TestProtobufMessages(t *testing.T) {
	clock := protos.NewClockClient(rpctest.Serve[protos.Clock](t, protos.RegisterClock, rpc.Parallel, fakeClock{}))
	times := []*timestamppb.Timestamp{{Seconds: 1, Nanos: 2}, nil, {}}
	same := func(a, b *timestamppb.Timestamp) bool { return proto.Equal(a, b) && (a == nil) == (b == nil) }

	if got, err := collect(clock.Echo(t.Context(), streamOf(times...))); err != nil || !slices.EqualFunc(got, times, same) {
		t.Errorf("got %v, %v; want %v", got, err, times)
	}
	for _, want := range times {
		if got, err := clock.Add(t.Context(), want, 0); err != nil || !same(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestClashingNames(t *testing.T) {
	answers := fmt.Sprintln(names.Exercise(t.Context(), rpctest.Serve[names.Odd](t, names.RegisterOdd, rpc.OnLoop, names.Echo{}))...)
	if !strings.HasPrefix(answers, "done 12 1234 {5} ") || !strings.Contains(answers, "6 s err") {
		t.Errorf("got %s", answers)
	}
}
