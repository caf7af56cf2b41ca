package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/examples/kv/store"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A value outlives one replica of three.
func ExampleClient() {
	key := rpc.NewKey()
	var nodes []*rpc.Node
	var addrs []string
	for range 3 {
		node, err := rpc.NewNode(key)
		if err != nil {
			log.Fatal(err)
		}
		defer node.Close()
		store.RegisterReplica(node, store.Memory{}, rpc.OnLoop)
		if err := node.Listen("127.0.0.1:0"); err != nil {
			log.Fatal(err)
		}
		nodes, addrs = append(nodes, node), append(addrs, node.Addr())
	}

	ctx := context.Background()
	client := store.NewClient(nodes[0].Group(addrs...))
	fmt.Println(client.Put(ctx, "colour", "green"))
	nodes[2].Close()
	fmt.Println(client.Get(ctx, "colour"))
	// Output:
	// <nil>
	// green <nil>
}
