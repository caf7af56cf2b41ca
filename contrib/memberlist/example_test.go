package memberlist_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/contrib/memberlist"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Three nodes find each other, though each knows only the first.
func Example() {
	ctx, key := context.Background(), rpc.NewKey()
	var (
		seeds cluster.Source
		app   *cluster.App
	)
	for range 3 {
		node, err := rpc.NewNode(key)
		check(err)
		defer node.Close()
		check(node.Listen("127.0.0.1:0"))
		if seeds == nil {
			seeds = cluster.Fixed(node.Addr())
		}

		gossip, err := memberlist.Start(ctx, node, seeds)
		check(err)
		app, err = cluster.Join(ctx, node, "shop", gossip)
		check(err)
	}
	check(app.Await(ctx, 3))
	fmt.Println(len(app.Members()), "members")
	// Output: 3 members
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
