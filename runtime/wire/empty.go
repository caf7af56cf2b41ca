package wire

import "fmt"

// Go tells an empty slice or map from a nil one, and protobuf does not. So an empty one
// is marked in one of two ways, both of which other protobuf readers ignore:
//
//   - Bytes or packed numbers that are empty and not nil have the length 0 in two bytes, 80 00.
//   - Any other such slice or map has its number in an occurrence of EmptyField.
//
// A length in two bytes where one would do also marks a net.IP of four bytes.

// EmptyField holds the number of a slice or map field that is empty and not nil.
const EmptyField = nilField - 1

const paddedZero = "\x80\x00"

// appendPadded appends a field of under 128 bytes with its length in two.
func appendPadded(b []byte, field Field, data []byte) []byte {
	return append(append(appendVarint(b, field.tag(typeBytes)), byte(len(data))|0x80, 0), data...)
}

// isPadded reports whether appendPadded wrote the current field, which is yet to be read.
func (d *Decoder) isPadded() bool {
	rest := d.buf[d.pos:]
	return len(rest) >= 2 && rest[0] >= 0x80 && rest[1] == 0
}

// packed returns the content of a packed field. If that is marked as empty, it makes *s non-nil.
func packed[S ~[]E, E any](d *Decoder, s *S) []byte {
	if d.isPadded() {
		EmptySlice(s)
	}
	return d.payload()
}

// MarkEmptySlice announces s, the given field, if it is empty and not nil.
func MarkEmptySlice[S ~[]E, E any](b []byte, field Field, s S) []byte {
	if len(s) == 0 && s != nil {
		return markEmpty(b, uint32(field))
	}
	return b
}

// MarkEmptyMap is [MarkEmptySlice] for a map.
func MarkEmptyMap[M ~map[K]V, K comparable, V any](b []byte, field Field, m M) []byte {
	if m != nil && len(m) == 0 {
		return markEmpty(b, uint32(field))
	}
	return b
}

//go:noinline
func markEmpty(b []byte, field uint32) []byte { return AppendInt(b, EmptyField, field) }

// Emptied reads an occurrence of [EmptyField]. Inlined, it would move d to the heap.
//
//go:noinline
func (d *Decoder) Emptied() (field uint32) {
	ReadInt(d, &field)
	return field
}

// EmptySlice makes *s empty if it is nil. A program that does not know of
// [EmptyField] may have passed it on beside elements of its own.
func EmptySlice[S ~[]E, E any](s *S) {
	if *s == nil {
		*s = S{}
	}
}

// EmptyMap is [EmptySlice] for a map.
func EmptyMap[M ~map[K]V, K comparable, V any](d *Decoder, m *M) {
	if *m == nil && d.Charge(mapHeader) {
		*m = M{}
	}
}

// KeepEmptied stores in u the mark that says that an unknown field of the named message is empty.
func KeepEmptied(d *Decoder, u *Unknown, field uint32, message string) {
	if mark := markEmpty(nil, field); d.err == nil && reserve(d, &u.fields, len(mark)) {
		u.fields, u.message = append(u.fields, mark...), message
	}
}

const ipv4Length = 4

// AppendIP appends a net.IP as its text, which alone would not keep its length.
func AppendIP[T interface {
	~[]byte
	MarshalText() ([]byte, error)
}](e *Encoder, b []byte, field Field, ip T) []byte {
	text, err := ip.MarshalText()
	switch {
	case err != nil:
		e.Fail(fmt.Errorf("net.IP.MarshalText: %w", err))
	case ip != nil && len(ip) <= ipv4Length:
		return appendPadded(b, field, text)
	}
	return e.appendBytes(b, field, text)
}

// ReadIP reads the current field into a net.IP.
func ReadIP[T ~[]byte, P interface {
	*T
	UnmarshalText([]byte) error
}](d *Decoder, ip P) {
	short := d.isPadded()
	if ReadMarshaled(d, ip.UnmarshalText); !short {
		return
	}
	if EmptySlice((*T)(ip)); len(*ip) > ipv4Length && string((*ip)[:len(*ip)-ipv4Length]) == ipv4Prefix {
		*ip = (*ip)[len(*ip)-ipv4Length:]
	}
}

// ipv4Prefix is what an IPv4 address of 16 bytes starts with.
const ipv4Prefix = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff"
