package keys

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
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

func TestSameKeyConnectsWhateverTheNameAndClock(t *testing.T) {
	client := must(must(decode(stored)).TLS())
	client.ServerName = "any.example"
	synctest.Test(t, func(t *testing.T) { // decades before the client's certificate was issued
		dialed, accepted := net.Pipe()
		if err := errors.Join(greet(dialed, accepted, client, must(must(decode(stored)).TLS()))); err != nil {
			t.Fatal(err)
		}
	})
}

func TestBothSidesLearnThatTheKeysDiffer(t *testing.T) {
	ours, theirs := New(), New()
	clientErr, serverErr := greetOverTCP(must(ours.TLS()), must(theirs.TLS()))
	if !errors.Is(clientErr, ErrMismatch) || !errors.Is(Explain(serverErr), ErrMismatch) {
		t.Fatalf("client: %v; server: %v", clientErr, Explain(serverErr))
	}
	if text := Explain(clientErr).Error(); !strings.Contains(text, ours.String()) || !strings.Contains(text, theirs.String()) {
		t.Errorf("%q does not name both keys", text)
	}
	if err := Explain(io.EOF); errors.Is(err, ErrMismatch) {
		t.Errorf("an unrelated error became %v", err)
	}
}

func TestServerRefusesWhoeverLacksTheKey(t *testing.T) {
	key := New()
	server, member := must(key.TLS()), must(key.TLS()).Certificates[0]
	outsider := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	chain := func(leaf *x509.Certificate, rest ...[]byte) []tls.Certificate {
		return []tls.Certificate{{Certificate: append([][]byte{leaf.Raw}, rest...), PrivateKey: outsider}}
	}
	for name, c := range map[string]struct {
		certificates []tls.Certificate
		maxVersion   uint16
		want         string
	}{
		"no certificate":     {want: "didn't provide a certificate"},
		"another key":        {certificates: must(New().TLS()).Certificates, want: "keys differ"},
		"TLS 1.2":            {certificates: []tls.Certificate{member}, maxVersion: tls.VersionTLS12, want: "unsupported versions"},
		"copied certificate": {certificates: chain(member.Leaf), want: "invalid signature"},
		"our authority's name": {
			certificates: chain(must(issue(timeless("member"), timeless(key.String()), outsider, outsider))),
			want:         "not valid",
		},
		"issued by a member": {
			certificates: chain(must(issue(timeless("minted"), member.Leaf, outsider, member.PrivateKey.(ed25519.PrivateKey))), member.Leaf.Raw),
			want:         "no cluster key",
		},
	} {
		client := &tls.Config{InsecureSkipVerify: true, Certificates: c.certificates, MaxVersion: c.maxVersion}
		clientErr, serverErr := greetOverTCP(client, server)
		if clientErr == nil || serverErr == nil || !strings.Contains(serverErr.Error(), c.want) {
			t.Errorf("%s: client: %v; server: %v, want %q", name, clientErr, serverErr, c.want)
		}
	}
}

func TestEmptyKeyIsAnError(t *testing.T) {
	for _, key := range []*Key{nil, {}} {
		if _, err := key.TLS(); err == nil {
			t.Errorf("%#v gave a configuration", key)
		}
	}
}
