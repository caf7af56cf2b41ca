package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

// A Holder is the certificate that a node uses now, as a [Ring] is the key.
type Holder struct {
	current atomic.Pointer[Certificate]
	// serverName, unless it is empty, is the name that every server must have.
	serverName string
}

// NewHolder starts with what c's files hold now, or with c if they cannot be read.
func NewHolder(c *Certificate, serverName string) (*Holder, error) {
	if c == nil {
		return nil, errors.New("the certificate is empty: get one from rpc.LoadCertificate")
	}
	if now, err := c.files.load(); err == nil && now.checkBegun() == nil {
		c = now
	}
	h := &Holder{serverName: serverName}
	h.current.Store(c)
	return h, nil
}

// Client returns the configuration of one outgoing handshake. The identity is the one in the address, if any.
func (h *Holder) Client(host, identity string) *tls.Config {
	c, config := h.current.Load(), baseConfig()
	config.ServerName = cmp.Or(h.serverName, host)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.pair, nil }
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyChain(state.PeerCertificates, c.pool, x509.ExtKeyUsageServerAuth); err != nil {
			return err
		}
		server := state.PeerCertificates[0]
		err := server.VerifyHostname(config.ServerName)
		if err == nil || h.serverName != "" || c.roots == nil || len(server.URIs) == 0 {
			return err
		}
		return c.verifyURI(server, host, identity)
	}
	return config
}

// verifyURI judges a server that has a URI, and not the name of the host that was dialled.
func (c *Certificate) verifyURI(server *x509.Certificate, host, identity string) error {
	theirs, domain := identityOf(server), trustDomain(server)
	switch {
	case identity == theirs:
		return nil
	case identity != "":
		return fmt.Errorf("the peer's certificate is for %q, not %q", theirs, identity)
	case domain != "" && domain == trustDomain(c.pair.Leaf) && len(server.DNSNames)+len(server.IPAddresses) == 0:
		return nil // as with keys, any member may answer
	}
	return fmt.Errorf("the peer's certificate is for %q, and not for the host %s: if that is the right peer, put %q before its address", theirs, host, theirs+"@")
}

// trustDomain returns "" unless the certificate's identity is a SPIFFE ID.
func trustDomain(c *x509.Certificate) string {
	if len(c.URIs) == 0 || c.URIs[0].Scheme != "spiffe" {
		return ""
	}
	return c.URIs[0].Host
}

// Server returns the configuration of all incoming handshakes.
func (h *Holder) Server() (*tls.Config, error) {
	if h.current.Load().roots == nil {
		return nil, errors.New("rpc.LoadCertificate: a node that listens needs a file of roots, the authorities whose certificates may call it; the system's are never used for that")
	}
	config := baseConfig()
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return h.current.Load().pair, nil }
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return verifyChain(state.PeerCertificates, h.current.Load().pool, x509.ExtKeyUsageClientAuth)
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errNoCertificate
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

// Identify judges, by the current roots, the certificates that a handshake has accepted. It
// ignores their dates: a peer cannot show its renewed certificate on an open connection.
func (h *Holder) Identify(chain []*x509.Certificate) (name string, sameKey bool, err error) {
	if c := h.current.Load(); c.roots != nil {
		if err := verifyChain(withoutDates(chain), c.ageless, x509.ExtKeyUsageAny); err != nil {
			return "", false, fmt.Errorf("%s no longer has the root of the peer's certificate: %w", c.files.roots.name, err)
		}
	}
	name, err = IdentityOf(chain)
	return name, false, err
}

// IdentityOf returns the name in a peer's certificates, which the caller has verified.
func IdentityOf(chain []*x509.Certificate) (string, error) {
	if len(chain) == 0 {
		return "", errNoCertificate
	}
	return identityOf(chain[0]), nil
}

func identityOf(leaf *x509.Certificate) string {
	switch {
	case len(leaf.URIs) > 0:
		return leaf.URIs[0].String()
	case leaf.Subject.CommonName == "" && len(leaf.DNSNames) > 0:
		return leaf.DNSNames[0]
	}
	return leaf.Subject.CommonName
}

// CertificateRejected explains why a peer turns down a certificate from the user's own authority.
const CertificateRejected = "it does not trust our certificate, which may have expired, come from another authority or name another host; its log has the cause"

// Rejected explains why a peer turns this node down.
func (*Holder) Rejected() string { return CertificateRejected }

// Secret returns bytes that derive from the private key, and reveal nothing about it.
func (h *Holder) Secret() [32]byte { return SecretOf(*h.current.Load().pair) }

// SecretOf derives a secret from the first private key that no hardware guards. Without one, it is random.
func SecretOf(certificates ...tls.Certificate) (secret [32]byte) {
	for _, c := range certificates {
		if private, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey); err == nil {
			return sha256.Sum256(append([]byte("rpcgen v1 secret transport"), private...))
		}
	}
	rand.Read(secret[:])
	return secret
}

// Watch follows the files until ctx ends.
func (h *Holder) Watch(ctx context.Context, log *slog.Logger, connections Connections) {
	files := h.current.Load().files
	follower[certificateTexts]{
		read: files.read,
		apply: func(texts certificateTexts) (bool, error) {
			old := h.current.Load()
			c, err := files.parse(texts)
			if err != nil || c.equal(old) {
				return false, err
			}
			if err := c.checkBegun(); err != nil {
				return false, err
			}
			h.current.Store(c)
			log.Info("rpcgen: the certificate files have changed", "path", files.chain.name, "certificate", c.String(), "roots", len(c.roots))
			lostRoot := slices.ContainsFunc(old.roots, func(root *x509.Certificate) bool { return !slices.ContainsFunc(c.roots, root.Equal) })
			if lostRoot {
				connections.Renew()
			}
			return lostRoot, nil
		},
		warn: func(err error) {
			log.Warn("rpcgen: cannot use the certificate files, so the certificate and roots in use stay", "certificate", h.current.Load().String(), "error", err)
		},
	}.run(ctx, connections)
}

func (c *Certificate) equal(other *Certificate) bool {
	return slices.EqualFunc(c.pair.Certificate, other.pair.Certificate, slices.Equal) && slices.EqualFunc(c.roots, other.roots, (*x509.Certificate).Equal)
}

// checkBegun keeps a certificate that peers would still refuse from replacing one that works.
func (c *Certificate) checkBegun() error {
	if begins := c.pair.Leaf.NotBefore; time.Now().Before(begins) {
		return fmt.Errorf("%s: the certificate is not valid until %s", c.files.chain.name, begins.Format(time.RFC3339))
	}
	return nil
}
