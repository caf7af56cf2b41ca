package keys

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Ring is the key that a node uses now. It admits the peers that share an
// authority with it, whatever their host names and clocks.
type Ring struct{ current atomic.Pointer[activeKey] }

// An activeKey is a key with a certificate to show for each of its parts.
type activeKey struct {
	*Key
	certificates []tls.Certificate
}

// NewRing returns a ring that starts with k.
func NewRing(k *Key) (*Ring, error) {
	r := new(Ring)
	return r, r.use(k.latest())
}

func (r *Ring) use(k *Key) (err error) {
	if k.isEmpty() {
		return errEmpty
	}
	active := &activeKey{Key: k}
	for _, p := range k.parts {
		if k.name == "" {
			if p, err = p.issue(""); err != nil {
				return err
			}
		}
		active.certificates = append(active.certificates, tls.Certificate{Certificate: [][]byte{p.certificate.Raw}, PrivateKey: p.privateKey(), Leaf: p.certificate})
	}
	r.current.Store(active)
	return nil
}

// A dialer lists its authorities among its ALPN protocols. The acceptor shows a
// certificate under one of them, and the dialer answers under the same. So two
// nodes connect as long as they have any authority in common.
const offerPrefix = "rpcgen-key/"

func baseConfig() *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		NextProtos:                  []string{transport.Protocol},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		// VerifyConnection takes the place of host names and system roots.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
	}
}

// Client returns the configuration of one outgoing handshake.
func (r *Ring) Client(host, _ string) *tls.Config {
	active, config := r.current.Load(), baseConfig()
	config.ServerName = host
	for _, p := range active.parts {
		config.NextProtos = append(config.NextProtos, offerPrefix+p.fingerprint())
	}
	var shared int
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		shared, err = active.verify(state.PeerCertificates)
		return err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &active.certificates[shared], nil }
	return config
}

// Server returns the configuration of all incoming handshakes.
func (r *Ring) Server() (*tls.Config, error) {
	config := baseConfig()
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		active := r.current.Load()
		// The last is the newest, if keys are appended. With none in common, the
		// dialer still gets one, so that its error can name both sides' keys.
		for i, p := range slices.Backward(active.parts) {
			if slices.Contains(hello.SupportedProtos, offerPrefix+p.fingerprint()) {
				return &active.certificates[i], nil
			}
		}
		return &active.certificates[0], nil
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		_, _, err := r.Identify(state.PeerCertificates)
		return err
	}
	return config, nil
}

// Identify judges a peer's certificates by the current key. The name is empty
// for a holder of the cluster key, and sameKey says that both sides hold it.
func (r *Ring) Identify(chain []*x509.Certificate) (name string, sameKey bool, err error) {
	active := r.current.Load()
	if _, err := active.verify(chain); err != nil {
		return "", false, err
	}
	name = chain[0].Subject.CommonName
	return name, name == "" && active.name == "", nil
}

// Rejected explains why a peer turns this node down.
func (r *Ring) Rejected() string {
	k := r.current.Load().Key
	if k.name != "" {
		return fmt.Sprintf("it has revoked %q, or the cluster keys differ: this node has the %v", k.name, k)
	}
	return fmt.Sprintf("the cluster keys differ: this node has %v; %s", k, remedy)
}

// Secret returns bytes that every holder of the key derives alike, and that
// reveal nothing about the key.
func (r *Ring) Secret() [32]byte {
	return [32]byte(r.current.Load().parts[0].derive("secret transport"))
}

var errNoCertificate = errors.New("the peer showed no certificate")

const remedy = "give every node the same key file, or a key issued from it"

var authorityName = regexp.MustCompile(`^cluster key [0-9a-f]{16}$`)

// verify returns the index of the part whose authority vouches for the peer.
func (k *Key) verify(chain []*x509.Certificate) (int, error) {
	if len(chain) == 0 {
		return 0, errNoCertificate
	}
	leaf := chain[0]
	i := slices.IndexFunc(k.parts, func(p part) bool { return p.signed(leaf) })
	switch name, theirs := leaf.Subject.CommonName, leaf.Issuer.CommonName; {
	case i >= 0 && name != "" && k.revoked[name]:
		return 0, fmt.Errorf("the key for %q is revoked", name)
	case i >= 0:
		return i, nil
	case !authorityName.MatchString(theirs):
		return 0, fmt.Errorf("this node has the %v, and the peer's certificate comes from no cluster key", k)
	case strings.Contains(k.String(), theirs):
		return 0, fmt.Errorf("the peer's certificate names %s, which did not sign it", theirs)
	default:
		return 0, fmt.Errorf("the cluster keys differ: this node has %v and the peer has %s; %s", k, theirs, remedy)
	}
}
