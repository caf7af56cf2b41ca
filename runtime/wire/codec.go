package wire

import (
	"errors"
	"fmt"
	"math"
	"sync"
)

// SupportsGeneratedCodeVersion1 is named by generated code, so that a runtime
// too old for that code fails to compile.
const SupportsGeneratedCodeVersion1 = true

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
}

func (o Options) maxSize() int {
	if o.MaxSize <= 0 {
		return defaultMaxSize
	}
	return min(o.MaxSize, formatMaxSize)
}

func overLimit(limit int) error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// A Codec turns values of type T into messages in the protobuf wire format and
// back. It is safe for concurrent use. Get one from generated code or from
// [NewCodec]; the zero Codec is not usable.
type Codec[T any] struct {
	encode func(dst []byte, v T, o Options) ([]byte, error)
	decode func(data []byte, o Options) (T, error)
	// refuse stands in for decode, so that Decode is one call and is inlined.
	refuse func(data []byte, o Options) (T, error)
}

// NewCodec returns the codec made of two functions. The first appends the
// encoding of v to dst. The second must not keep or alias data, and returns the
// zero value with any error. The codec enforces the size limit around both.
func NewCodec[T any](
	encode func(dst []byte, v T, o Options) ([]byte, error),
	decode func(data []byte, o Options) (T, error),
) Codec[T] {
	return Codec[T]{encode, decode, refuse[T]}
}

func refuse[T any](_ []byte, o Options) (zero T, _ error) { return zero, overLimit(o.maxSize()) }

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
// after it. On an error it returns dst as it was given.
func (c Codec[T]) Append(dst []byte, v T, o Options) ([]byte, error) {
	return c.append(dst, &v, o)
}

func (c Codec[T]) append(dst []byte, v *T, o Options) (b []byte, err error) {
	returned := false
	defer func() {
		if !returned {
			b, err = dst, failureOf(recover())
		}
	}()
	b, err = c.encode(dst, *v, o)
	returned = true
	if err != nil {
		return dst, err
	}
	if len(b)-len(dst) > o.maxSize() {
		return dst, overLimit(o.maxSize())
	}
	return b, nil
}

// Decode returns the value that data encodes, which shares no memory with data.
func (c Codec[T]) Decode(data []byte, o Options) (T, error) {
	decode := c.decode
	if len(data) > o.maxSize() {
		decode = c.refuse
	}
	return decode(data, o)
}

// scratch lets Marshal allocate once, at the exact size, without a sizing pass.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Marshal returns the stable encoding of v, of at most 64 MiB.
func (c Codec[T]) Marshal(v T) ([]byte, error) {
	buf := scratch.Get().(*[]byte)
	b, err := c.append((*buf)[:0], &v, Options{Stable: true})
	var data []byte
	if err == nil {
		data = make([]byte, len(b))
		copy(data, b)
	}
	if cap(b) <= maxScratch {
		*buf = b
	}
	scratch.Put(buf)
	return data, err
}

// Unmarshal is [Codec.Decode] with the default options.
func (c Codec[T]) Unmarshal(data []byte) (T, error) {
	return c.Decode(data, Options{})
}
