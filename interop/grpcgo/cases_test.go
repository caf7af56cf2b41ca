package grpcgo

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/orca"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A cluster makes nodes that trust each other, on loopback.
type cluster struct {
	t       *testing.T
	key     *rpc.Key
	options []rpc.NodeOption
}

func newCluster(t *testing.T, options ...rpc.NodeOption) *cluster {
	return &cluster{t, rpc.NewKey(), append(options, rpc.Logger(slog.New(slog.DiscardHandler)))}
}

func overBoth(t *testing.T, test func(*testing.T, *cluster)) {
	t.Run("QUIC", func(t *testing.T) { test(t, newCluster(t, rpc.OverQUIC())) })
	t.Run("TCP", func(t *testing.T) { test(t, newCluster(t, rpc.OverTCP())) })
}

func (c *cluster) node() *rpc.Node {
	node := must(rpc.NewNode(c.key, c.options...))
	c.t.Cleanup(func() { node.Close() })
	return node
}

// serve returns the server as a new node's peer.
func (c *cluster) serve(impl pb.TestServiceServer, options ...grpc.ServerOption) *rpc.Peer {
	node := c.node()
	pb.RegisterTestServiceServer(grpcgo.NewRegistrar(node, options...), impl)
	check(node.Listen("127.0.0.1:0"))
	return c.node().Peer(node.Addr())
}

// runCases runs those of grpc-go's cases that need no account at Google and no balancer. One that fails ends the process.
func runCases(ctx context.Context, client pb.TestServiceClient) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, run := range []func(context.Context, pb.TestServiceClient, ...grpc.CallOption){
		interop.DoEmptyUnaryCall, interop.DoLargeUnaryCall, interop.DoClientStreaming, interop.DoServerStreaming, interop.DoPingPong,
		interop.DoEmptyStream, interop.DoTimeoutOnSleepingServer, interop.DoCancelAfterBegin, interop.DoCancelAfterFirstResponse,
		interop.DoCustomMetadata, interop.DoStatusCodeAndMessage, interop.DoSpecialStatusMessage,
	} {
		run(ctx, client)
	}
}

func TestInteropCases(t *testing.T) {
	overBoth(t, func(t *testing.T, c *cluster) {
		// ORCA's option is made of others, in a way that only grpc-go's own packages can.
		conn := grpcgo.NewConn(c.serve(interop.NewTestServer(), orca.CallMetricsServerOption(nil)))
		runCases(t.Context(), pb.NewTestServiceClient(conn))
		interop.DoUnimplementedService(t.Context(), pb.NewUnimplementedServiceClient(conn))
		interop.DoUnimplementedMethod(t.Context(), conn.ClientConn())
	})
}
