// Package textfile checks that a file which people edit is UTF-8 text.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// Check returns a one-line error that names the file, unless data is UTF-8
// without NUL bytes. UTF-16 without a byte order mark is often valid UTF-8, but full of those.
func Check(name string, data []byte) error {
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			line := 1 + bytes.Count(data[:i], []byte("\n"))
			return fmt.Errorf("%s is not UTF-8 text (byte 0x%02x in line %d): convert it to UTF-8", name, data[i], line)
		}
		i += size
	}
	return nil
}
