package rpc

import (
	"context"
	"crypto/x509"
	"log/slog"

	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

// Credentials are how a node proves who it is and judges its peers: a [*Key], a [*Certificate], or [TLS].
type Credentials interface {
	open() (guard, error)
}

// A guard is credentials at work in one node.
type guard interface {
	ipnet.Security
	Identify(chain []*x509.Certificate) (name string, equal bool, err error)
	// Watch applies changes of the credentials until ctx ends.
	Watch(ctx context.Context, log *slog.Logger, connections keys.Connections)
}

// A Key is a cluster key, whose holders trust each other and can issue named
// keys, or one of those named keys, which proves its name and nothing more.
// Printing, logging or marshalling a Key never shows its secret.
type Key struct{ key *keys.Key }

// NewKey returns a random cluster key.
func NewKey() *Key { return &Key{keys.New()} }

// LoadKey reads a file that "go tool rpcgen keygen" wrote. A node with this key
// follows the file: a change, such as a revocation or a further key, takes effect
// within three seconds. [NewNode], [Key.Issue] and [Key.Save] go by what the file
// holds when they are called, or if it cannot be read then, by what was loaded.
func LoadKey(path string) (*Key, error) {
	key, err := keys.Load(path)
	if err != nil {
		return nil, err
	}
	return &Key{key}, nil
}

// Issue returns a new key for name, as "keygen --name" does. Only a cluster key can.
func (k *Key) Issue(name string) (*Key, error) {
	key, err := k.inner().Issue(name)
	if err != nil {
		return nil, err
	}
	return &Key{key}, nil
}

// Save writes the key to a new file that only its owner can read. It never replaces a file.
func (k *Key) Save(path string) error { return k.inner().Create(path) }

// String returns the key's name, if any, and its cluster's fingerprint.
func (k Key) String() string { return k.inner().String() }

func (k *Key) inner() *keys.Key {
	if k == nil || k.key == nil {
		return new(keys.Key)
	}
	return k.key
}

func (k *Key) open() (guard, error) { return keys.NewRing(k.inner()) }
