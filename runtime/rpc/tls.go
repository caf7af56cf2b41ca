package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"

	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// TLS returns credentials made of one's own certificates. For those in files,
// [LoadCertificate] is simpler. The configuration serves both for dialling and for
// accepting, and its callbacks run for every connection, so they can reload
// certificates and roots.
//
// Whatever it says, a node speaks TLS 1.3, resumes no session and verifies both
// sides. A server is checked against RootCAs and the host that was dialled (or
// ServerName), and a client against ClientCAs, without which a node cannot listen.
// To check peers with only a VerifyPeerCertificate or VerifyConnection of one's
// own, as SPIFFE does, say so for each side: InsecureSkipVerify leaves servers to
// it, and ClientAuth: tls.RequireAnyClientCert, without ClientCAs, leaves it clients.
//
// A peer's identity is its certificate's first URI, or else its common name, or
// else its first DNS name.
func TLS(config *tls.Config) Credentials { return ownTLS{config.Clone()} }

type ownTLS struct{ config *tls.Config }

func (o ownTLS) open() (guard, error) {
	switch c := o.config; {
	case c == nil:
		return nil, errors.New("rpc.TLS: the configuration is nil")
	case len(c.Certificates) == 0 && c.GetCertificate == nil && c.GetClientCertificate == nil && c.GetConfigForClient == nil:
		return nil, errors.New("rpc.TLS: the configuration has no certificate, and every node must show one")
	case c.InsecureSkipVerify && !hasVerifier(c):
		return nil, errors.New("rpc.TLS: InsecureSkipVerify would trust anybody: set RootCAs instead, or add a VerifyPeerCertificate or VerifyConnection")
	case c.MaxVersion != 0 && c.MaxVersion < tls.VersionTLS13:
		return nil, errors.New("rpc.TLS: MaxVersion rules out TLS 1.3, the only version that nodes speak")
	}
	return o, nil
}

func hasVerifier(c *tls.Config) bool {
	return c.VerifyPeerCertificate != nil || c.VerifyConnection != nil
}

// strict returns a copy of c with what holds for both sides.
func strict(c *tls.Config) *tls.Config {
	c = c.Clone()
	c.MinVersion, c.NextProtos, c.DynamicRecordSizingDisabled = tls.VersionTLS13, []string{transport.Protocol}, true
	// A resumed session skips VerifyPeerCertificate, and outlives reloaded roots.
	c.SessionTicketsDisabled, c.ClientSessionCache = true, nil
	return c
}

func (o ownTLS) Client(host, _ string) *tls.Config {
	c := strict(o.config)
	if c.ServerName == "" {
		c.ServerName = host
	}
	if c.GetClientCertificate == nil {
		c.GetClientCertificate = o.clientCertificate
	}
	return c
}

// clientCertificate shows a certificate even if the server will not like it,
// so that the server's log has the true cause.
func (o ownTLS) clientCertificate(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificates := o.config.Certificates
	for i := range certificates {
		if request.SupportsCertificate(&certificates[i]) == nil {
			return &certificates[i], nil
		}
	}
	switch {
	case len(certificates) > 0:
		return &certificates[0], nil
	case o.config.GetCertificate != nil:
		return o.config.GetCertificate(new(tls.ClientHelloInfo))
	}
	return nil, errors.New("rpc.TLS: a node that dials needs Certificates or GetClientCertificate")
}

func (o ownTLS) Server() (*tls.Config, error) {
	choose := o.config.GetConfigForClient
	if choose == nil {
		return accepting(o.config)
	}
	c := strict(o.config)
	c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, err := choose(hello)
		if err != nil {
			return nil, err
		}
		if chosen == nil {
			chosen = o.config
		}
		return accepting(chosen)
	}
	return c, nil
}

// accepting returns a copy of c that admits only verified clients.
func accepting(c *tls.Config) (*tls.Config, error) {
	c = strict(c)
	c.GetConfigForClient = nil
	switch {
	case c.ClientCAs != nil:
		c.ClientAuth = tls.RequireAndVerifyClientCert
	case !hasVerifier(c):
		// RootCAs will not do: it often includes the system's.
		return nil, errors.New("rpc.TLS: a node that listens needs ClientCAs, the authorities whose certificates may call it; the system's roots are never used for that")
	case c.ClientAuth != tls.RequireAnyClientCert:
		// The verifier may count on a chain that was checked before it, or be meant
		// for servers and trust the name that a client asks for.
		return nil, errors.New("rpc.TLS: a node that listens needs ClientCAs or, if its verifier alone is to judge clients, ClientAuth: tls.RequireAnyClientCert")
	}
	if len(c.Certificates) == 0 && c.GetCertificate == nil {
		if c.GetClientCertificate == nil {
			return nil, errors.New("rpc.TLS: a node that listens needs Certificates or GetCertificate")
		}
		c.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return c.GetClientCertificate(&tls.CertificateRequestInfo{SignatureSchemes: hello.SignatureSchemes, Version: tls.VersionTLS13})
		}
	}
	return c, nil
}

func (ownTLS) Rejected() string { return keys.CertificateRejected }

func (o ownTLS) Secret() [32]byte { return keys.SecretOf(o.config.Certificates...) }

func (ownTLS) Identify(chain []*x509.Certificate) (name string, equal bool, err error) {
	name, err = keys.IdentityOf(chain)
	return name, false, err
}

// Watch has nothing to do: the configuration's callbacks reload.
func (ownTLS) Watch(context.Context, *slog.Logger, keys.Connections) {}
