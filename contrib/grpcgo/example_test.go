package grpcgo_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The server and the client are gRPC's own, unchanged.
func Example() {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		log.Fatal(err)
	}
	grpc_health_v1.RegisterHealthServer(grpcgo.NewRegistrar(node), health.NewServer())
	if err := node.Listen("127.0.0.1:0"); err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	client := grpc_health_v1.NewHealthClient(grpcgo.NewConn(node.Peer(node.Addr())))
	reply, err := client.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}
