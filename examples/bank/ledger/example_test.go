package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// One node can be the store and the only member.
func Example() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "bank"))
	defer os.RemoveAll(folder)
	node := must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	if err := node.Listen("127.0.0.1:0"); err != nil {
		panic(err)
	}
	store := must(durable.ServeStore(node, must(disk.Dir(folder))))
	bank := ledger.Serve(must(durable.Join(ctx, node, store, durable.Config{})), ledger.Terms{})

	fmt.Println(errors.Join(bank.Account("alice").Open(ctx, 100), bank.Account("bob").Open(ctx, 0)))
	fmt.Println(bank.Transfer(ctx, "rent", ledger.Transfer{From: "alice", To: "bob", Amount: 30}))
	fmt.Println(bank.Transfer(ctx, "rent", ledger.Transfer{From: "alice", To: "bob", Amount: 30}))
	fmt.Println(bank.Transfer(ctx, "typo", ledger.Transfer{From: "alice", To: "bbo", Amount: 5}))
	fmt.Println(bank.Transfer(ctx, "car", ledger.Transfer{From: "alice", To: "bob", Amount: 9000}))
	fmt.Println("alice has", must(bank.Account("alice").Statement(ctx)).Balance)
	// Output:
	// <nil>
	// <nil>
	// <nil>
	// no such account
	// not enough money
	// alice has 70
}
