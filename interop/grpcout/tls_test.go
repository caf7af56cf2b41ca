package grpcout

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An authority is a self-signed certificate, which serves as root, server and client.
type authority struct {
	certificate tls.Certificate
	roots       *x509.CertPool
}

func newAuthority(t *testing.T) authority {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	ok(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"store.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ok(t, err)
	leaf, err := x509.ParseCertificate(der)
	ok(t, err)
	a := authority{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, x509.NewCertPool()}
	a.roots.AddCert(leaf)
	return a
}

func (a authority) server(mutual bool) grpc.ServerOption {
	config := &tls.Config{Certificates: []tls.Certificate{a.certificate}, ClientCAs: a.roots}
	if mutual {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return grpc.Creds(credentials.NewTLS(config))
}

func (a authority) client() *tls.Config { return &tls.Config{RootCAs: a.roots} }

func TestTLS(t *testing.T) {
	ca, ctx := newAuthority(t), limited(t)
	open, secure, mutual := serve(t), serve(t, ca.server(false)), serve(t, ca.server(true))
	with := func(config *tls.Config) rpc.NodeOption { return grpcbridge.Outbound(grpcbridge.TLS(config)) }

	wantError(t, ping(ctx, dial(t, "grpc://"+secure.hostPort)), rpc.Unauthenticated, notExecuted, "grpcbridge.TLS sets the roots")
	wantError(t, ping(ctx, dial(t, "grpc://"+secure.hostPort, with(&tls.Config{RootCAs: ca.roots, ServerName: "other.test"}))), rpc.Unauthenticated, notExecuted, "other.test")
	wantError(t, ping(ctx, dial(t, "other.test@grpc://"+secure.hostPort, with(ca.client()))), rpc.Unauthenticated, notExecuted, "other.test")
	wantError(t, ping(ctx, dial(t, "grpc://"+mutual.hostPort, with(ca.client()))), rpc.Unauthenticated, notExecuted, "client certificate")
	wantError(t, ping(ctx, dial(t, "grpc://"+open.hostPort)), rpc.Unavailable, notExecuted, "use a grpc+plaintext:// address")
	wantError(t, ping(ctx, dial(t, secure.addr())), rpc.Unavailable, notExecuted, "use a grpc:// address")
	if calls := open.calls.Load() + secure.calls.Load() + mutual.calls.Load(); calls != 0 {
		t.Fatalf("%d calls got through", calls)
	}

	config := &tls.Config{RootCAs: ca.roots, ServerName: "store.test", Certificates: []tls.Certificate{ca.certificate}}
	peer := newNode(t, with(config)).Peer("grpc://" + mutual.hostPort)
	ok(t, ping(ctx, stubs.NewTestServiceClient(peer)))
	if peer.Identity() != "store.test" {
		t.Fatalf("the server's identity is %q", peer.Identity())
	}
}
