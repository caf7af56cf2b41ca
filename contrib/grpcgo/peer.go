package grpcgo

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// connections has what one side knows of each connection that its calls have used.
type connections struct {
	stats     statsHandlers
	client    bool
	forgotten atomic.Bool
	byLink    sync.Map // *engine.Link to *connection
}

type connection struct {
	watched, ended sync.Once
	peer           *peer.Peer
	authority      []string        // of a request that names none
	tagged         context.Context // by the stats handlers
	lastMetadata   atomic.Pointer[decodedMetadata]
	unwatch        func() bool
}

func (cs *connections) of(l *engine.Link) *connection {
	found, ok := cs.byLink.Load(l)
	if !ok && (cs.forgotten.Load() || (*engine.Peer)(l).Ended().Ready()) {
		c := new(connection)
		c.begin(l, statsHandlers{}, cs.client) // it is too late for them to hear of it
		return c
	}
	if !ok {
		found, _ = cs.byLink.LoadOrStore(l, new(connection))
	}
	c := found.(*connection)
	cs.watch(l, c)
	return c
}

func (cs *connections) watch(l *engine.Link, c *connection) {
	c.watched.Do(func() {
		c.begin(l, cs.stats, cs.client)
		c.unwatch = l.OnEnd(func() { cs.end(l, c) })
	})
}

func (c *connection) begin(l *engine.Link, handlers statsHandlers, client bool) {
	c.peer = peerOf(l)
	c.authority = []string{cmp.Or((*engine.Peer)(l).Node().Addr(), c.peer.LocalAddr.String())}
	info := &stats.ConnTagInfo{RemoteAddr: c.peer.Addr, LocalAddr: c.peer.LocalAddr}
	c.tagged = handlers.beginConn(peer.NewContext(context.Background(), c.peer), client, info)
}

func (cs *connections) end(l *engine.Link, c *connection) {
	c.ended.Do(func() {
		cs.byLink.Delete(l)
		cs.stats.endConn(c.tagged, cs.client)
	})
}

// forget ends this side's interest in the connections, which stay open.
func (cs *connections) forget() {
	cs.forgotten.Store(true)
	for key, found := range cs.byLink.Range {
		l, c := key.(*engine.Link), found.(*connection)
		cs.watch(l, c)
		c.unwatch()
		cs.end(l, c)
	}
}

func peerOf(l *engine.Link) *peer.Peer {
	t, other := l.Transport(), (*engine.Peer)(l)
	p := &peer.Peer{Addr: addrOf(t.RemoteAddr())}
	if socket, ok := t.(transport.Socket); ok {
		p.LocalAddr, p.AuthInfo = addrOf(socket.LocalAddr()), tlsInfo(socket.TLS())
		return p
	}
	p.LocalAddr = addrOf(other.Node().Addr())
	if chain := t.PeerCertificates(); chain != nil { // in memory, as in tests
		p.AuthInfo = tlsInfo(tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, PeerCertificates: chain})
	}
	return p
}

func tlsInfo(state tls.ConnectionState) credentials.TLSInfo {
	info := credentials.TLSInfo{State: state, CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}}
	if len(state.PeerCertificates) > 0 {
		if uris := state.PeerCertificates[0].URIs; len(uris) == 1 && uris[0].Scheme == "spiffe" && uris[0].Host != "" && uris[0].Path != "" {
			info.SPIFFEID = uris[0]
		}
	}
	return info
}

// isEncrypted reports whether calls to addr are known to travel under TLS. A bridge's other schemes may not.
func isEncrypted(addr string) bool {
	scheme, _, bridged := strings.Cut(addr, "://")
	return !bridged || scheme == "grpc"
}

// addrOf returns a *net.TCPAddr for QUIC too, because programs written for gRPC assert that type.
func addrOf(addr string) net.Addr {
	if parsed, err := netip.ParseAddrPort(addr); err == nil {
		return net.TCPAddrFromAddrPort(parsed)
	}
	return namedAddr(addr)
}

type namedAddr string

func (namedAddr) Network() string  { return "rpcgen" }
func (a namedAddr) String() string { return string(a) }
