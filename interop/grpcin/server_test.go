package grpcin

import (
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A server returns the address of a bridge to the service that register returns.
type server func(t *testing.T, register func(*rpc.Node) *rpc.Export) string

func eachServer(t *testing.T, test func(*testing.T, server)) {
	t.Run("Mount", func(t *testing.T) { test(t, serveMounted()) })
	t.Run("NewHandler", func(t *testing.T) { test(t, serveHandler) })
}

func serveMounted(options ...grpc.ServerOption) server {
	return func(t *testing.T, register func(*rpc.Node) *rpc.Export) string {
		t.Helper()
		node, l := listen(t)
		s, checks := grpc.NewServer(options...), health.NewServer()
		reflection.Register(s)
		grpc_health_v1.RegisterHealthServer(s, checks)
		must(t, grpcbridge.Mount(s, node, []*rpc.Export{register(node)}, grpcbridge.Health(checks)))
		go func() { _ = s.Serve(l) }() // a failure shows in the calls
		t.Cleanup(s.Stop)
		return l.Addr().String()
	}
}

func serveHandler(t *testing.T, register func(*rpc.Node) *rpc.Export) string {
	t.Helper()
	node, l := listen(t)
	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{register(node)})
	must(t, err)
	s := grpcbridge.NewServer(node, handler)
	go func() { _ = s.Serve(l) }() // a failure shows in the calls
	t.Cleanup(func() { s.Close() })
	return l.Addr().String()
}

func listen(t *testing.T) (*rpc.Node, net.Listener) {
	t.Helper()
	node, err := rpc.NewNode(rpc.NewKey())
	must(t, err)
	t.Cleanup(func() { node.Close() })
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return node, l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
