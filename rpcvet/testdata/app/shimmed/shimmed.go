// Package shimmed translates gRPC's metadata in interceptors.
package shimmed

import (
	"context"

	"example.com/app/api"
	"example.com/app/tokens"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

func translate(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
	if call.Incoming {
		return metadata.NewIncomingContext(ctx, metadata.MD(rpc.RequestMetadata(ctx))), nil, nil
	}
	md, _ := metadata.FromOutgoingContext(ctx)
	return rpc.WithMetadata(ctx, "token", md["token"][0]), nil, nil
}

func Serve(key *rpc.Key) {
	node, _ := rpc.NewNode(key, rpc.InterceptIncoming(translate), rpc.InterceptOutgoing(translate))
	api.RegisterStore(node, api.Getter(func(ctx context.Context, key string) (string, error) {
		peer.FromContext(ctx) // want `finds no peer`
		return api.NewStoreClient(node.Peer(key)).Get(tokens.With(ctx, tokens.Of(ctx)[0]), key)
	}), rpc.Parallel)
}
