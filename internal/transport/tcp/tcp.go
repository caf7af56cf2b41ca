// Package tcp carries a node's connections over TLS on TCP.
package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

type protocol struct {
	ipnet.Config
	lease *direct.Lease
}

// New returns the protocol for one node.
func New(config ipnet.Config) ipnet.Protocol {
	config.Timings = config.Timings.WithDefaults()
	return protocol{config, new(direct.Lease)}
}

func (protocol) Name() string { return "TCP" }
func (protocol) Close()       {}

func (p protocol) Dial(ctx context.Context, to ipnet.Target) (transport.Conn, error) {
	c, err := p.dial(ctx, to)
	if err == nil {
		return c, nil
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
		return nil, ipnet.Silence("TCP", p.Timings.Dial)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return nil, call.Err // the caller names the address
	}
	return nil, err
}

func (p protocol) dial(ctx context.Context, to ipnet.Target) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Timings.Dial)
	defer cancel()
	var dialer net.Dialer
	if to.Optional {
		dialer.Control = func(_, _ string, raw syscall.RawConn) error { return affordable(raw) }
	}
	raw, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, to.Addr)
	if err != nil {
		return nil, err
	}
	c := p.newConn(raw, tls.Client, p.Security.Client(to.Host, transport.Expected(ctx)))
	if err := c.handshake(ctx); err != nil {
		c.Close("")
		return nil, err
	}
	return c, nil
}
