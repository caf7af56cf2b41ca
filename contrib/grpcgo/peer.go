package grpcgo

import (
	"crypto/tls"
	"net"
	"net/netip"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/transport"
)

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
