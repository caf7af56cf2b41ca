package grpcbridge

import (
	"context"
	"crypto/tls"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/status"
)

// DefaultIdentity is that of a client who has proved none. No key can be issued for it.
const DefaultIdentity = "gRPC"

const emptyIdentity = "the identity cannot be empty, which stands for the holder of the cluster's key"

// Identity gives every client this identity, whatever certificate it shows. The
// bridge checks nothing, so put it behind whatever proves that.
func Identity(name string) HandlerOption {
	return HandlerOption{func(g *gateway) { g.identity = &name }}
}

type identityKey struct{}

// WithIdentity is for an interceptor or middleware that has verified who is calling, as from a token.
// A call that reaches the bridge with the returned context has that identity, which must not be empty.
func WithIdentity(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, identityKey{}, name)
}

// identify returns who calls service, which is nil for the bridge's own. The state is nil without TLS.
func (g *gateway) identify(ctx context.Context, service *engine.Export, state *tls.ConnectionState) (string, error) {
	switch name, given := ctx.Value(identityKey{}).(string); {
	case given && name == "":
		return "", status.Errorf(status.Unauthenticated, emptyIdentity)
	case given:
		return name, nil
	case g.identity != nil:
		return *g.identity, nil
	case state == nil || len(state.VerifiedChains) == 0:
		return DefaultIdentity, nil
	}
	// A client must not lose, by showing a certificate, what it may do without one.
	name, err := keys.IdentityOf(state.VerifiedChains[0])
	if name == "" || service != nil && !admits(service, name) && admits(service, DefaultIdentity) {
		name = DefaultIdentity
	}
	return name, err
}

func admits(service *engine.Export, identity string) bool {
	return service.Admit(export.Caller{Identity: export.Identity{Name: identity}}) == nil
}
