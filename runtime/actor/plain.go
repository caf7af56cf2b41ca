package actor

import (
	"encoding"
	"reflect"
)

// A plain value that is larger than these goes through the codec, which enforces
// the size limit of a message.
const (
	maxPlainSize = 1 << 20
	maxPlainText = 16 << 20
)

// A plainType holds only numbers and strings, in structs and arrays. Assigning a
// value of it gives what the codec would, and shares nothing that can change.
type plainType struct {
	// strings has the path to each string, as indexes of fields and elements.
	strings [][]int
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
		p.strings = [][]int{nil}
	case kind == reflect.Array:
		element := asPlain(t.Elem())
		if element == nil {
			return nil
		}
		for i := 0; element.strings != nil && i < t.Len(); i++ {
			p.add(i, element)
		}
	case kind == reflect.Struct:
		for f := range t.Fields() {
			field := asPlain(f.Type)
			if field == nil || f.Tag.Get("rpc") == "-" {
				return nil
			}
			p.add(f.Index[0], field)
		}
	case kind > reflect.Complex128: // neither a bool nor a number
		return nil
	}
	return p
}

// add records the strings of the field or element at index.
func (p *plainType) add(index int, part *plainType) {
	for _, path := range part.strings {
		p.strings = append(p.strings, append([]int{index}, path...))
	}
}

// isShort reports whether the strings of v, a value of the type, are within maxPlainText.
func (p *plainType) isShort(v reflect.Value) bool {
	left := maxPlainText
	for _, path := range p.strings {
		part := v
		for _, i := range path {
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
