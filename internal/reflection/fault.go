package reflection

import (
	"fmt"
	"slices"
	"strings"
)

// An InputError is a fault in JSON, at Offset bytes from its start.
type InputError struct {
	Offset int
	Err    error
}

func (e *InputError) Error() string { return e.Err.Error() }

// A fault is an error about one JSON value. Each enclosing value adds its step to the path.
type fault struct {
	error
	value value
	path  []string // innermost first
}

// faultAt blames v for err, unless that blames a value already.
func faultAt(v value, err error) *fault {
	if f, ok := err.(*fault); ok { //nolint:errorlint // wrapping adds text, which must be kept
		return f
	}
	return &fault{error: err, value: v}
}

// at is faultAt for an error that may be nil.
func at(v value, err error) error {
	if err == nil {
		return nil
	}
	return faultAt(v, err)
}

// within adds to err the step that leads to v.
func within(step string, v value, err error) error {
	f := faultAt(v, err)
	f.path = append(f.path, step)
	return f
}

func want(what string, v value) error { return at(v, fmt.Errorf("want %s, got %v", what, v)) }

// inputError finishes an error about root, which was parsed from text.
func inputError(text []byte, root value, err error) *InputError {
	f := faultAt(root, err)
	if err = f.error; len(f.path) > 0 {
		slices.Reverse(f.path)
		if len(f.path) > 16 {
			f.path = slices.Replace(f.path, 8, len(f.path)-8, ".(...)")
		}
		err = fmt.Errorf("%s: %w", strings.TrimPrefix(strings.Join(f.path, ""), "."), err)
	}
	return &InputError{f.value.offset(text), err}
}
