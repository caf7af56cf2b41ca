package rpchttp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

func ExampleReadiness() {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(rpchttp.Readiness(node))
	defer server.Close()
	probe := func() {
		response, err := http.Get(server.URL)
		if err != nil {
			log.Fatal(err)
		}
		response.Body.Close()
		fmt.Println(response.Status)
	}

	probe()
	if err := node.Listen("127.0.0.1:0"); err != nil {
		log.Fatal(err)
	}
	probe()
	if err := node.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	probe()
	// Output:
	// 503 Service Unavailable
	// 200 OK
	// 503 Service Unavailable
}

func ExampleDebug() {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	operators := http.NewServeMux()
	operators.Handle("/debug/rpcgen", rpchttp.Debug(node))
	server := httptest.NewServer(operators)
	defer server.Close()

	response, err := http.Get(server.URL + "/debug/rpcgen")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status, response.Header.Get("Content-Type"))
	// Output: 200 OK text/html; charset=utf-8
}
