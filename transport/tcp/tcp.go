package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

// handshakeTimeout covers TCP's handshake and TLS's. It lets a lost SYN be sent twice more.
const handshakeTimeout = 5 * time.Second

type protocol struct {
	ipnet.Config
	lease *direct.Lease
}

// New returns TCP as one of a node's protocols.
func New(config ipnet.Config) ipnet.Protocol { return protocol{config, new(direct.Lease)} }

func (protocol) Name() string { return "TCP" }
func (protocol) Close()       {}

func (p protocol) Dial(ctx context.Context, to ipnet.Target) (transport.Conn, error) {
	c, err := p.dial(ctx, to)
	if err == nil {
		return c, nil
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
		return nil, ipnet.Silence("TCP", handshakeTimeout)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return nil, call.Err // the caller names the address
	}
	return nil, err
}

func (p protocol) dial(ctx context.Context, to ipnet.Target) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, to.Addr)
	if err != nil {
		return nil, err
	}
	c := p.newConn(raw, tls.Client, p.Security.Client(to.Host))
	if err := c.handshake(ctx); err != nil {
		c.Close("")
		return nil, err
	}
	return c, nil
}
