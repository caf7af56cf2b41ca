package keys

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrMismatch reports a peer that does not hold this cluster's key.
var ErrMismatch = errors.New("the cluster keys differ")

// TLS returns a configuration for both dialing and accepting. It admits only
// peers that hold the same key, whatever their host names and clocks.
func (k *Key) TLS() (*tls.Config, error) {
	if k == nil || k.seed == nil {
		return nil, errors.New("the cluster key is empty: load one from a file or make a new one")
	}
	authority := k.authority()
	template := timeless(k.String())
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	root, err := issue(template, template, authority, authority)
	if err != nil {
		return nil, err
	}

	_, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template = timeless("member")
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf, err := issue(template, root, private, authority)
	if err != nil {
		return nil, err
	}

	roots := x509.NewCertPool()
	roots.AddCert(root)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: private, Leaf: leaf}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// This turns off the check against host names and system roots.
		// VerifyConnection takes its place on both sides.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			return verify(state.PeerCertificates, roots, root.Subject.CommonName)
		},
	}, nil
}

// Explain rewords the error of the side whose certificate was turned down. TLS
// tells that side only an alert number, while the other gets ErrMismatch from
// its own check. Other errors come back unchanged.
func Explain(err error) error {
	// crypto/tls exports no type for an alert that it received.
	if err == nil || errors.Is(err, ErrMismatch) || !strings.Contains(err.Error(), tls.AlertError(alertBadCertificate).Error()) {
		return err
	}
	return fmt.Errorf("%w: the peer turned down ours; %s (%w)", ErrMismatch, remedy, err)
}

const (
	alertBadCertificate = 42
	remedy              = "give every node the same key file"
)

var authorityName = regexp.MustCompile(`^cluster key [0-9a-f]{16}$`)

func verify(chain []*x509.Certificate, roots *x509.CertPool, ours string) error {
	if len(chain) == 0 {
		return fmt.Errorf("%w: the peer showed no certificate", ErrMismatch)
	}
	// No intermediates are offered, so a member's certificate cannot issue others.
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots})
	switch theirs := chain[0].Issuer.CommonName; {
	case err == nil:
		return nil
	case theirs == ours:
		return fmt.Errorf("the peer's certificate is not valid under %s: %w", ours, err)
	case authorityName.MatchString(theirs):
		return fmt.Errorf("%w: this node has %s and the peer has %s; %s", ErrMismatch, ours, theirs, remedy)
	default:
		return fmt.Errorf("%w: this node has %s and the peer's certificate comes from no cluster key", ErrMismatch, ours)
	}
}

// timeless returns the template of a certificate that is valid on any clock.
// An expiry would protect nothing: whoever has the key can issue another.
func timeless(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

func issue(template, parent *x509.Certificate, subject, signer ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, subject.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate from the cluster key: %w", err)
	}
	return x509.ParseCertificate(der)
}
