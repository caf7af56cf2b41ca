// Package filename holds the rule for names that the real and the simulated disk share.
package filename

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// Check refuses a name that is not that of a file directly inside a directory.
func Check(op string, names ...string) error {
	for _, name := range names {
		if name == "." || strings.ContainsAny(name, "/\\\x00") || !filepath.IsLocal(name) {
			return &fs.PathError{Op: op, Path: name, Err: fmt.Errorf("%w: not a plain file name", fs.ErrInvalid)}
		}
	}
	return nil
}
