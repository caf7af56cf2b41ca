package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"unsafe"
)

// IsZero reports whether *p, an array or a value that marshals itself, is the
// zero value and can be left out. Negative zero is not zero.
func IsZero[T any](p *T) bool {
	return isBlank(memory(unsafe.Slice(p, 1))) || isZero(reflect.ValueOf(p).Elem())
}

// isBlank reports whether all bytes are zero: the first is, and each equals the next.
func isBlank(b []byte) bool {
	return len(b) == 0 || b[0] == 0 && bytes.Equal(b[1:], b[:len(b)-1])
}

// isZero looks past what memory may hold in a zero value: padding, and the
// pointer of an empty string. Unlike == it works for any type.
func isZero(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(v.Float()) == 0
	case reflect.Complex64, reflect.Complex128:
		return math.Float64bits(real(v.Complex()))|math.Float64bits(imag(v.Complex())) == 0
	case reflect.Array:
		for i := range v.Len() {
			if !isZero(v.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Struct:
		for i := range v.NumField() {
			if !isZero(v.Field(i)) {
				return false
			}
		}
		return true
	}
	return v.IsZero()
}

// OmitEmpty takes back the length-delimited fields that b has gained since it
// was before, if all of them are empty.
func OmitEmpty(b, before []byte) []byte {
	for rest := b[len(before):]; len(rest) > 0; {
		_, n := binary.Uvarint(rest)
		if rest[n] != 0 {
			return b
		}
		rest = rest[n+1:]
	}
	return b[:len(before)]
}
