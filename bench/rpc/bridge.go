package main

import (
	"context"
	"net"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func serveMounted(j rig.Job) string { return startMounted(j) }

func serveIntercepted(j rig.Job) string {
	return startMounted(j, grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		return next(ctx, request)
	}))
}

func startMounted(j rig.Job, more ...grpc.ServerOption) string {
	node, server := echo.NewNode(j), grpc.NewServer(append(echo.GRPCServerOptions(j, j.Entry.Has(rig.Tuned)), more...)...)
	rig.Check(grpcbridge.Mount(server, node, []*rpc.Export{
		echo.RegisterEcho(node, echo.Func(echo.Mirror), echo.Mode(j)),
		RegisterFeed(node, feed{j.Load.Bytes, newTally(j, j.Arrivals)}, echo.Mode(j)),
	}))
	listener := rig.Must(net.Listen("tcp", rig.AnyLocalPort))
	go func() { rig.Check(server.Serve(listener)) }()
	return listener.Addr().String()
}

func serveHandler(j rig.Job) string {
	node := echo.NewNode(j)
	export := echo.RegisterEcho(node, echo.Func(echo.Mirror), echo.Mode(j))
	return serveHTTP(j, rig.Must(grpcbridge.NewHandler(node, []*rpc.Export{export})))
}
