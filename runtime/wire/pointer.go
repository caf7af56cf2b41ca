package wire

import (
	"bytes"
	"fmt"
	"unsafe"
)

// nilMessage stands for a nil pointer where leaving a field out cannot.
var nilMessage = AppendBool(nil, nilField, true)

// AppendNil appends the message that stands for a nil pointer.
func AppendNil(e *Encoder, b []byte, field Field) []byte {
	b, mark := e.Open(b, field)
	return e.Close(append(b, nilMessage...), mark)
}

// Nil reports whether the current field, or the outermost message before its
// first field, is what [AppendNil] writes. If so it passes over it.
func (d *Decoder) Nil() bool {
	rest, size := d.buf[d.pos:], len(nilMessage)
	if d.tag == 0 {
		if !bytes.Equal(rest, nilMessage) {
			return false
		}
		d.pos += size
		return true
	}
	if len(rest) <= size || int(rest[0]) != size || !d.is(typeBytes) || !bytes.HasPrefix(rest[1:], nilMessage) {
		return false
	}
	d.pos += 1 + size
	return true
}

// NoMember fails unless v, which matched no member of the named union, is nil.
func (e *Encoder) NoMember(union string, v any) {
	if v != nil {
		e.Fail(fmt.Errorf("%T is not a member of the union %s; if it has become one, these stubs are stale: run go generate", v, union))
	}
}

// NoMember records that the current field is no known member of the named
// union. Skipping it would turn a value into nil.
func (d *Decoder) NoMember(union string) {
	d.Fail(fmt.Errorf("a member of the union %s that this program does not know", union))
}

// Member returns a copy of the T that a union holds, or else a zero T. Decoding
// starts from it too, since a repeated message merges.
func Member[T any](union any) *T { return member(union, onHeap[T]) }

// member takes large as a parameter so as to be inlined; see [Decoder.next].
func member[T any](union any, large func(any) *T) (p *T) {
	if unsafe.Sizeof(*p) > maxOnStack {
		return large(union)
	}
	small, _ := union.(T)
	return &small
}

//go:noinline
func onHeap[T any](union any) *T {
	large, _ := union.(T)
	return &large
}

// ChargeMember accounts for a result of [Member], and for storing it in a union.
func ChargeMember[T any](d *Decoder, p *T) { d.charge(2, unsafe.Sizeof(*p)) }
