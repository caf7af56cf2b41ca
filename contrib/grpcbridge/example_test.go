package grpcbridge_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func ExampleNewHandler() {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	menu := sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)

	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{menu})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	response, err := http.Post(server.URL+"/sample.Menu/Get", "application/json", strings.NewReader(`{"name": "soup"}`))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct{ Result struct{ Cents int } }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Result.Cents)
	// Output: 450
}
