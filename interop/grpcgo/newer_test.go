package grpcgo

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
)

// The tests in this file are of what the oldest grpc-go lacks.

func TestACallsOwnAuthority(t *testing.T) {
	server := newCluster(t).serve(&hooked{hook: func(ctx context.Context) error {
		if authority := metadata.ValueFromIncomingContext(ctx, ":authority"); strings.Join(authority, " ") != "store.example" {
			return status.Errorf(codes.NotFound, "no host %q", authority)
		}
		return nil
	}})
	wantBoth(t, grpcgo.NewConn(server, grpc.WithAuthority("other.example")), codes.OK, grpc.CallAuthority("store.example"))
}
