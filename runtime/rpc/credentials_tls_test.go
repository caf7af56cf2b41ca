package rpc_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An authority is a user's own.
type authority struct {
	cluster
	root tls.Certificate
	pool *x509.CertPool
}

func (c cluster) authority() *authority {
	a := &authority{cluster: c, pool: x509.NewCertPool()}
	a.root = a.sign(x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true})
	a.pool.AddCert(a.root.Leaf)
	return a
}

func (a *authority) sign(template x509.Certificate) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	a.ok(err)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	parent := a.root
	if template.IsCA {
		parent = tls.Certificate{Leaf: &template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent.Leaf, public, parent.PrivateKey)
	a.ok(err)
	leaf, err := x509.ParseCertificate(der)
	a.ok(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func (a *authority) config(template x509.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.sign(template)}, RootCAs: a.pool, ClientCAs: a.pool}
}

// onLoopback describes a certificate for the address that a cluster serves at.
func onLoopback(name string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
}

func spiffeID(path string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: "ignored"}, URIs: []*url.URL{{Scheme: "spiffe", Host: "example.org", Path: path}}}
}

func TestOwnCertificatesGiveIdentities(t *testing.T) {
	inCluster(t, func(c cluster) {
		ca := c.authority()
		server := c.serve(rpc.TLS(ca.config(onLoopback("store"))))
		for want, template := range map[string]x509.Certificate{
			"spiffe://example.org/web": spiffeID("/web"),
			"Web Server":               {Subject: pkix.Name{CommonName: "Web Server"}, DNSNames: []string{"web.example"}},
			"web.example":              {DNSNames: []string{"web.example", "www.example"}},
		} {
			c.knownAs(want, c.join(rpc.TLS(ca.config(template))).Peer("store@"+server.Addr()))
		}
	})
}

func TestOwnCertificatesAreCheckedAgainstTheHostThatWasDialled(t *testing.T) {
	inCluster(t, func(c cluster) {
		ca := c.authority()
		server := c.serve(rpc.TLS(ca.config(x509.Certificate{DNSNames: []string{"localhost"}})))
		config := ca.config(onLoopback("web"))
		c.refuses(server, rpc.TLS(config), "127.0.0.1", "another host")
		c.knownAs("web", c.join(rpc.TLS(config)).Peer(strings.Replace(server.Addr(), "127.0.0.1", "localhost", 1)))
		config.ServerName = "localhost"
		c.knownAs("web", c.join(rpc.TLS(config)).Peer(server.Addr()))
	})
}

func TestBadCertificatesGetNoCallThrough(t *testing.T) {
	inCluster(t, func(c cluster) {
		ca := c.authority()
		lax := ca.config(onLoopback("store"))
		lax.ClientAuth = tls.NoClientCert
		server := c.serve(rpc.TLS(lax))
		expired := onLoopback("late")
		expired.NotAfter = time.Now().Add(-time.Hour)
		c.refuses(server, rpc.TLS(ca.config(expired)), "expired", "certificate has expired")
		c.refuses(c.serve(rpc.TLS(ca.config(expired))), rpc.TLS(lax), "certificate has expired", "may have expired")

		stranger := c.authority().config(onLoopback("stranger"))
		c.refuses(server, rpc.TLS(stranger), "unknown authority", "another authority")
		stranger.RootCAs = ca.pool
		c.refuses(server, rpc.TLS(stranger), "unknown certificate authority", "unknown authority")

		// This one checks nothing and shows nothing.
		plain := rpc.TLS(&tls.Config{
			InsecureSkipVerify:   true,
			VerifyConnection:     func(tls.ConnectionState) error { return nil },
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil },
		})
		c.refuses(server, plain, "certificate required", "didn't provide a certificate")
		c.refuses(c.serve(rpc.NewKey()), plain, "certificate required", "didn't provide a certificate")
	})
}

func TestUnsafeConfigurationsAreRefused(t *testing.T) {
	certificates := []tls.Certificate{{}}
	trustAll := func([][]byte, [][]*x509.Certificate) error { return nil }
	for i, c := range []struct {
		config *tls.Config
		want   string
	}{
		{nil, "is nil"},
		{&tls.Config{ClientCAs: x509.NewCertPool()}, "no certificate"},
		{&tls.Config{Certificates: certificates, InsecureSkipVerify: true}, "would trust anybody"},
		{&tls.Config{Certificates: certificates, MaxVersion: tls.VersionTLS12}, "TLS 1.3"},
		{&tls.Config{Certificates: certificates, RootCAs: x509.NewCertPool()}, "needs ClientCAs"},
		{&tls.Config{Certificates: certificates, ClientAuth: tls.RequireAnyClientCert}, "needs ClientCAs"},
		{&tls.Config{Certificates: certificates, VerifyPeerCertificate: trustAll}, "needs ClientCAs"},
	} {
		node, err := rpc.NewNode(rpc.TLS(c.config))
		if err == nil {
			err = node.Listen("127.0.0.1:0")
			node.Close()
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%d: got %v, want %q", i, err, c.want)
		}
	}
}

