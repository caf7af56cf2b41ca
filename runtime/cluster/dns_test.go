package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// certified returns credentials that are good for one host name, and for no IP address.
func certified(host string) rpc.Credentials {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return rpc.TLS(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}, RootCAs: roots, ClientCAs: roots})
}

func TestSRVTargetsKeepTheirNamesAndUseTheGivenResolver(t *testing.T) {
	var empty, private atomic.Pointer[zone]
	empty.Store(&zone{})
	system := net.DefaultResolver
	net.DefaultResolver = serveDNS(t, &empty)
	defer func() { net.DefaultResolver = system }()

	const host = "a.shop.test"
	node := must(rpc.NewNode(certified(host)))
	defer node.Close()
	if err := node.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	private.Store(&zone{
		dnsmessage.TypeSRV:  {&dnsmessage.SRVResource{Target: dnsmessage.MustNewName(host + "."), Port: netip.MustParseAddrPort(node.Addr()).Port()}},
		dnsmessage.TypeA:    {&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}},
		dnsmessage.TypeAAAA: nil,
	})
	app, err := Join(t.Context(), node, "shop", SRV(host+"@_rpc._tcp.shop.test.", serveDNS(t, &private)))
	if err != nil {
		t.Fatal(err)
	}
	if _, port, _ := net.SplitHostPort(node.Addr()); app.Self().Addr != host+"@"+host+":"+port {
		t.Errorf("the member is %s", app.Self().Addr)
	}
}

func TestGRPCServersKeepTheirSchemeAndName(t *testing.T) {
	records := zone{
		dnsmessage.TypeSRV:  {&dnsmessage.SRVResource{Target: dnsmessage.MustNewName("a.shop.test."), Port: 8}},
		dnsmessage.TypeA:    {&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}},
		dnsmessage.TypeAAAA: nil,
	}
	for addr, want := range map[string]string{
		"grpc://shop.test.:443":                            "grpc://127.0.0.1:443?authority=shop.test:443",
		"me@grpc+plaintext://shop.test.:9?authority=other": "me@grpc+plaintext://127.0.0.1:9?authority=other",
	} {
		replay(t, func(r *net.Resolver) Source { return DNS(addr, r) }, stage{records, want})
	}
	replay(t, func(r *net.Resolver) Source { return SRV("grpc://_grpc._tcp.shop.test.", r) }, stage{records, "grpc://a.shop.test:8"})
}
