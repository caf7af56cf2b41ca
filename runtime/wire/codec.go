package wire

import (
	"errors"
	"fmt"
	"math"
	"sync"
)

// Generated code names one of these, so that a runtime too old for that code fails to compile.
const (
	SupportsGeneratedCodeVersion1 = true
	SupportsGeneratedCodeVersion2 = true
)

const (
	defaultMaxSize = 64 << 20
	// formatMaxSize is the largest message that the protobuf format allows.
	formatMaxSize = math.MaxInt32
	// maxDepth counts messages inside one another, the outermost included.
	maxDepth = 10_000
	// A decoder allocates at most memoryFactor times the size limit, or
	// minMemory under a limit so small that ordinary structs would not fit.
	memoryFactor = 8
	minMemory    = 1 << 20
	// maxScratch is the largest buffer that Marshal keeps for its next call.
	maxScratch = 4 << 20
)

// ErrTooLarge is matched, with [errors.Is], by the error for a message that is
// over the size limit or would take too much memory to decode.
var ErrTooLarge = errors.New("message too large")

// Options adjusts encoding and decoding. The zero value is ready to use.
type Options struct {
	// MaxSize is the size limit of an encoded message in bytes; 0 means 64 MiB.
	// Decoding allocates at most 8 times MaxSize, or 1 MiB if that is more.
	MaxSize int
	// Stable sorts map entries, so that equal values give equal bytes.
	Stable bool

	nesting *Nesting
}

func (o Options) maxSize() int {
	if o.MaxSize <= 0 {
		return defaultMaxSize
	}
	return min(o.MaxSize, formatMaxSize)
}

// overLimit is the error for a message of more than so many bytes.
type overLimit int

func (limit overLimit) Error() string {
	return fmt.Sprintf("%v: the limit is %d bytes", ErrTooLarge, int(limit))
}

func (overLimit) Unwrap() error { return ErrTooLarge }

// A Codec turns values of type T into messages in the protobuf wire format and
// back. It is safe for concurrent use. Get one from generated code or from
// [NewCodec]; the zero Codec is not usable.
type Codec[T any] struct {
	encode func(dst []byte, v T, o Options) ([]byte, error)
	decode func(data []byte, o Options) (T, error)

	customized bool
}

// NewCodec returns the codec whose [Codec.Append] and [Codec.Decode] are the
// given functions. They keep to the limits in the options by themselves, as an
// [Encoder] and a [Decoder] do.
func NewCodec[T any](
	encode func(dst []byte, v T, o Options) ([]byte, error),
	decode func(data []byte, o Options) (T, error),
) Codec[T] {
	return Codec[T]{encode: encode, decode: decode}
}

// Empty returns the codec of a message without fields.
func Empty() Codec[struct{}] {
	return NewCodec(encodeEmpty, decodeEmpty)
}

func encodeEmpty(dst []byte, _ struct{}, _ Options) ([]byte, error) { return dst, nil }

func decodeEmpty(data []byte, o Options) (v struct{}, _ error) {
	d := NewDecoder(data, o)
	for d.Next() {
		d.Skip("")
	}
	return v, Finish(d, &v, "")
}

// ByValue turns a codec of pointers into one of values. Generated code uses it
// for a struct that holds a lock, which go vet lets no function take by value.
func ByValue[T any](c Codec[*T]) Codec[T] {
	return NewCodec(
		func(dst []byte, v T, o Options) ([]byte, error) { return c.encode(dst, &v, o) },
		func(data []byte, o Options) (v T, err error) {
			p, err := c.decode(data, o)
			if p != nil {
				v = *p
			}
			return v, err
		})
}

// Append appends the encoding of v to dst, and may write to the spare capacity
// after it.
func (c Codec[T]) Append(dst []byte, v T, o Options) ([]byte, error) { return c.encode(dst, v, o) }

// Decode returns the value that data encodes, or the zero value and an error.
// The value shares no memory with data.
func (c Codec[T]) Decode(data []byte, o Options) (T, error) { return c.decode(data, o) }

// scratch lets Marshal allocate once, at the exact size, without a sizing pass.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Marshal returns the stable encoding of v, of at most 64 MiB.
func (c Codec[T]) Marshal(v T) ([]byte, error) {
	buf := scratch.Get().(*[]byte)
	b, err := c.encode((*buf)[:0], v, Options{Stable: true})
	if err != nil {
		return nil, err
	}
	data := make([]byte, len(b))
	copy(data, b)
	if cap(b) > cap(*buf) && cap(b) <= maxScratch {
		*buf = b
	}
	scratch.Put(buf)
	return data, nil
}

// Unmarshal is [Codec.Decode] with the default options.
func (c Codec[T]) Unmarshal(data []byte) (T, error) { return c.decode(data, Options{}) }
