package lua_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func ExampleRegister() {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	limits := map[string]int{"ada": 10}
	_, err = lua.Register(node, lua.Config{
		Allow: []string{""}, // every holder of the cluster key
		Functions: map[string]any{
			"limits":   func() map[string]int { return limits },
			"setLimit": func(user string, n int) { limits[user] = n },
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := node.Listen("127.0.0.1:0"); err != nil {
		log.Fatal(err)
	}

	client := lua.NewInterpreterClient(node.Peer(node.Addr()))
	result, err := client.Run(context.Background(), `setLimit(..., 2 * limits().ada) return limits()`, "bob")
	fmt.Println(result.Values, err)
	// Output: [{ada = 10, bob = 20}] <nil>
}
