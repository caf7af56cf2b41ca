package durable_test

import (
	"context"
	"fmt"
	"os"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// One node serves the store and is the only member. A second node finds the first one's
// state, and does not repeat its fiber. Package testbank has the generated stubs and codecs.
func Example() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "store"))
	defer os.RemoveAll(folder)

	for range 2 {
		node := must(rpc.NewNode(rpc.NewKey()))
		if err := node.Listen("127.0.0.1:0"); err != nil {
			panic(err)
		}
		store := must(durable.ServeStore(node, must(disk.Dir(folder))))
		member := must(durable.Join(ctx, node, store, durable.Config{}))

		durable.Serve(member, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account {
			return account{b}
		})
		alice := testbank.NewAccountClient(member.Key("alice"))
		gifts := durable.Register(member, "gift", testbank.NumberCodec(), testbank.NumberCodec(), func(ctx context.Context, amount testbank.Number) (testbank.Number, error) {
			balance, err := alice.Add(ctx, int(amount))
			return testbank.Number(balance), err
		})

		if err := gifts.Start(ctx, "welcome", 100); err != nil {
			panic(err)
		}
		fmt.Println("after the gift:", must(gifts.Await(ctx, "welcome")))
		fmt.Println("after a deposit:", must(alice.Add(ctx, 1)))
		if err := node.Shutdown(ctx); err != nil {
			panic(err)
		}
	}
	// Output:
	// after the gift: 100
	// after a deposit: 101
	// after the gift: 100
	// after a deposit: 102
}
