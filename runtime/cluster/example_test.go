package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two nodes, which would be two processes, share out keys and a lock.
func Example() {
	ctx, key := context.Background(), rpc.NewKey()
	var nodes [2]*rpc.Node
	for i := range nodes {
		node, err := rpc.NewNode(key)
		check(err)
		defer node.Close()
		check(node.Listen("127.0.0.1:0"))
		nodes[i] = node
	}
	list := cluster.Fixed(nodes[0].Addr(), nodes[1].Addr())

	first, err := cluster.Join(ctx, nodes[0], "shop", list)
	check(err)
	second, err := cluster.Join(ctx, nodes[1], "shop", list)
	check(err)
	check(first.Await(ctx, 2))
	check(second.Await(ctx, 2))
	fmt.Println("one owner:", first.Owner("apples") == second.Owner("apples"))

	stock := cluster.NewMutex(first, "stock", 2)
	earlier, err := stock.Lock(ctx)
	check(err)
	stock.Unlock()

	stock = cluster.NewMutex(second, "stock", 2)
	later, err := stock.Lock(ctx)
	check(err)
	stock.Unlock()
	fmt.Println("tokens rise:", later > earlier)
	// Output:
	// one owner: true
	// tokens rise: true
}

func ExampleClock() {
	var sender, receiver cluster.Clock
	sender.Tick()
	stamp := sender.Tick() // travels with a message

	receiver.Observe(stamp)
	fmt.Println(stamp, receiver.Tick())
	// Output: 2 3
}
