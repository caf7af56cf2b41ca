package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"
)

var bigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// memory returns the bytes that hold the elements of s.
func memory[E any](s []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// swapBytes converts numbers of the given size between the machine's byte
// order and the wire's.
func swapBytes(b []byte, size uintptr) {
	for ; bigEndian && len(b) > 0; b = b[size:] {
		slices.Reverse(b[:size])
	}
}

// AppendFloats appends a packed list of floats or doubles.
func AppendFloats[S ~[]E, E float](e *Encoder, b []byte, field Field, s S) []byte {
	data := memory(s)
	b = AppendBytes(e, b, field, data)
	swapBytes(b[len(b)-len(data):], unsafe.Sizeof(s[0]))
	return b
}

// ReadFloats appends the numbers of the current field, packed or not, to *s.
func ReadFloats[S ~[]E, E float](d *Decoder, s *S) {
	if !d.is(typeBytes) {
		ReadFloat(d, Add(d, s))
		return
	}
	data, size := packed(d, s), unsafe.Sizeof((*s)[0])
	if len(data)%int(size) != 0 {
		d.Fail(errTruncated)
		return
	}
	list := memory(extend(d, s, len(data)/int(size)))
	copy(list, data)
	swapBytes(list, size)
}

// AppendBools appends a packed list of bools.
func AppendBools[S ~[]E, E ~bool](e *Encoder, b []byte, field Field, s S) []byte {
	return AppendBytes(e, b, field, memory(s))
}

// ReadBools appends the bools of the current field, packed or not, to *s.
func ReadBools[S ~[]E, E ~bool](d *Decoder, s *S) {
	if !d.is(typeBytes) {
		ReadBool(d, Add(d, s))
		return
	}
	data := packed(d, s)
	list := extend(d, s, countVarints(data))
	for i := range list {
		x, n := binary.Uvarint(data)
		if n <= 0 || x > 1 {
			break
		}
		list[i], data = x == 1, data[n:]
	}
	if len(data) > 0 {
		d.Fail(fmt.Errorf("byte %#x does not start a bool", data[0]))
	}
}

// CheckArray fails unless got, which was read from the given field into
// array[:0], is the whole array or empty.
func CheckArray[E any](d *Decoder, field uint32, got, array []E) {
	if len(got) != 0 && len(got) != len(array) && d.err == nil {
		d.tag = field << 3
		d.Fail(fmt.Errorf("%d elements for an array of %d", len(got), len(array)))
	}
}
