package keys

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// greet completes a handshake and sends one byte from the server to the client.
func greet(dialed, accepted net.Conn, client, server *tls.Config) (clientErr, serverErr error) {
	defer dialed.Close()
	defer accepted.Close()
	done := make(chan error)
	go func() {
		_, err := tls.Server(accepted, server).Write([]byte{1})
		done <- err
	}()
	_, err := io.ReadFull(tls.Client(dialed, client), make([]byte, 1))
	return err, <-done
}

func greetOverTCP(client, server *tls.Config) (clientErr, serverErr error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	dialed := must(net.Dial("tcp", listener.Addr().String()))
	return greet(dialed, must(listener.Accept()), client, server)
}

func clientOf(k *Key) *tls.Config { return must(NewRing(k)).Client("any.example", "") }
func serverOf(k *Key) *tls.Config { return must(must(NewRing(k)).Server()) }

func both(a, b *Key) *Key { return must(decode(string(a.encode()) + string(b.encode()))) }

func TestStoredKeysConnectWhateverTheClock(t *testing.T) {
	client := clientOf(must(decode(storedNamed)))
	synctest.Test(t, func(t *testing.T) { // decades before the client's certificate was issued
		dialed, accepted := net.Pipe()
		if err := errors.Join(greet(dialed, accepted, client, serverOf(must(decode(stored))))); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnyAuthorityInCommonWillDo(t *testing.T) {
	a, b, c := New(), New(), New()
	all := []*Key{a, b, both(a, b), both(b, a), both(c, b), must(a.Issue("x")), must(both(a, c).Issue("y"))}
	for _, client := range all {
		for _, server := range all {
			want := false
			for _, p := range client.parts {
				want = want || server.trusts(p.authority)
			}
			clientErr, serverErr := greetOverTCP(clientOf(client), serverOf(server))
			if (clientErr == nil) != want || (serverErr == nil) != want {
				t.Errorf("%v to %v: client: %v; server: %v", client, server, clientErr, serverErr)
			}
		}
	}
}

func TestTheDialerLearnsBothFingerprints(t *testing.T) {
	ours, theirs := New(), New()
	err, _ := greetOverTCP(clientOf(ours), serverOf(theirs))
	if err == nil || !strings.Contains(err.Error(), ours.String()) || !strings.Contains(err.Error(), theirs.String()) {
		t.Errorf("%q does not name both keys", err)
	}
}

func TestIdentities(t *testing.T) {
	root := New()
	named := must(root.Issue("worker"))
	for _, c := range []struct {
		judge, peer *Key
		name        string
		equal       bool
	}{{root, root, "", true}, {root, named, "worker", false}, {named, root, "", false}, {named, named, "worker", false}} {
		name, equal, err := must(NewRing(c.judge)).Identify([]*x509.Certificate{shown(c.peer).Leaf})
		if name != c.name || equal != c.equal || err != nil {
			t.Errorf("%v sees %v as %q, %v, %v", c.judge, c.peer, name, equal, err)
		}
	}
	if _, err := named.Issue("other"); err == nil {
		t.Error("a named key issued another")
	}
}

func shown(k *Key) tls.Certificate { return must(NewRing(k)).current.Load().certificates[0] }

func TestNeitherSideAdmitsWhoeverLacksAGoodKey(t *testing.T) {
	key := New()
	worker, revoked := must(key.Issue("worker")), must(key.Issue("mallory"))
	key.revoked = map[string]bool{"mallory": true}
	// Each of these is made with nothing but what the worker's file holds.
	own := worker.parts[0].privateKey()
	minted := func(name string, issuer pkix.Name, signer any) tls.Certificate {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
		der := must(x509.CreateCertificate(rand.Reader, template, &x509.Certificate{Subject: issuer}, own.Public(), signer))
		return tls.Certificate{Certificate: [][]byte{der, shown(worker).Leaf.Raw}, PrivateKey: own}
	}
	authority := shown(worker).Leaf.Issuer
	for name, c := range map[string]struct {
		certificate tls.Certificate
		want        string
	}{
		"another key":        {shown(New()), "keys differ"},
		"revoked":            {shown(revoked), `"mallory" is revoked`},
		"copied certificate": {tls.Certificate{Certificate: shown(key).Certificate, PrivateKey: own}, "invalid signature"},
		"issued by a member": {minted("master", shown(worker).Leaf.Subject, own), "no cluster key"},
		"another name":       {minted("master", authority, own), "did not sign"},
		"the root":           {minted("", authority, own), "did not sign"},
		"seed as authority":  {minted("", authority, worker.parts[0].signer()), "did not sign"},
	} {
		impostor := &tls.Config{
			InsecureSkipVerify:   true,
			Certificates:         []tls.Certificate{c.certificate},
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.certificate, nil },
		}
		_, asServer := greetOverTCP(impostor, serverOf(key))
		asClient, _ := greetOverTCP(clientOf(key), impostor)
		for _, err := range []error{asServer, asClient} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
}
