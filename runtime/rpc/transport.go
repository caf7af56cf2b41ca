package rpc

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
	"github.com/rpcgen/rpcgen/internal/transport/quic"
	"github.com/rpcgen/rpcgen/internal/transport/tcp"
)

// OverTCP makes the node listen and dial on TCP alone. By default it listens on
// both QUIC and TCP, at one port, and dials QUIC. It dials TCP where QUIC gets no
// answer, and beside QUIC while a connection is busy.
func OverTCP() NodeOption { return nodeOption(func(s *setup.Settings) { s.OnlyTCP = true }) }

// OverQUIC makes the node listen and dial on QUIC alone; see [OverTCP].
func OverQUIC() NodeOption { return nodeOption(func(s *setup.Settings) { s.OnlyQUIC = true }) }

// connect gives the node its transport.
func connect(s *setup.Settings, credentials Credentials) error {
	if s.OnlyTCP && s.OnlyQUIC {
		return errors.New("rpc.OverTCP and rpc.OverQUIC exclude each other; with neither, a node uses both")
	}
	guard, err := credentials.open()
	if err != nil {
		return err
	}
	var node *engine.Node
	config := ipnet.Config{Security: guard, Timings: s.Timings, Warn: func(message string, args ...any) { node.Log().Warn(message, args...) }}
	var protocols []ipnet.Protocol
	if !s.OnlyTCP {
		protocols = append(protocols, quic.New(config))
	}
	if !s.OnlyQUIC {
		protocols = append(protocols, tcp.New(config))
	}
	s.Transport = ipnet.New(config, protocols...)
	if len(protocols) > 1 {
		s.DialRoad = func(ctx context.Context, addr string, home transport.Conn) (transport.Conn, error) {
			return ipnet.DialBeside(ctx, protocols[1], addr, home)
		}
	}
	s.Identify = func(chain []*x509.Certificate) (export.Identity, error) {
		name, equal, err := guard.Identify(chain)
		return export.Identity{Name: name, SameKey: equal}, err
	}
	s.Made = func(n *engine.Node) {
		node = n
		n.Go(func(ctx context.Context) { guard.Watch(ctx, n.Log().Logger, n) })
	}
	return nil
}
