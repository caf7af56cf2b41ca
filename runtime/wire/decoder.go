package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/wire/internal/textblock"
)

var (
	errTruncated = errors.New("the message is cut short")
	errVarint    = errors.New("a number has more than 64 bits")
	errTag       = errors.New("malformed field tag")
)

// A Decoder reads one message. The first error sticks and ends every loop over
// [Decoder.Next], so only [Finish] needs checking.
type Decoder struct {
	buf    []byte // the input up to the end of the current message, and as its capacity all of it
	pos    int
	tag    uint32 // of the current field; 0 before the first
	depth  int
	budget int64 // bytes that may still be allocated
	text   textblock.Block
	err    *decodeError

	estimates *estimate // charges that may have been too high
	nesting   *Nesting
}

// NewDecoder starts reading data.
func NewDecoder(data []byte, o Options) *Decoder {
	limit := o.maxSize()
	d := &Decoder{buf: data[:len(data):len(data)], depth: 1, budget: max(memoryFactor*int64(limit), minMemory), nesting: o.nesting}
	if len(data) > limit {
		d.Fail(overLimit(limit))
	}
	return d
}

// Next moves to the next field of the current message, which the caller must
// read or skip. It reports false at the end of the message and after an error.
func (d *Decoder) Next() bool { return d.next((*Decoder).longTag) }

// next takes its slow path as a parameter. Calling a parameter uses less of the
// compiler's inlining budget than calling a function, so the fast path is inlined.
func (d *Decoder) next(longTag func(*Decoder) bool) bool {
	if uint(d.pos) >= uint(len(d.buf)) {
		return false
	}
	d.tag = uint32(d.buf[d.pos])
	d.pos++
	return d.tag < 0x80 || longTag(d)
}

func (d *Decoder) longTag() bool {
	d.pos--
	d.tag = 0
	tag := d.varint()
	if tag>>3 > maxField {
		d.Fail(errTag)
	}
	if d.err != nil {
		return false
	}
	d.tag = uint32(tag)
	return true
}

// Field returns the number of the current field.
func (d *Decoder) Field() uint32 { return d.tag >> 3 }

// A Frame is what [Decoder.Leave] needs to go back to the enclosing message.
type Frame struct {
	end int
	tag uint32
}

// Enter starts reading the current field as a nested message. Before the first
// field it stands for the outermost message.
func (d *Decoder) Enter() Frame {
	outer := Frame{len(d.buf), d.tag}
	if d.tag != 0 {
		d.enter()
	}
	return outer
}

func (d *Decoder) enter() {
	size, ok := d.shortLength()
	if !ok {
		size = d.length()
	}
	d.buf, d.tag = d.buf[:d.pos+size], 0
	if d.depth++; d.depth > maxDepth {
		d.Fail(errTooDeep)
	}
}

// Leave ends the message that [Decoder.Enter] started. Errors take the names of
// its fields from names, which has the form "1:id 2:name".
func (d *Decoder) Leave(outer Frame, names string) { d.leave(outer, names, (*Decoder).blame) }

func (d *Decoder) leave(outer Frame, names string, blame func(*Decoder, string)) {
	if d.err != nil {
		blame(d, names)
	} else {
		d.buf = d.buf[:outer.end]
	}
	d.tag = outer.tag
	d.depth--
}

// Rest returns the unread part of the current message, for a value that decodes
// itself. It lies inside the input, the rest of which is its spare capacity, and
// must not be kept.
func (d *Decoder) Rest() []byte { return d.take(len(d.buf) - d.pos) }

// DepthLeft returns how many levels of messages may still nest in this one.
func (d *Decoder) DepthLeft() int { return maxDepth - d.depth }

// Finish ends the outermost message and returns the first error. If there is
// one it clears *v, the value being decoded. For names, see [Decoder.Leave].
func Finish[T any](d *Decoder, v *T, names string) error {
	return finish(d, v, names, (*Decoder).blame)
}

func finish[T any](d *Decoder, v *T, names string, blame func(*Decoder, string)) error {
	if d.err == nil {
		return nil
	}
	var zero T
	*v = zero
	blame(d, names)
	return d.err
}

// Fail records err, unless there is an error already.
func (d *Decoder) Fail(err error) {
	if d.err == nil {
		d.err = &decodeError{cause: err}
	}
	d.buf, d.pos = nil, 0
}

func (d *Decoder) is(wireType uint32) bool { return d.tag&7 == wireType }

var wireTypeNames = [8]string{"varint", "64-bit", "length-delimited", "group", "end of group", "32-bit", "6", "7"}

func (d *Decoder) failType(want uint32) {
	d.Fail(fmt.Errorf("wire type %s where %s belongs", wireTypeNames[d.tag&7], wireTypeNames[want]))
}

func (d *Decoder) varint() uint64 {
	x, n := binary.Uvarint(d.buf[d.pos:])
	switch {
	case n == 0:
		d.Fail(errTruncated)
	case n < 0:
		d.Fail(errVarint)
	default:
		d.pos += n
	}
	return x
}

// shortLength is the fast path of length.
func (d *Decoder) shortLength() (size int, ok bool) {
	if rest := len(d.buf) - d.pos; rest > 0 && d.is(typeBytes) {
		if size = int(d.buf[d.pos]); size < min(0x80, rest) {
			d.pos++
			return size, true
		}
	}
	return 0, false
}

// length reads the length of the current field and checks that so many bytes
// follow.
func (d *Decoder) length() int {
	if !d.is(typeBytes) {
		d.failType(typeBytes)
		return 0
	}
	size := d.varint()
	if size > uint64(len(d.buf)-d.pos) {
		d.Fail(errTruncated)
		return 0
	}
	return int(size)
}

// take returns the next n bytes of the input, or nil if there are fewer.
func (d *Decoder) take(n int) []byte {
	if n > len(d.buf)-d.pos {
		d.Fail(errTruncated)
		return nil
	}
	d.pos += n
	return d.buf[d.pos-n : d.pos]
}

// payload returns the content of a length-delimited field, inside the input.
func (d *Decoder) payload() []byte { return d.take(d.length()) }
