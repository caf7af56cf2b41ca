package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/hostfile"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// byScheme returns an engine.Config.DialScheme that chooses among dialers, and says what to do about a missing one.
func byScheme(dialers map[string]setup.Dialer) func(context.Context, *engine.Node, string, string) (transport.Conn, error) {
	return func(ctx context.Context, n *engine.Node, scheme, hostPort string) (transport.Conn, error) {
		switch scheme = strings.ToLower(scheme); {
		case n.Host().Simulated():
			return nil, fmt.Errorf("a %s:// address is outside the simulation; register a stand-in for its service on a simulated node", scheme)
		case dialers[scheme] != nil:
			return dialers[scheme](ctx, n, hostPort)
		case hostfile.IsGRPC(scheme):
			return nil, errors.New("this node has no gRPC bridge; pass grpcbridge.Outbound() to rpc.NewNode")
		}
		return nil, fmt.Errorf("the scheme %q is unknown; a node's address is host:port, and a gRPC server's is grpc://host:port", scheme)
	}
}
