package grpcgo_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestCompressorsSaveTimeOnASlowLink(t *testing.T) {
	const size = 100_000 // a second's worth
	byDefault := grpc.WithDefaultCallOptions(grpc.UseCompressor("gzip"))
	sim.Run(t, func(w *sim.World) {
		w.SetLink(sim.Link{Bandwidth: size})
		w.Node("server", func(n *sim.Node) {
			pb.RegisterTestServiceServer(grpcgo.NewRegistrar(n.RPC()), &script{unary: mirror, both: echo})
		})
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			for name, c := range []struct {
				dial       grpc.DialOption
				call       grpc.CallOption
				compressed bool
			}{
				{grpc.EmptyDialOption{}, grpc.UseCompressor("gzip"), true},
				{byDefault, grpc.EmptyCallOption{}, true},
				{byDefault, grpc.UseCompressor("identity"), false},
				{grpc.WithCompressor(grpc.NewGZIPCompressor()), grpc.EmptyCallOption{}, true}, //nolint:staticcheck // old programs have it
			} {
				client, began := pb.NewTestServiceClient(grpcgo.NewConn(node.Peer("server"), c.dial)), time.Now()
				reply := must(client.UnaryCall(ctx, &request{Payload: payload(size)}, c.call))
				stream := must(client.FullDuplexCall(ctx, c.call))
				check(stream.Send(&ask{Payload: payload(size)}))
				check(stream.CloseSend())
				got := len(reply.Payload.Body) + len(must(stream.Recv()).Payload.Body)
				if took := time.Since(began); got != 2*size || took < time.Second/2 != c.compressed {
					w.Fatalf("case %d: %d bytes took %v", name, got, took)
				}
			}
			return nil
		})
	}, sim.Seeds(2))
}
