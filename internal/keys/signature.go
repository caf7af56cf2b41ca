package keys

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"sync/atomic"
)

// goodSignatures caches digests of the signatures that were verified last. A connection's certificate
// is checked several times, in case it has been revoked, and verifying it is the costly part.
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
