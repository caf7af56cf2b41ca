package rpc

import "github.com/rpcgen/rpcgen/internal/keys"

// ParseKey reads the text of a key file, for a key that comes from a pipe or a
// secret store. Unlike one from [LoadKey], it never changes.
func ParseKey(text []byte) (*Key, error) {
	key, err := keys.Parse(text)
	if err != nil {
		return nil, err
	}
	return &Key{key}, nil
}

// Reveal returns the text that [Key.Save] would write, secret included.
func (k *Key) Reveal() ([]byte, error) { return k.inner().Reveal() }
