package rpc

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/transport/quic"
)

// Credentials are how a node proves who it is and judges its peers: a [Key], or [TLS].
type Credentials interface {
	tls() (*tls.Config, error)
}

// A Key is the secret that the nodes of a cluster share.
type Key struct{ key *keys.Key }

// NewKey returns a random key, for nodes in one process.
func NewKey() *Key { return &Key{keys.New()} }

// LoadKey reads a file that "rpcgen keygen" wrote.
func LoadKey(path string) (*Key, error) {
	key, err := keys.Load(path)
	if err != nil {
		return nil, err
	}
	return &Key{key}, nil
}

// Save writes the key to a new file that only its owner can read.
func (k *Key) Save(path string) error { return k.key.Create(path) }

func (k *Key) tls() (*tls.Config, error) { return k.key.TLS() }

type ownTLS struct{ config *tls.Config }

// TLS returns credentials made of one's own certificates.
func TLS(config *tls.Config) Credentials { return ownTLS{config} }

func (c ownTLS) tls() (*tls.Config, error) {
	config := c.config.Clone()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config, nil
}

// connect gives the node its transport.
func connect(s *engine.Settings, credentials Credentials) error {
	config, err := credentials.tls()
	if err != nil {
		return err
	}
	_, shared := credentials.(*Key)
	s.Transport = quic.New(config)
	s.Identify = func([]*x509.Certificate) (engine.Identity, error) { return engine.Identity{Equal: shared}, nil }
	return nil
}
