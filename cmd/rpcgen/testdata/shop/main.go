// This program calls each method of the shop and prints the replies.
package main

import (
	"context"
	"fmt"
	"iter"
	"log"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/app/money"
	"example.com/app/shoppb"
	"example.com/app/shoppb/shoppbrpc"
)

type shop struct{}

func item(name string) *shoppb.Item {
	return &shoppb.Item{Name: name, Price: &money.Amount{Cents: new(int64(250))}}
}

func (shop) Get(_ context.Context, query *shoppb.Query) (*shoppb.Item, error) {
	return item(query.GetName()), nil
}

func (shop) List(_ context.Context, page *shoppb.Query_Page) iter.Seq2[*shoppb.Item, error] {
	return func(yield func(*shoppb.Item, error) bool) {
		for range page.GetSize() {
			if !yield(item("tea"), nil) {
				return
			}
		}
	}
}

func (shop) Total(_ context.Context, items iter.Seq2[*shoppb.Item, error]) (*money.Amount, error) {
	var sum int64
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		sum += item.GetPrice().GetCents()
	}
	return &money.Amount{Cents: &sum}, nil
}

func (shop) Quote(_ context.Context, items iter.Seq2[*shoppb.Item, error]) iter.Seq2[*money.Amount, error] {
	return func(yield func(*money.Amount, error) bool) {
		for item, err := range items {
			if !yield(item.GetPrice(), err) {
				return
			}
		}
	}
}

func (shop) ReadClock(context.Context, *emptypb.Empty) (*timestamppb.Timestamp, error) {
	return &timestamppb.Timestamp{Seconds: 7}, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	ctx, key := context.Background(), rpc.NewKey()
	server, caller := must(rpc.NewNode(key)), must(rpc.NewNode(key))
	defer server.Close()
	defer caller.Close()
	shoppbrpc.RegisterShop(server, shop{}, rpc.Parallel)
	must(0, server.Listen("127.0.0.1:0"))
	peer := caller.Peer(server.Addr())
	client := shoppbrpc.NewShopClient(peer)

	tea := must(client.Get(ctx, &shoppb.Query{By: &shoppb.Query_Name{Name: "tea"}}))
	fmt.Println("get", tea.GetName(), tea.GetPrice().GetCents())

	page, listed := &shoppb.Query_Page{Size: new(uint32(3))}, 0
	for item, err := range client.List(ctx, page) {
		must(item, err)
		listed++
	}
	fmt.Println("list", listed)
	fmt.Println("total", must(client.Total(ctx, shop{}.List(ctx, page))).GetCents())
	for amount, err := range client.Quote(ctx, shop{}.List(ctx, page)) {
		fmt.Println("quote", must(amount, err).GetCents())
	}
	fmt.Println("clock", must(shoppbrpc.NewShopFuture(peer).ReadClock(ctx, nil).Await(ctx)).GetSeconds())
}
