package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
)

// A key file is a series of PEM blocks, in any order; text between them is
// ignored. A block's bytes are a version, that version's content, and the first
// bytes of the SHA-256 of both. In version 1 the content is:
const (
	clusterBlock    = "RPCGEN CLUSTER KEY" // the seed
	namedBlock      = "RPCGEN NAMED KEY"   // the seed, the authority's public key, the certificate
	revocationBlock = "RPCGEN REVOCATION"  // the name

	blockVersion = 1
	checksumSize = 6
	maxFileSize  = 1 << 20
)

func (k *Key) encode() (text []byte) {
	for _, p := range k.parts {
		seed := p.seed()
		if k.name == "" {
			text = appendBlock(text, p.authorityName(), clusterBlock, seed[:])
		} else {
			text = appendBlock(text, k.name+" under "+p.authorityName(), namedBlock, slices.Concat(seed[:], p.authority, p.certificate.Raw))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.revoked)) {
		text = appendRevocation(text, name)
	}
	return text
}

func appendRevocation(text []byte, name string) []byte {
	return appendBlock(text, name+" is revoked", revocationBlock, []byte(name))
}

func appendBlock(text []byte, comment, kind string, content []byte) []byte {
	content = append([]byte{blockVersion}, content...)
	block := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: append(content, checksum(content)...)})
	return fmt.Appendf(text, "# %s\n%s", comment, block)
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:checksumSize]
}

func decode(text string) (*Key, error) {
	blocks, err := splitPEM(text)
	if err != nil {
		return nil, err
	}
	k := &Key{revoked: map[string]bool{}}
	for _, b := range blocks {
		if b.kind != clusterBlock && b.kind != namedBlock && b.kind != revocationBlock {
			return nil, fmt.Errorf("the file holds a block of type %s, not %s or %s", b.kind, clusterBlock, namedBlock)
		}
		content, err := unwrap(b)
		if err == nil {
			err = k.add(b.kind, content)
		}
		if err != nil {
			return nil, err
		}
	}
	if k.isEmpty() {
		return nil, fmt.Errorf("the file holds no key, which is text with the line -----BEGIN %s----- or -----BEGIN %s-----", clusterBlock, namedBlock)
	}
	return k, nil
}

func unwrap(b block) ([]byte, error) {
	data, err := b.bytes()
	if err != nil || len(data) <= checksumSize {
		return nil, errDamaged
	}
	content, sum := data[:len(data)-checksumSize], data[len(data)-checksumSize:]
	if !bytes.Equal(sum, checksum(content)) {
		return nil, errDamaged
	}
	if content[0] != blockVersion {
		return nil, fmt.Errorf("the file has format version %d, which needs a newer release of rpcgen", content[0])
	}
	return content[1:], nil
}

func (k *Key) add(kind string, content []byte) error {
	switch {
	case kind == revocationBlock:
		k.revoked[string(content)] = true
		return nil
	case kind == clusterBlock && len(content) == seedSize:
		return k.addPart("", clusterPart([seedSize]byte(content)))
	case kind == namedBlock && len(content) > seedSize+ed25519.PublicKeySize:
		seed, authority := [seedSize]byte(content), slices.Clone(content[seedSize:][:ed25519.PublicKeySize])
		certificate, err := x509.ParseCertificate(slices.Clone(content[seedSize+ed25519.PublicKeySize:]))
		p := part{func() [seedSize]byte { return seed }, authority, certificate}
		if err == nil && certificate.Subject.CommonName != "" && p.signed(certificate) && publicKey(p.privateKey()).Equal(certificate.PublicKey) {
			return k.addPart(certificate.Subject.CommonName, p)
		}
	}
	return errDamaged
}

// maxParts keeps the fingerprints that a dialer offers within its first packets.
const maxParts = 16

func (k *Key) addPart(name string, p part) error {
	switch {
	case !k.isEmpty() && name != k.name:
		return fmt.Errorf("the file holds both the %v and the %v, and a node can be only one of them", k, Key{name: name, parts: []part{p}})
	case k.trusts(p.authority):
	case len(k.parts) == maxParts:
		return fmt.Errorf("the file holds more than %d keys: remove those that no node uses", maxParts)
	default:
		k.name, k.parts = name, append(k.parts, p)
	}
	return nil
}
