package grpcbridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/upstream"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Outbound lets a node call gRPC servers through grpc-go, as peers and as members of groups.
// The address says how to reach one:
//
//	grpc://host:port                     over TLS, verified with the system's roots or as [TLS] says
//	grpc+plaintext://host:port           neither encrypted nor authenticated
//	grpc+plaintext://unix:/run/app.sock  at a Unix socket, which grpc:// can have too
//	grpc://10.0.0.2:443?authority=name   at that place, but known by the name
//
// The node's own credentials are never shown to a gRPC server.
func Outbound(options ...OutboundOption) rpc.NodeOption {
	return *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		all := joinOptions("", options)
		if all.err != nil {
			return all.err
		}
		dialer := func(secure bool) setup.Dialer {
			return func(ctx context.Context, n *engine.Node, place string) (transport.Conn, error) {
				address, err := upstream.ParseAddress(place)
				if err != nil {
					return nil, err
				}
				config := all.configFor(address)
				if !secure {
					config.TLS = nil
				}
				return upstream.Dial(ctx, n, address, config)
			}
		}
		s.Dialers = map[string]setup.Dialer{"grpc": dialer(true), "grpc+plaintext": dialer(false)}
		return nil
	})
}

// An OutboundOption configures [Outbound].
type OutboundOption struct {
	rules []dialRule
	err   error
}

// A dialRule is for the servers of one name, or with no name for all.
type dialRule struct {
	name string
	upstream.Config
}

// TLS sets the roots, client certificates and so on for grpc:// addresses. Without
// a ServerName, a server must prove the authority in its address, or else the host.
func TLS(config *tls.Config) OutboundOption {
	if config == nil {
		return OutboundOption{err: errors.New("grpcbridge.TLS needs a configuration; for a server without TLS, use a grpc+plaintext:// address")}
	}
	return OutboundOption{rules: []dialRule{{Config: upstream.Config{TLS: config.Clone()}}}}
}

// DialOptions adds options of grpc-go, such as an authority, a dialer or credentials for each
// call. They come after the bridge's own, and so replace those. A retry policy has no effect,
// and neither has a codec: interceptors and stats handlers see messages only as encoded bytes.
func DialOptions(options ...grpc.DialOption) OutboundOption {
	if slices.Contains(options, nil) {
		return OutboundOption{err: errors.New("grpcbridge.DialOptions was given nil")}
	}
	return OutboundOption{rules: []dialRule{{Config: upstream.Config{Options: slices.Clone(options)}}}}
}

// Target applies options to some servers only, after the options for all. The name is a host, a
// host:port or a unix:path. It matches addresses that have it as their place or as their authority.
func Target(name string, options ...OutboundOption) OutboundOption {
	if !upstream.IsName(name) {
		return OutboundOption{err: fmt.Errorf("grpcbridge.Target takes a host, a host:port or a unix:path, not %q", name)}
	}
	return joinOptions(name, options)
}

func joinOptions(name string, options []OutboundOption) (all OutboundOption) {
	for _, option := range options {
		all.err = errors.Join(all.err, option.err)
		for _, rule := range option.rules {
			if rule.name == "" {
				rule.name = name
			} else if name != "" {
				all.err = fmt.Errorf("grpcbridge.Target(%q) is inside another", rule.name)
			}
			all.rules = append(all.rules, rule)
		}
	}
	return all
}

func (o OutboundOption) configFor(address upstream.Address) upstream.Config {
	config := upstream.Config{TLS: new(tls.Config)}
	for _, named := range []bool{false, true} {
		for _, rule := range o.rules {
			if named != (rule.name != "") || named && !address.Has(rule.name) {
				continue
			}
			if config.Options = append(config.Options, rule.Options...); rule.TLS != nil {
				config.TLS = rule.TLS
			}
		}
	}
	return config
}
