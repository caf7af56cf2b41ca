package transport

import (
	"context"
	"net"
)

type resolverKey struct{}

// WithResolver makes a Dial with the returned context look its host up with r.
func WithResolver(ctx context.Context, r *net.Resolver) context.Context {
	return context.WithValue(ctx, resolverKey{}, r)
}

// Resolver returns the one for a Dial with ctx.
func Resolver(ctx context.Context) *net.Resolver {
	if r, ok := ctx.Value(resolverKey{}).(*net.Resolver); ok {
		return r
	}
	return net.DefaultResolver
}
