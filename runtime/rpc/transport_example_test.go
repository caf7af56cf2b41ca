package rpc_test

import (
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A node that listens and dials on QUIC alone.
func ExampleOverQUIC() {
	node, err := rpc.NewNode(rpc.NewKey(), rpc.OverQUIC())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	fmt.Println(node.Listen("127.0.0.1:0"), node.Ready())
	// Output: <nil> true
}

// A node that listens and dials on TCP alone.
func ExampleOverTCP() {
	node, err := rpc.NewNode(rpc.NewKey(), rpc.OverTCP())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	fmt.Println(node.Listen("127.0.0.1:0"), node.Ready())
	// Output: <nil> true
}
