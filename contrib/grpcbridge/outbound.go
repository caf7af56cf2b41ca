package grpcbridge

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/relay"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Outbound lets a node call gRPC servers, as peers and as members of groups.
// The address says how to reach one:
//
//	grpc://host:port            over TLS, verified with the system's roots or as [TLS] says
//	grpc+plaintext://host:port  neither encrypted nor authenticated
//
// The node's own credentials are never shown to a gRPC server.
func Outbound(options ...OutboundOption) rpc.NodeOption {
	return *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		secure := dialer{tls: new(tls.Config)}
		for _, option := range options {
			if option.tls == nil {
				return errors.New("grpcbridge.TLS needs a configuration; for a server without TLS, use a grpc+plaintext:// address")
			}
			secure.tls = option.tls
		}
		r := new(relay.Relay)
		s.Dialers = map[string]setup.Dialer{"grpc": r.Dialer("grpc", secure.bridge), "grpc+plaintext": r.Dialer("grpc+plaintext", dialer{}.bridge)}
		return nil
	})
}

// An OutboundOption configures [Outbound].
type OutboundOption struct{ tls *tls.Config }

// TLS sets the roots, client certificates and so on for grpc:// addresses.
// Without a ServerName, a server must prove the host in its address.
func TLS(config *tls.Config) OutboundOption { return OutboundOption{config.Clone()} }

func (d dialer) bridge(ctx context.Context, hostPort string, limits limits.Limits, timings transport.Timings) (relay.Foreign, error) {
	d, err := d.aimedAt(hostPort)
	if err != nil {
		return nil, err
	}
	d.limits, d.timings = limits, timings
	first, err := d.dial(ctx, hostPort)
	if err != nil {
		return nil, err
	}
	return newUpstream(d, first), nil
}
