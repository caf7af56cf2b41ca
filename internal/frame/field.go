package frame

import "encoding/binary"

// Fields use two of protobuf's wire types, so any of them can be skipped.
const (
	typeNumber = 0
	typeBytes  = 2
)

// A Field of a frame, or of a payload that the protocol itself defines, holds
// either a Value or Bytes.
type Field struct {
	Number uint64
	Value  uint64
	Bytes  []byte
}

// AppendNumber appends a numeric field, unless it is zero. Field numbers are below 16.
func AppendNumber(b []byte, number byte, value uint64) []byte {
	if value == 0 {
		return b
	}
	return binary.AppendUvarint(append(b, number<<3|typeNumber), value)
}

// AppendBytes appends a field of bytes.
func AppendBytes[S string | []byte](b []byte, number byte, value S) []byte {
	b = binary.AppendUvarint(append(b, number<<3|typeBytes), uint64(len(value)))
	return append(b, value...)
}

// Fields calls visit for each field of b.
func Fields(b []byte, visit func(Field)) error {
	for len(b) > 0 {
		var f Field
		if b = f.read(b); b == nil {
			return ErrMalformed
		}
		visit(f)
	}
	return nil
}

// read fills f from the start of b. It returns the rest, or nil if b is malformed.
func (f *Field) read(b []byte) []byte {
	tag, n := binary.Uvarint(b)
	if n <= 0 {
		return nil
	}
	value, m := binary.Uvarint(b[n:])
	if m <= 0 {
		return nil
	}
	f.Number, b = tag>>3, b[n+m:]
	switch {
	case tag&7 == typeNumber:
		f.Value = value
		return b
	case tag&7 == typeBytes && value <= uint64(len(b)):
		f.Bytes = b[:value:value]
		return b[value:]
	}
	return nil
}
