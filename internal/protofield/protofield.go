// Package protofield cuts an encoded protobuf message into its fields, without a
// schema. It serves packages that must not link the protobuf library.
package protofield

import "encoding/binary"

// A Type is one of protobuf's wire types.
type Type int8

// The wire types, with the numbers that they have in a tag.
const (
	Varint Type = iota
	Fixed64
	Bytes
	Group
	groupEnd
	Fixed32
)

const maxNumber = 1<<29 - 1

// A Field is one occurrence of a field in a message.
type Field struct {
	Number int32
	Type   Type
	Bits   uint64 // the value of a number
	Data   []byte // the content of bytes or of a group
}

// Cut returns the first field of a message, and what follows it. The field's
// Number is zero if the message is empty or does not start with a whole field.
func Cut(message []byte) (f Field, rest []byte) {
	if rest = f.cutTagged(message); f.Type == groupEnd {
		return Field{}, nil
	}
	if f.Type != Group {
		return f, rest
	}
	// A count, where recursion would let the message choose the stack's depth.
	for content, depth := rest, 1; depth > 0; {
		f.Data = content[:len(content)-len(rest)]
		var inner Field
		switch rest = inner.cutTagged(rest); {
		case inner.Number == 0:
			return Field{}, nil
		case inner.Type == Group:
			depth++
		case inner.Type == groupEnd:
			depth--
		}
	}
	return f, rest
}

// cutTagged reads a tag and its value into f, and leaves f zero if it cannot.
func (f *Field) cutTagged(b []byte) (rest []byte) {
	tag, n := binary.Uvarint(b)
	if n <= 0 || tag>>3 == 0 || tag>>3 > maxNumber {
		return nil
	}
	f.Number, f.Type = int32(tag>>3), Type(tag&7)
	if f.Type == Group || f.Type == groupEnd {
		return b[n:]
	}
	rest, ok := f.CutValue(b[n:])
	if !ok {
		*f = Field{}
	}
	return rest
}

// CutValue reads a value of f's Type that has no tag, as in a packed list, and returns what follows it.
func (f *Field) CutValue(b []byte) (rest []byte, ok bool) {
	switch {
	case f.Type == Varint || f.Type == Bytes:
		value, n := binary.Uvarint(b)
		if n > 0 && f.Type == Varint {
			f.Bits = value
			return b[n:], true
		}
		if n > 0 && value <= uint64(len(b)-n) {
			f.Data = b[n:][:value]
			return b[n:][value:], true
		}
	case f.Type == Fixed32 && len(b) >= 4:
		f.Bits = uint64(binary.LittleEndian.Uint32(b))
		return b[4:], true
	case f.Type == Fixed64 && len(b) >= 8:
		f.Bits = binary.LittleEndian.Uint64(b)
		return b[8:], true
	}
	return nil, false
}

// Last returns the occurrence of a field that a decoder would keep, or the zero Field. The
// path holds the numbers of the messages around it, and then its own. It stops at a malformed field.
func Last(message []byte, path ...uint32) (last Field) {
	for f, rest := Cut(message); f.Number != 0; f, rest = Cut(rest) {
		if uint32(f.Number) != path[0] {
			continue
		}
		if len(path) > 1 {
			f = Last(f.Data, path[1:]...)
		}
		if f.Number != 0 {
			last = f
		}
	}
	return last
}

// Signed undoes the zigzag encoding of f's number.
func (f Field) Signed() int64 { return int64(f.Bits>>1) ^ -int64(f.Bits&1) }
