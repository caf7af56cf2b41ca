// Package filename holds the rule for names that the real and the simulated disk share.
package filename

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// Top names the directory that all other names are inside.
const Top = "."

var errInvalid = fmt.Errorf(`%w: not a name such as "log" or "wal/0001"`, fs.ErrInvalid)

// Check refuses a name that is not a plain path, with slashes, to something inside a directory.
func Check(op string, names ...string) error {
	for _, name := range names {
		for part := range strings.SplitSeq(name, "/") {
			if part == "." || strings.ContainsAny(part, "\\\x00") || !filepath.IsLocal(part) {
				return &fs.PathError{Op: op, Path: name, Err: errInvalid}
			}
		}
	}
	return nil
}

// CheckOrTop is Check, and allows Top too.
func CheckOrTop(op, name string) error {
	if name == Top {
		return nil
	}
	return Check(op, name)
}
