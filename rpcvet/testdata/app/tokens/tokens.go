// Package tokens knows gRPC and not rpcgen.
package tokens

import (
	"context"

	"google.golang.org/grpc/metadata"
)

func Of(ctx context.Context) []string { return metadata.ValueFromIncomingContext(ctx, "token") }

func With(ctx context.Context, token string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs("token", token))
}
