package echo

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The metadata of each call. Handlers check the tenant.
const (
	TenantKey, Tenant = "tenant", "harbour-street-trading"
	TokenKey, Token   = "authorization", "Bearer 0123456789abcdef0123456789abcdef"
)

var ErrNoTenant = errors.New("the call's metadata did not arrive")

// Contexts is [rig.Entry.Contexts] with rpcgen's metadata, if the entry has that option.
func Contexts(j rig.Job) rig.ContextMaker {
	plain := j.Entry.Contexts()
	if !j.Entry.Has(rig.Metadata) {
		return plain
	}
	return func() (context.Context, context.CancelFunc) {
		ctx, cancel := plain()
		return rpc.WithMetadata(rpc.WithMetadata(ctx, TenantKey, Tenant), TokenKey, Token), cancel
	}
}

func checkTenant(ctx context.Context, payload []byte) ([]byte, error) {
	if rpc.RequestMetadata(ctx).Get(TenantKey) != Tenant {
		return nil, ErrNoTenant
	}
	return payload, nil
}

func withGRPCTenant(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, TenantKey, Tenant, TokenKey, Token)
}

func checkGRPCTenant(ctx context.Context, p *Payload) (*Payload, error) {
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, TenantKey), Tenant) {
		return nil, ErrNoTenant
	}
	return p, nil
}
