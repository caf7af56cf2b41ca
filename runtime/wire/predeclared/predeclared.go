package predeclared

import "reflect"

type (
	// Byte is byte.
	Byte = byte
	// Error is error.
	Error = error
)

// True is true.
const True = true

// IsNil reports whether a pointer or function is nil.
func IsNil(v any) bool { return reflect.ValueOf(v).IsNil() }
