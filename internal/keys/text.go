package keys

import "fmt"

// Parse reads the text of a key file. No error quotes a secret.
func Parse(text []byte) (*Key, error) {
	key, err := decode(string(text))
	if err != nil {
		return nil, fmt.Errorf("parse key: %w", err)
	}
	return key, nil
}

// Reveal returns what [Key.Create] would write.
func (k *Key) Reveal() ([]byte, error) {
	if k.isEmpty() {
		return nil, errEmpty
	}
	return k.latest().encode(), nil
}
