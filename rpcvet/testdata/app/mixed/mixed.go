// Package mixed uses gRPC rightly, beside rpcgen.
package mixed

import (
	"context"

	"example.com/app/api"
	"example.com/app/oldpb"
	"example.com/app/tokens"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

type old struct{ oldpb.UnimplementedStoreServer }

func (old) Get(ctx context.Context, _ string) (string, error) {
	peer.FromContext(ctx)
	return tokens.Of(ctx)[0], grpc.SetTrailer(ctx, nil)
}

// both is served in both ways.
type both struct {
	oldpb.UnimplementedStoreServer
	upstream oldpb.StoreClient
	ours     *api.StoreClient
}

func user(ctx context.Context) []string {
	if md, ok := metadata.FromIncomingContext(ctx); ok {
		return md["user"]
	}
	return rpc.RequestMetadata(ctx)["user"]
}

func (b *both) Get(ctx context.Context, key string) (string, error) {
	user(ctx)
	tokens.Of(metadata.NewIncomingContext(ctx, metadata.MD(rpc.RequestMetadata(ctx))))
	ctx = metadata.AppendToOutgoingContext(ctx, "user", "ada")
	b.ours.Get(ctx, key)
	return b.upstream.Get(ctx, key)
}

func Serve(node *rpc.Node, registrar grpc.ServiceRegistrar, conn grpc.ClientConnInterface) {
	oldpb.RegisterStoreServer(registrar, old{})
	b := &both{upstream: oldpb.NewStoreClient(conn)}
	oldpb.RegisterStoreServer(registrar, b)
	api.RegisterStore(node, b, rpc.Parallel)
}

func OursFirst(ctx context.Context, ours *api.StoreClient, theirs oldpb.StoreClient) {
	func() { ours.Get(ctx, "k") }()
	ours.Get(ctx, "k")
	ctx = tokens.With(ctx, "t")
	theirs.Get(ctx, "k")
}

func forBoth(ctx context.Context) context.Context {
	return rpc.WithMetadata(tokens.With(ctx, "t"), "token", "t")
}

func SharedHelper(ctx context.Context, ours *api.StoreClient) { ours.Get(forBoth(ctx), "k") }

// The store may be a wrapper of a gRPC client.
func Unknown(ctx context.Context, store api.Store) { store.Get(tokens.With(ctx, "t"), "k") }

func HandedOn(ctx context.Context, ours *api.StoreClient, next chan context.Context) context.Context {
	sent, returned := tokens.With(ctx, "a"), tokens.With(ctx, "b")
	ours.Get(sent, "k")
	ours.Get(returned, "k")
	next <- sent
	return returned
}
