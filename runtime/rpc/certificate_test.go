package rpc_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// certificateFiles is the folder of a node's three files.
type certificateFiles struct {
	cluster
	dir string
}

func (c cluster) certificateFiles(own tls.Certificate, trusted ...*authority) certificateFiles {
	f := certificateFiles{c, c.TempDir()}
	f.hold(own, trusted...)
	return f
}

func (f certificateFiles) hold(own tls.Certificate, trusted ...*authority) {
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	f.ok(err)
	var roots []byte
	for _, a := range trusted {
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw})...)
	}
	f.ok(os.WriteFile(f.path("cert"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Leaf.Raw}), 0o600))
	f.ok(os.WriteFile(f.path("key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	f.ok(os.WriteFile(f.path("roots"), roots, 0o600))
}

func (f certificateFiles) path(name string) string { return filepath.Join(f.dir, name) }

func (f certificateFiles) loaded() *rpc.Certificate {
	certificate, err := rpc.LoadCertificate(f.path("cert"), f.path("key"), f.path("roots"))
	f.ok(err)
	return certificate
}

func TestCertificateFilesVerifyBothSides(t *testing.T) {
	inCluster(t, func(c cluster) {
		const web = "spiffe://example.org/web"
		ca, strangers := c.authority(), c.authority()
		server := c.serve(c.certificateFiles(ca.sign(spiffeID("/store")), ca).loaded())
		client := c.join(c.certificateFiles(ca.sign(spiffeID("/web")), ca).loaded())
		c.knownAs(web, client.Peer(server.Addr()))
		c.knownAs(web, client.Peer(c.serve(rpc.TLS(ca.config(onLoopback("plain")))).Addr()))
		c.fails(c.echo(client.Peer("spiffe://example.org/bank@"+server.Addr()), ""), rpc.Unauthenticated, notExecuted, "spiffe://example.org/store")

		ordinary := c.join(c.certificateFiles(ca.sign(onLoopback("admin")), ca).loaded())
		c.fails(c.echo(ordinary.Peer(server.Addr()), ""), rpc.Unauthenticated, notExecuted, "before its address")
		c.knownAs("admin", ordinary.Peer("spiffe://example.org/store@"+server.Addr()))

		c.refuses(server, c.certificateFiles(strangers.sign(spiffeID("/web")), ca).loaded(), "does not trust our certificate", "unknown authority")
		c.refuses(server, c.certificateFiles(ca.sign(spiffeID("/web")), strangers).loaded(), "unknown authority", "does not trust our certificate")
	})
}

func TestANodeFollowsItsCertificateFiles(t *testing.T) {
	inCluster(t, func(c cluster) {
		old, next := c.authority(), c.authority()
		serverFiles := c.certificateFiles(old.sign(spiffeID("/store")), old, next)
		clientFiles := c.certificateFiles(old.sign(spiffeID("/before")), old, next)
		server, client := c.serve(serverFiles.loaded()), c.join(clientFiles.loaded())
		peer := client.Peer(server.Addr())
		c.knownAs("spiffe://example.org/before", peer)

		clientFiles.hold(next.sign(spiffeID("/after")), old, next)
		c.logs(client, "files have changed", 1)
		c.knownAs("spiffe://example.org/before", peer) // over the same connection

		serverFiles.hold(next.sign(spiffeID("/store")), next)
		// No call fails on the way to a new connection.
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			identity, err := testsvc.NewProbeClient(peer).Echo(c.ctx, nil)
			if c.ok(err); string(identity) == "spiffe://example.org/after" {
				return
			}
		}
		c.Fatal("calls still use the connection from the old root")
	})
}

func TestACertificateWithoutRootsCannotListenAndNonePrintsItsKey(t *testing.T) {
	c := cluster{&world{T: t, ctx: t.Context()}, rpc.OverTCP()}
	ca := c.authority()
	files := c.certificateFiles(ca.sign(spiffeID("/web")), ca)
	certificate, err := rpc.LoadCertificate(files.path("cert"), files.path("key"), "")
	c.ok(err)
	if err := c.join(certificate).Listen("127.0.0.1:0"); !strings.Contains(fmt.Sprint(err), "needs a file of roots") {
		t.Error(err)
	}
	if got := fmt.Sprintf("%+v", *certificate); !strings.HasPrefix(got, `certificate for "spiffe://example.org/web" until 2`) {
		t.Error(got)
	}
	for _, empty := range []*rpc.Certificate{nil, {}} {
		if _, err := rpc.NewNode(empty); !strings.Contains(fmt.Sprint(err), "the certificate is empty") {
			t.Error(err)
		}
	}
}
