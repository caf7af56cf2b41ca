package keys

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"sync/atomic"
)

// goodSignatures has digests of the latest. A connection's certificate is judged several
// times, in case of a revocation, and its signature is the costly part that cannot change.
var goodSignatures [256]atomic.Pointer[[sha256.Size]byte]

func verifySignature(key ed25519.PublicKey, message, signature []byte) bool {
	// With the sizes fixed, different inputs cannot join into the same bytes.
	if len(key) != ed25519.PublicKeySize || len(signature) != ed25519.SignatureSize {
		return false
	}
	digest := sha256.Sum256(slices.Concat(key, signature, message))
	slot := &goodSignatures[digest[0]]
	if known := slot.Load(); known != nil && *known == digest {
		return true
	}
	good := ed25519.Verify(key, message, signature)
	if good {
		slot.Store(&digest)
	}
	return good
}
