package actor

import (
	"encoding"
	"reflect"
	"unsafe"
)

// A plain value that is larger than these goes through the codec, which enforces
// the size limit of a message.
const (
	maxPlainSize = 1 << 20
	maxPlainText = 16 << 20
)

// A plainType holds only numbers and strings, in structs and arrays. Assigning a
// value of it gives what the codec would, and shares nothing that can change.
type plainType struct{ strings []stringField }

// A stringField says where in a plain value one of its strings is.
type stringField struct {
	path   []int // indexes of fields and elements
	offset uintptr
}

// asPlain returns nil unless t is plain.
func asPlain(t reflect.Type) *plainType {
	self := reflect.PointerTo(t)
	if t.Size() > maxPlainSize || self.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || self.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	p := new(plainType)
	switch kind := t.Kind(); {
	case kind == reflect.String:
		p.strings = []stringField{{}}
	case kind == reflect.Array:
		element := asPlain(t.Elem())
		if element == nil {
			return nil
		}
		for i := 0; element.strings != nil && i < t.Len(); i++ {
			p.add(i, uintptr(i)*t.Elem().Size(), element)
		}
	case kind == reflect.Struct:
		for f := range t.Fields() {
			field := asPlain(f.Type)
			if field == nil || f.Tag.Get("rpc") == "-" {
				return nil
			}
			p.add(f.Index[0], f.Offset, field)
		}
	case kind > reflect.Complex128: // neither a bool nor a number
		return nil
	}
	return p
}

// add records the strings of the field or element at index.
func (p *plainType) add(index int, offset uintptr, part *plainType) {
	for _, s := range part.strings {
		p.strings = append(p.strings, stringField{append([]int{index}, s.path...), offset + s.offset})
	}
}

// isShort reports whether the strings of *v, whose type p describes, are within maxPlainText.
// It reads them by offset, because reflection makes a local send a quarter slower.
func isShort[T any](p *plainType, v *T) bool {
	left := maxPlainText
	for _, s := range p.strings {
		if left -= len(*(*string)(unsafe.Add(unsafe.Pointer(v), s.offset))); left < 0 {
			return false
		}
	}
	return true
}

// isShortMember is isShort for the value in a union, which has no address.
func isShortMember(p *plainType, v reflect.Value) bool {
	left := maxPlainText
	for _, s := range p.strings {
		part := v
		for _, i := range s.path {
			if part.Kind() == reflect.Struct {
				part = part.Field(i)
			} else {
				part = part.Index(i)
			}
		}
		if left -= len(part.String()); left < 0 {
			return false
		}
	}
	return true
}
