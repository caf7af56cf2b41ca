package rpc

import "github.com/rpcgen/rpcgen/internal/keys"

// A Certificate is a certificate from one's own authority, with its private key and
// the roots that judge peers. Printing or logging one never shows the key.
type Certificate struct {
	loaded     *keys.Certificate
	serverName string
}

// LoadCertificate reads three PEM files, of which any may be the same: the node's
// certificate followed by its intermediates, its private key, and the roots whose
// certificates it trusts, in clients and in servers. With an empty rootsFile, the
// system's roots judge servers, and the node cannot listen.
//
// A node follows the files as it does a key's: a change takes effect within three
// seconds, and files that are damaged or do not match are logged and change nothing.
// A renewal leaves connections open. Those that depend on a root which has been
// removed take no new calls, and are closed after 30 seconds.
//
// A server's certificate must name the host that was dialled, or have the URI that
// the address names, as in "spiffe://example.org/store@10.0.0.2:7000". One that
// names no host is also accepted if its SPIFFE ID is in the trust domain of this
// node's. Peers have identities as with [TLS].
func LoadCertificate(certFile, keyFile, rootsFile string) (*Certificate, error) {
	loaded, err := keys.LoadCertificate(certFile, keyFile, rootsFile)
	if err != nil {
		return nil, err
	}
	return &Certificate{loaded: loaded}, nil
}

// WithServerName returns the same credentials, except that every server's certificate
// must have this DNS name, whatever host was dialled. An empty name sets no such rule.
func (c *Certificate) WithServerName(name string) *Certificate { return &Certificate{c.loaded, name} }

// String returns the identity and the expiry of the certificate that was loaded.
func (c Certificate) String() string { return c.loaded.String() }

func (c *Certificate) open() (guard, error) {
	if c == nil {
		c = new(Certificate)
	}
	return keys.NewHolder(c.loaded, c.serverName)
}
