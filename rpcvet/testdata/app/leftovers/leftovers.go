// Package leftovers has moved to rpcgen's stubs, and kept parts of gRPC.
package leftovers

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"example.com/app/api"
	"example.com/app/oldpb"
	"example.com/app/tokens"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

type store struct {
	oldpb.UnimplementedStoreServer // want `no use for the embedded oldpb.UnimplementedStoreServer`
	guard                          interface{ check(context.Context) }
}

func (s *store) Get(ctx context.Context, key string) (string, error) {
	metadata.FromIncomingContext(ctx) // want `FromIncomingContext finds no metadata in an rpcgen handler, unless .*Mount: use rpc.RequestMetadata \(api.RegisterStore at leftovers.go:\d+ leads to leftovers.store.Get -> metadata.FromIncomingContext at`
	rpc.RequestMetadata(ctx)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	grpc.SetHeader(ctx, nil)  // want `use rpc.AddResponseMetadata, then rpc.SendResponseMetadata`
	grpc.SendHeader(ctx, nil) // want `grpc.SendHeader finds no gRPC call`
	defer func() {
		grpc.SetTrailer(ctx, nil) // want `use rpc.AddResponseMetadata \(`
	}()
	tokens.Of(ctx) // want `tokens.Of -> metadata.ValueFromIncomingContext at tokens.go`
	s.guard.check(context.WithoutCancel(ctx))
	newRequest(ctx).log()
	grpc.Method(ctx) //rpcvet:ignore
	return "", status.Error(codes.NotFound, key)
}

type byPeer struct{}

func (byPeer) check(ctx context.Context) {
	peer.FromContext(ctx) // want `use rpc.Caller .*store.Get -> leftovers.byPeer.check`
}

type request struct{ ctx context.Context }

func newRequest(ctx context.Context) *request { return &request{ctx} }

func (r *request) log() {
	grpc.Method(r.ctx) // want `use the rpc.CallInfo`
}

type base struct {
	oldpb.UnimplementedStoreServer // want `hides from the compiler that leftovers.partial lacks Get`
}

type partial struct{ base }

type feed struct{ api.Feed }

func (feed) Watch(ctx context.Context, _ string) iter.Seq2[string, error] {
	return func(func(string, error) bool) {
		peer.FromContext(ctx) // want `feed.Watch.func1`
	}
}

func Serve(key *rpc.Key) {
	node, _ := rpc.NewNode(key, rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		peer.FromContext(ctx) // want `rpc.InterceptIncoming at`
		return ctx, nil, nil
	}), rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		return tokens.With(ctx, "t"), nil, nil // want `do not send .*rpc.InterceptOutgoing at`
	}))
	api.RegisterStore(node, &store{guard: byPeer{}}, rpc.Parallel, rpc.Intercept(authorize))
	api.RegisterStore(node, partial{}, rpc.Parallel)
	api.RegisterFeed(node, feed{}, rpc.OnLoop)
}

func authorize(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
	metadata.FromIncomingContext(ctx) // want `leftovers.authorize`
	return ctx, nil, nil
}

func Direct(ctx context.Context, target *rpc.Peer) {
	ctx = metadata.AppendToOutgoingContext(ctx, "user", "ada") // want `stubs do not send the metadata of metadata.AppendToOutgoingContext: use rpc.WithMetadata .* leads to api.StoreClient.Get`
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	slog.InfoContext(ctx, "asking")
	api.NewStoreClient(target).Get(ctx, "k")
}

type client struct{ store api.Store }

func (c client) get(ctx context.Context) { c.store.Get(ctx, "k") }

func signed(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(tokens.With(ctx, "t"))
}

func ThroughHelpers(ctx context.Context, group *rpc.Group) {
	client{api.NewStoreClient(group)}.get(tokens.With(ctx, "t")) // want `NewOutgoingContext.* leftovers.client.get -> api.StoreClient.Get`

	api.NewStoreBroadcast(group).Get(tokens.With(ctx, "t"), "k") // want `StoreBroadcast.Get`

	ctx, cancel := signed(ctx) // want `ThroughHelpers.func1 -> api.FeedClient.Watch`
	go func() {
		defer cancel()
		for range api.NewFeedClient(group).Watch(ctx, "") {
		}
	}()
}
