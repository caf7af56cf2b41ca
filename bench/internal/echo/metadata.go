package echo

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	tenantKey, tenant = "tenant", "harbour-street-trading"
	tokenKey, token   = "authorization", "Bearer 0123456789abcdef0123456789abcdef"
)

var errNoTenant = errors.New("the call's metadata did not arrive")

// Contexts is [rig.Entry.Contexts] with rpcgen's metadata, if the entry has that option.
func Contexts(j rig.Job) rig.ContextMaker {
	plain := j.Entry.Contexts()
	if !j.Entry.Has(rig.Metadata) {
		return plain
	}
	return func() (context.Context, context.CancelFunc) {
		ctx, cancel := plain()
		return rpc.WithMetadata(rpc.WithMetadata(ctx, tenantKey, tenant), tokenKey, token), cancel
	}
}

type tenantService struct{}

func (tenantService) Echo(ctx context.Context, payload []byte) ([]byte, error) {
	if rpc.RequestMetadata(ctx).Get(tenantKey) != tenant {
		return nil, errNoTenant
	}
	return payload, nil
}

func withGRPCTenant(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, tenantKey, tenant, tokenKey, token)
}

func checkGRPCTenant(ctx context.Context, p *Payload) (*Payload, error) {
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, tenantKey), tenant) {
		return nil, errNoTenant
	}
	return p, nil
}
