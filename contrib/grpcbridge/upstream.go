package grpcbridge

import (
	"context"
	"hash/fnv"
	"net/netip"
	"sync"
)

// An upstream is the engine's connection to a gRPC server. When the server
// sends its HTTP/2 connection away, the engine dials afresh, and the few calls
// that were already on their way here take a spare connection to the same server.
type upstream struct {
	dialer
	remote  netip.AddrPort
	clients sync.Map // by *engine.Method

	open, usable  context.Context
	close, retire context.CancelFunc

	mu      sync.Mutex
	current *h2conn
	dialErr error // ends the spares
}

func newUpstream(d dialer, first *h2conn) *upstream {
	u := &upstream{dialer: d, remote: first.remote}
	u.open, u.close = context.WithCancel(context.Background())
	u.usable, u.retire = context.WithCancel(u.open)
	u.use(first)
	context.AfterFunc(first.open, u.retire)
	return u
}

func (u *upstream) use(c *h2conn) {
	u.current = c
	context.AfterFunc(u.open, func() { _ = c.Close() })
}

// connection returns the one to use, which is not spent.
func (u *upstream) connection(spent *h2conn) (*h2conn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.current == spent && u.dialErr == nil {
		u.retire()
		var spare *h2conn
		if spare, u.dialErr = u.dial(u.open, u.remote.String()); u.dialErr == nil {
			u.use(spare)
		}
	}
	return u.current, u.dialErr
}

// Server tells servers apart by IP address and port, since gRPC has nothing better.
func (u *upstream) Server() (incarnation uint64, identity string) {
	ip := u.remote.Addr().Unmap()
	if ip == netip.IPv6Loopback() {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1}) // "localhost" is either
	}
	hash := fnv.New64a()
	_, _ = hash.Write(netip.AddrPortFrom(ip, u.remote.Port()).AppendTo(nil)) // cannot fail
	if u.tls != nil && !u.tls.InsecureSkipVerify {
		identity = u.tls.ServerName
	}
	return max(hash.Sum64(), 1), identity
}

func (u *upstream) Usable() context.Context { return u.usable }
func (u *upstream) Close()                  { u.close() }
