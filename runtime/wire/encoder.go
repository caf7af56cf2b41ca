package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A message is written in one pass, before its length is known. Close makes
// room for a long length by moving the body, which would cost depth times size
// if every level did it. So levels deeper than shallowDepth reserve
// paddedLength bytes at once, and a long body there keeps a padded varint,
// which every protobuf decoder reads.
const (
	shallowDepth = 8
	paddedLength = 5
	// overshoot covers the bytes of open messages that Close may yet take back.
	overshoot = 2 * paddedLength * maxDepth
)

var (
	errTooDeep = fmt.Errorf("messages nest more than %d deep", maxDepth)
	errCycle   = fmt.Errorf("%w: the value may have a pointer cycle", errTooDeep)
)

// An Encoder holds the state of encoding one message. The bytes pass through
// arguments and results, as with append.
//
// An error abandons the encoding at once, by a panic. So the function that
// makes an Encoder must defer [Encoder.Recover].
type Encoder struct {
	err     error
	depth   int
	start   int // of the message in the buffer
	roomy   int // up to this length, Open need not grow the buffer
	maxSize int
	stable  bool
	path    []step
	nesting *Nesting
}

// NewEncoder starts a message that will be appended to dst.
func NewEncoder(dst []byte, o Options) *Encoder {
	return &Encoder{depth: 1, start: len(dst), roomy: cap(dst), maxSize: o.maxSize(), stable: o.Stable, nesting: o.nesting}
}

// Recover, when deferred, stops the panic of [Encoder.Fail] and sets *err to
// its error. Any other panic goes on.
func (e *Encoder) Recover(err *error) {
	if e.err != nil {
		_ = recover()
		*err = e.err
	}
}

// Finish ends the outermost message.
func (e *Encoder) Finish(b []byte) ([]byte, error) {
	if len(b)-e.start > e.maxSize {
		return nil, overLimit(e.maxSize)
	}
	return b, nil
}

// Stable returns [Options.Stable].
func (e *Encoder) Stable() bool { return e.stable }

// DepthLeft returns how many levels of messages may still nest in this one.
func (e *Encoder) DepthLeft() int { return maxDepth - e.depth }

// Fail abandons the encoding with err, which is not nil.
func (e *Encoder) Fail(err error) {
	e.err = err
	panic(err)
}

// Need fails if n more bytes would take b well past the size limit. A small value
// that refers to the same memory many times can encode to a huge message, so the
// exact check in [Encoder.Finish] would come too late.
func (e *Encoder) Need(b []byte, n int) {
	if len(b)-e.start-overshoot > e.maxSize-n {
		e.Fail(overLimit(e.maxSize))
	}
}

// A Mark is what [Encoder.Close] needs to end a message.
type Mark struct {
	tag  int // where the tag starts, or -1 if an empty message is to stay
	body int // where the body starts, or 0 for the outermost message
}

// Open starts a nested message.
func (e *Encoder) Open(b []byte, field Field) (_ []byte, m Mark) {
	if field != 0 {
		b, m = e.open(b, field)
	}
	return b, m
}

func (e *Encoder) open(b []byte, field Field) ([]byte, Mark) {
	tag := len(b)
	if field >= Always {
		tag = -1
	}
	b = append(appendVarint(b, field.tag(typeBytes)), 0)
	if e.depth++; e.depth > shallowDepth {
		if e.depth > maxDepth {
			e.Fail(errCycle)
		}
		b = append(b, 0, 0, 0, 0)
	}
	if len(b) > e.roomy {
		b = e.grow(b)
	}
	return b, Mark{tag, len(b)}
}

// grow doubles a buffer that append has had to replace. Left to append, a long
// one would grow by a quarter at a time, and be copied five times over.
func (e *Encoder) grow(b []byte) []byte {
	e.Need(b, 0)
	b = slices.Grow(b, max(0, min(len(b), e.maxSize-(len(b)-e.start))))
	e.roomy = cap(b) - cap(b)/16
	return b
}

// Close ends the message that [Encoder.Open] started.
func (e *Encoder) Close(b []byte, m Mark) []byte {
	if m.body == 0 {
		return b
	}
	return e.close(b, m)
}

func (e *Encoder) close(b []byte, m Mark) []byte {
	e.depth--
	switch size := len(b) - m.body; {
	case size == 0 && m.tag >= 0:
		return b[:m.tag]
	case e.depth >= shallowDepth:
		return closePadded(b, m.body)
	case size >= 0x80:
		return closeLength(b, m.body)
	default:
		b[m.body-1] = byte(size)
		return b
	}
}

// closeLength writes the length of b[body:] where one byte was left for it.
func closeLength(b []byte, body int) []byte {
	size := len(b) - body
	if extra := varintSize(uint64(size)) - 1; extra > 0 {
		b = append(b, make([]byte, extra)...)
		copy(b[body+extra:], b[body:])
	}
	binary.PutUvarint(b[body-1:], uint64(size))
	return b
}

func closePadded(b []byte, body int) []byte {
	size, at := len(b)-body, body-paddedLength
	if size < 0x80 {
		return append(append(b[:at], byte(size)), b[body:]...)
	}
	for ; at < body-1; at++ {
		b[at] = byte(size) | 0x80
		size >>= 7
	}
	b[at] = byte(size)
	return b
}
