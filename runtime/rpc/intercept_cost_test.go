package rpc_test

import (
	"context"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// BenchmarkInterceptedMetadata passes one pair from an interceptor to an interceptor.
func BenchmarkInterceptedMetadata(b *testing.B) {
	end := func(error) {}
	network := rpctest.NewNetwork(b)
	server := network.Node("", rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		if rpc.RequestMetadata(ctx).Get("tenant") != "north" {
			return nil, nil, rpc.Errorf(rpc.InvalidArgument, "no tenant")
		}
		return ctx, end, nil
	}))
	client := network.Node("", rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		return rpc.WithMetadata(ctx, "tenant", "north"), end, nil
	}))
	testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.OnLoop)
	probe := testsvc.NewProbeClient(client.Peer(server.Addr()))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := probe.Echo(context.Background(), nil); err != nil {
			b.Fatal(err)
		}
	}
}
