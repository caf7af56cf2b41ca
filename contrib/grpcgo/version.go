package grpcgo

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// checkGRPC tries what this package assumes of grpc-go beyond its documentation.
// Without it, a version that differs could lose metadata or skip interceptors in silence.
var checkGRPC = sync.OnceValue(tryAssumptions)

func tryAssumptions() error {
	switch {
	case !readsOurContexts():
		return unsupported("it keeps a call's values in a context differently")
	case !chainsServerInterceptors():
		return unsupported("it keeps a server's interceptors differently")
	case !interceptsWhenClosed():
		return unsupported("a closed connection does not run its interceptors")
	}
	return nil
}

func unsupported(why string) error {
	return fmt.Errorf("grpc-go %s is not supported, because %s; use an older one, or a newer rpcgen", grpc.Version, why)
}

func readsOurContexts() bool {
	ctx := metadata.NewOutgoingContext(context.Background(), metadata.MD{})
	for key, value := range map[any]any{
		incomingKey: metadata.MD{}, peerKey: new(peer.Peer), streamKey: new(transportStream), requestInfoKey: credentials.RequestInfo{},
	} {
		if key != nil {
			ctx = context.WithValue(ctx, key, value)
		}
	}
	_, hasMetadata := metadata.FromIncomingContext(ctx)
	_, hasPeer := peer.FromContext(ctx)
	_, hasInfo := credentials.RequestInfoFromContext(ctx)
	return hasMetadata && hasPeer && hasInfo && grpc.ServerTransportStreamFromContext(ctx) != nil && ctx.Value(outgoingKey) != nil
}

func chainsServerInterceptors() bool {
	s, _ := readServerOptions([]grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) { return nil, nil }),
		grpc.ChainStreamInterceptor(func(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error { return nil }),
	})
	return s.unary != nil && s.stream != nil
}

func interceptsWhenClosed() bool {
	cc, err := closedClient(groupName, grpc.WithChainUnaryInterceptor(
		func(context.Context, string, any, any, *grpc.ClientConn, grpc.UnaryInvoker, ...grpc.CallOption) error {
			return nil
		}))
	return err == nil && cc.Invoke(context.Background(), "/service/method", nil, nil) == nil
}
