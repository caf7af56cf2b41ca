package keys

import (
	"crypto/ed25519"
	"slices"
	"testing"
)

func TestARememberedSignatureVouchesForNothingElse(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	other, _, _ := ed25519.GenerateKey(nil)
	message := []byte("certificate")
	signature := ed25519.Sign(private, message)
	for range 2 {
		if !verifySignature(public, message, signature) {
			t.Error("a good signature is refused")
		}
		if verifySignature(other, message, signature) || verifySignature(public, []byte("another"), signature) ||
			verifySignature(public, message, make([]byte, len(signature))) ||
			verifySignature(public, message[1:], slices.Concat(signature, message[:1])) {
			t.Error("a bad signature is accepted")
		}
	}
}
