// Package keys holds the secret that the nodes of a cluster share, its file
// format, and the TLS configuration that proves possession of it.
//
// Everything is derived from one 32-byte seed. The seed yields an Ed25519
// certificate authority, which signs a fresh certificate for each TLS
// configuration; a peer is accepted when the same authority signed its own.
// Peers of different releases must derive the same values, so the labels in
// this package never change.
package keys

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

const seedSize = 32

// A Key is the secret of a cluster. Printing, logging or marshalling one shows
// its fingerprint at most.
type Key struct {
	// A closure, because fmt reads unexported fields and follows pointers.
	seed func() [seedSize]byte
}

// New returns a random key.
func New() *Key {
	var seed [seedSize]byte
	rand.Read(seed[:])
	return fromSeed(seed)
}

func fromSeed(seed [seedSize]byte) *Key {
	return &Key{seed: func() [seedSize]byte { return seed }}
}

// Secret returns bytes that every holder of the key derives alike, and that
// reveal nothing about the key or about the secret for another purpose.
func (k *Key) Secret(purpose string) [32]byte {
	return k.derive("secret " + purpose)
}

// String names the key by its fingerprint, which is safe to show.
func (k Key) String() string {
	if k.seed == nil {
		return "empty cluster key"
	}
	sum := sha256.Sum256(k.authority().Public().(ed25519.PublicKey))
	return "cluster key " + hex.EncodeToString(sum[:8])
}

func (k *Key) authority() ed25519.PrivateKey {
	seed := k.derive("authority")
	return ed25519.NewKeyFromSeed(seed[:])
}

func (k *Key) derive(label string) [32]byte {
	seed := k.seed()
	out, err := hkdf.Key(sha256.New, seed[:], nil, "rpcgen v1 "+label, 32)
	if err != nil {
		panic(err) // only for lengths other than these
	}
	return [32]byte(out)
}
