package quic

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

// With more handshakes pending than this, a dialer must first show that it can
// receive at its address, so forged senders cannot use up the rest.
const trustedHandshakes = ipnet.MaxPendingHandshakes / 8

// A port is a listening socket. It outlives its listener, for the sake of the
// connections that came through it.
type port struct {
	*protocol
	socket  *socket
	quic    *quicgo.Transport
	stop    func()
	pending atomic.Int64

	connsMu sync.Mutex
	conns   map[*conn]struct{}
}

func (p *protocol) Listen(addr string, deliver func(transport.Conn)) (string, func(), error) {
	config, err := p.Security.Server()
	if err != nil {
		return "", nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return "", nil, net.ErrClosed
	}
	opened, err := net.ListenPacket("udp", addr)
	if err != nil {
		return "", nil, err
	}
	udp := opened.(*net.UDPConn)
	port := &port{protocol: p, socket: p.newSocket(udp), conns: map[*conn]struct{}{}}
	port.quic = &quicgo.Transport{
		Conn: port.socket,
		// The default of 4 bytes collides among tens of thousands of connections.
		ConnectionIDLength:  8,
		StatelessResetKey:   resetKey(p.Security.Secret(), udp.LocalAddr().(*net.UDPAddr)),
		VerifySourceAddress: func(net.Addr) bool { return port.pending.Load() >= trustedHandshakes },
		ConnContext:         port.admit,
	}
	listener, err := port.quic.Listen(config, settings(p.Timings.Accept()))
	if err != nil {
		release(port.quic)
		return "", nil, err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		// quic-go refuses connections while 32 wait, so this loop does nothing else.
		for {
			accepted, err := listener.Accept(context.Background())
			if err != nil {
				return
			}
			serving.Go(func() { port.finishHandshake(accepted, deliver) })
		}
	})
	port.stop = func() {
		_ = listener.Close() // Accept still returns what is queued
		serving.Wait()
	}
	p.ports = append(p.ports, port)
	return udp.LocalAddr().String(), port.stop, nil
}

// A handshake is the key, in its connection's context, of the function that ends its wait.
type handshake struct{}

// admit counts a new handshake. Its context is the only way to learn why it
// failed: Accept never sees it.
func (p *port) admit(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
	if p.pending.Load() >= ipnet.MaxPendingHandshakes {
		p.Warn("rpcgen: refusing QUIC connections while too many handshakes are pending", "limit", ipnet.MaxPendingHandshakes)
		return nil, errors.New("too many pending handshakes")
	}
	p.pending.Add(1)
	stop := context.AfterFunc(ctx, func() {
		p.pending.Add(-1)
		p.Refused(client.RemoteAddr, p.explain(context.Cause(ctx)))
	})
	return context.WithValue(ctx, handshake{}, func() {
		if stop() {
			p.pending.Add(-1)
		}
	}), nil
}

func (p *port) finishHandshake(accepted *quicgo.Conn, deliver func(transport.Conn)) {
	defer accepted.Context().Value(handshake{}).(func())()
	c := &conn{protocol: p.protocol, quic: accepted}
	c.release = func() {
		p.connsMu.Lock()
		defer p.connsMu.Unlock()
		delete(p.conns, c)
	}
	p.connsMu.Lock()
	p.conns[c] = struct{}{}
	p.connsMu.Unlock()
	if c.open(p.socket, accepted.RemoteAddr().(*net.UDPAddr)) == nil {
		deliver(c)
	}
}

// close says goodbye to the peers that are left while there is a socket to do it with.
func (p *port) close() {
	p.stop()
	p.connsMu.Lock()
	left := slices.Collect(maps.Keys(p.conns))
	p.connsMu.Unlock()
	for _, c := range left {
		c.Close("the node is closed")
	}
	release(p.quic)
}

// resetKey lets a restarted node tell its former peers that their connections
// are gone. A node hands the reset of any connection that it does not know to
// whoever asks, so no two that run at once may have the same key, even if they
// share credentials: the key also depends on the machine and the port.
func resetKey(secret [32]byte, local *net.UDPAddr) *quicgo.StatelessResetKey {
	mac := hmac.New(sha256.New, secret[:])
	hostname, _ := os.Hostname()
	fmt.Fprintln(mac, hostname, local)
	if local.IP.IsUnspecified() {
		fmt.Fprintln(mac, machineAddrs())
	}
	return (*quicgo.StatelessResetKey)(mac.Sum(nil))
}

// machineAddrs leaves out IPv6 where there is IPv4, because its addresses come and go.
func machineAddrs() []netip.Addr {
	assigned, _ := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			addrs = append(addrs, prefix.Addr())
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	if firstV6 := slices.IndexFunc(addrs, netip.Addr.Is6); firstV6 > 0 {
		return addrs[:firstV6]
	}
	return addrs
}