// An svid is a certificate and roots that change while a node runs.
type svid struct{ atomic.Pointer[tls.Config] }

func (s *svid) verify(raw [][]byte, _ [][]*x509.Certificate) error {
	leaf, err := x509.ParseCertificate(raw[0])
	if err == nil {
		_, err = leaf.Verify(x509.VerifyOptions{Roots: s.Load().RootCAs})
	}
	return err
}

func TestCallbacksReloadCertificatesAndRoots(t *testing.T) {
	inCluster(t, func(c cluster) {
		var current svid
		certificate := func() (*tls.Certificate, error) { return &current.Load().Certificates[0], nil }
		asClient := rpc.TLS(&tls.Config{
			InsecureSkipVerify:    true,
			ClientAuth:            tls.RequireAnyClientCert,
			VerifyPeerCertificate: current.verify,
			GetClientCertificate:  func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate() },
		})
		asServer := &tls.Config{
			ClientAuth:            tls.RequireAnyClientCert,
			VerifyPeerCertificate: current.verify,
			GetCertificate:        func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
		}
		perClient := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }}
		eitherSide := asServer.Clone()
		eitherSide.InsecureSkipVerify = true

		for _, server := range []host{c.serve(rpc.TLS(asServer)), c.serve(rpc.TLS(perClient)), c.serve(asClient)} {
			peers := []*rpc.Peer{c.join(asClient).Peer(server.Addr()), c.join(rpc.TLS(eitherSide)).Peer(server.Addr())}
			first := c.authority().config(spiffeID("/first"))
			for _, next := range []*tls.Config{first, c.authority().config(spiffeID("/second"))} {
				current.Store(next)
				for _, peer := range peers {
					c.knownAs(next.Certificates[0].Leaf.URIs[0].String(), peer)
					peer.Disconnect()
				}
			}
			stale := &tls.Config{Certificates: first.Certificates, InsecureSkipVerify: true, VerifyPeerCertificate: current.verify}
			c.refuses(server, rpc.TLS(stale), "turned", "unknown authority")
		}
	})
}

func TestAConfigurationChosenPerClientIsHeldToTheSameRules(t *testing.T) {
	inCluster(t, func(c cluster) {
		ca := c.authority()
		client, open := rpc.TLS(ca.config(onLoopback("web"))), ca.config(onLoopback("store"))
		open.ClientCAs = nil
		choosing := func(config *tls.Config, err error) host {
			return c.serve(rpc.TLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config, err }}))
		}
		c.refuses(choosing(open, nil), client, "turned us down", "needs ClientCAs")
		c.refuses(choosing(nil, nil), client, "turned us down", "needs ClientCAs")
		c.refuses(choosing(nil, errors.New("the agent is down")), client, "turned us down", "the agent is down")
	})
}

// The verifier is one that suits a dialer: it takes any certificate from a public
// authority that is good for the name asked for. A client chooses that name itself.
func TestAVerifierForServersDoesNotAdmitClients(t *testing.T) {
	inCluster(t, func(c cluster) {
		public := c.authority()
		config := public.config(onLoopback("store"))
		config.ClientCAs, config.InsecureSkipVerify = nil, true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{DNSName: state.ServerName, Roots: public.pool})
			return err
		}
		c.knownAs("store", c.join(rpc.TLS(config)).Peer(c.serve(rpc.TLS(public.config(onLoopback("web")))).Addr()))

		server := c.join(rpc.TLS(config))
		testsvc.RegisterProbe(server.Node, testsvc.Funcs{}, rpc.Parallel)
		if err := server.Listen("127.0.0.1:0"); !strings.Contains(fmt.Sprint(err), "RequireAnyClientCert") {
			stranger := c.join(rpc.TLS(public.config(onLoopback("stranger"))))
			c.Errorf("Listen: %v; a stranger's call: %v", err, c.echo(stranger.Peer(server.Addr()), ""))
		}
	})
}
