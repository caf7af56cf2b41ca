package wire

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxPath is how many of the innermost field names an error keeps.
const maxPath = 16

// A decodeError is a cause and the field where it arose.
type decodeError struct {
	cause error
	path  []string // innermost first
}

func (e *decodeError) Unwrap() error { return e.cause }

func (e *decodeError) Error() string {
	if len(e.path) == 0 {
		return e.cause.Error()
	}
	path := slices.Clone(e.path)
	slices.Reverse(path)
	return fmt.Sprintf("field %s: %v", strings.Join(path, "."), e.cause)
}

// blame adds the current field to the path of the error.
func (d *Decoder) blame(names string) {
	if d.Field() == 0 || len(d.err.path) > maxPath {
		return
	}
	name := strconv.Itoa(int(d.Field()))
	if known, ok := fieldName(names, name); ok {
		name = known
	}
	if len(d.err.path) == maxPath {
		name = ".."
	}
	d.err.path = append(d.err.path, name)
}

// fieldName looks a field's number up in names; see [Decoder.Leave].
func fieldName(names, number string) (string, bool) {
	for field := range strings.SplitSeq(names, " ") {
		if n, name, ok := strings.Cut(field, ":"); ok && n == number {
			return name, true
		}
	}
	return "", false
}
