package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// selfSigned returns the PEM text of a certificate with only a SPIFFE ID, and of its key.
func (c cluster) selfSigned(id string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	c.must(err)
	uri, err := url.Parse(id)
	c.must(err)
	template := &x509.Certificate{URIs: []*url.URL{uri}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	c.must(err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	c.must(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

func TestANodeWithASPIFFECertificateIsReachedAndVerified(t *testing.T) {
	const store, unauthenticated = "spiffe://example.org/store", exitCall + int(rpc.Unauthenticated)
	c := newCluster(t)
	nodeCert, nodeKey := c.selfSigned(store)
	adminCert, adminKey := c.selfSigned("spiffe://admins.example/ada")
	c.write(files{"node.pem": nodeCert + nodeKey, "admin.crt": adminCert, "admin.key": adminKey})
	certificate, err := rpc.LoadCertificate(c.path("node.pem"), c.path("node.pem"), c.path("admin.crt"))
	c.must(err)
	addr := c.node(certificate).Addr()

	ping := func(args ...string) []string {
		return append([]string{"ping", "--cert", "admin.crt", "--cert-key", "admin.key"}, args...)
	}
	c.contains(c.rpcgen(ping("--ca", "node.pem", store+"@"+addr)...), store)
	c.contains(c.exits(unauthenticated, ping("--ca", "node.pem", addr)...), `put "`+store+`@" before its address`)
	c.contains(c.exits(unauthenticated, ping("--ca", "node.pem", "spiffe://example.org/bank@"+addr)...), `not "spiffe://example.org/bank"`)
	c.contains(c.exits(unauthenticated, ping("--ca", "admin.crt", store+"@"+addr)...), "unknown authority")
	c.exits(unauthenticated, ping(store+"@"+addr)...)
}
