// Package keys holds the credentials of a cluster, their file format, and the
// TLS configurations that prove possession of them.
//
// A cluster key is a 32-byte seed, which yields an Ed25519 authority. Its holder
// signs a nameless certificate for itself. A named key is a private key with a
// certificate that such an authority has signed, so it can issue nothing. A peer
// is accepted when one of this side's authorities signed its certificate.
//
// A [Certificate] is the other kind of credentials: files from the user's own authority.
//
// Peers of different releases must derive the same values, so the labels in this
// package never change.
package keys

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const seedSize = 32

// A Key is what a key file holds. It never changes. Printing, logging or
// marshalling one shows its name and fingerprints at most.
type Key struct {
	name    string // empty for a cluster key
	parts   []part // several while keys rotate
	revoked map[string]bool
	path    string // absolute; empty if there is no file to read again
}

// A part is what a Key holds for one authority.
type part struct {
	// A closure hides the secret from fmt, which prints unexported fields and follows pointers.
	seed      func() [seedSize]byte
	authority ed25519.PublicKey
	// certificate is nil in a cluster key.
	certificate *x509.Certificate
}

var errEmpty = errors.New("the key is empty: get one from rpc.LoadKey or rpc.NewKey")

// New returns a random cluster key.
func New() *Key { return &Key{parts: []part{clusterPart(randomSeed())}} }

func randomSeed() (seed [seedSize]byte) {
	rand.Read(seed[:])
	return seed
}

func clusterPart(seed [seedSize]byte) part {
	p := part{seed: func() [seedSize]byte { return seed }}
	p.authority = publicKey(p.signer())
	return p
}

func (k *Key) isEmpty() bool { return k == nil || len(k.parts) == 0 }

// String names the key by its authorities' fingerprints, which are safe to show.
func (k Key) String() string {
	if k.isEmpty() {
		return "empty key"
	}
	names := make([]string, len(k.parts))
	for i, p := range k.parts {
		names[i] = p.authorityName()
	}
	if k.name == "" {
		return strings.Join(names, " and ")
	}
	return fmt.Sprintf("key for %q under %s", k.name, strings.Join(names, " and "))
}

// One spelling for each name: a revocation cannot miss because of letter case.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._@/:-]{0,63}$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a valid name: use up to 64 lower-case letters, digits and . _ - @ / :, starting with a letter or digit", name)
	}
	return nil
}

// Issue returns a new key that proves name and nothing else. It starts out with
// k's revocations.
func (k *Key) Issue(name string) (*Key, error) {
	if k = k.latest(); k.isEmpty() {
		return nil, errEmpty
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if k.name != "" {
		return nil, fmt.Errorf("the key for %q cannot issue others: only the cluster key can", k.name)
	}
	if k.revoked[name] {
		return nil, fmt.Errorf("%q is revoked, and a new key for it would be too: choose another name", name)
	}
	issued := &Key{name: name, revoked: k.revoked}
	for _, p := range k.parts {
		named, err := p.issue(name)
		if err != nil {
			return nil, err
		}
		issued.parts = append(issued.parts, named)
	}
	return issued, nil
}

// The dates that a certificate can hold.
var (
	earliest = time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// issue makes a certificate that is valid on any clock.
func (p part) issue(name string) (part, error) {
	seed := randomSeed()
	issued := part{seed: func() [seedSize]byte { return seed }, authority: p.authority}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"rpcgen"}, CommonName: name},
		NotBefore:             earliest,
		NotAfter:              latest,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
	}, &x509.Certificate{Subject: pkix.Name{CommonName: p.authorityName()}}, publicKey(issued.privateKey()), p.signer())
	if err == nil {
		issued.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return part{}, fmt.Errorf("issue a certificate from the cluster key: %w", err)
	}
	return issued, nil
}

// signed looks at the leaf alone, so no certificate can vouch for another.
func (p part) signed(leaf *x509.Certificate) bool {
	return leaf.Issuer.CommonName == p.authorityName() && verifySignature(p.authority, leaf.RawTBSCertificate, leaf.Signature)
}

func (k *Key) trusts(authority ed25519.PublicKey) bool {
	return slices.ContainsFunc(k.parts, func(p part) bool { return p.authority.Equal(authority) })
}

func (p part) fingerprint() string {
	sum := sha256.Sum256(p.authority)
	return hex.EncodeToString(sum[:8])
}

func (p part) authorityName() string { return "cluster key " + p.fingerprint() }

// signer is the authority of a cluster key, and privateKey what a named key proves itself with.
func (p part) signer() ed25519.PrivateKey     { return ed25519.NewKeyFromSeed(p.derive("authority")) }
func (p part) privateKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(p.derive("holder")) }

func publicKey(k ed25519.PrivateKey) ed25519.PublicKey { return k.Public().(ed25519.PublicKey) }

func (p part) derive(label string) []byte {
	seed := p.seed()
	out, err := hkdf.Key(sha256.New, seed[:], nil, "rpcgen v1 "+label, 32)
	if err != nil {
		panic(err) // only for lengths other than these
	}
	return out
}
