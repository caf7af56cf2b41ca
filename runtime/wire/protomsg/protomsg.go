package protomsg

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// The methods that vtprotobuf generates.
type (
	vtMarshaler interface {
		SizeVT() int
		MarshalToSizedBufferVT([]byte) (int, error)
	}
	vtUnmarshaler interface{ UnmarshalVT([]byte) error }
)

// Codec returns the codec of the message type T. Nil encodes as the empty message.
func Codec[T any, P interface {
	*T
	proto.Message
}]() wire.Codec[P] {
	// Descriptors are not ready until the message's package is initialized.
	layout := sync.OnceValue(func() *layout { return layoutOf(P(new(T)).ProtoReflect()) })
	return wire.NewCodec(
		func(b []byte, m P, o wire.Options) ([]byte, error) { return layout().encode(b, m, o) },
		func(b []byte, o wire.Options) (P, error) {
			m := P(new(T))
			if err := layout().decode(b, m, o); err != nil {
				return nil, err
			}
			return m, nil
		})
}

// A Type is [Codec] for a generated message type that is chosen at run time.
type Type struct{ layout *layout }

// TypeOf returns the type of m.
func TypeOf(m proto.Message) Type { return Type{layoutOf(m.ProtoReflect())} }

// Has reports whether m is of the type. The zero Type has no messages.
func (t Type) Has(m proto.Message) bool {
	of := reflect.TypeOf(m)
	return t.layout != nil && of != nil && of.Kind() == reflect.Pointer && of.Elem() == t.layout.goType
}

var errOtherType = errors.New("the message is nil or of another type")

// Append appends the encoding of m, which must be of the type.
func (t Type) Append(b []byte, m proto.Message, o wire.Options) ([]byte, error) {
	if !t.Has(m) {
		return b, errOtherType
	}
	return t.layout.encode(b, m, o)
}

// Decode replaces the contents of m, which must be of the type.
func (t Type) Decode(b []byte, m proto.Message, o wire.Options) error {
	if !t.Has(m) || reflect.ValueOf(m).IsNil() {
		return errOtherType
	}
	// Most are new, and looking is quicker than resetting.
	words := unsafe.Slice((*uintptr)(reflect.ValueOf(m).UnsafePointer()), t.layout.size/int64(unsafe.Sizeof(uintptr(0))))
	if slices.ContainsFunc(words, func(w uintptr) bool { return w != 0 }) {
		proto.Reset(m)
	}
	return t.layout.decode(b, m, o)
}

func (l *layout) encode(b []byte, m proto.Message, o wire.Options) (_ []byte, err error) {
	e := wire.NewEncoder(b, o)
	defer e.Recover(&err)
	return e.Finish(l.append(e, b, m))
}

func (l *layout) decode(b []byte, m proto.Message, o wire.Options) error {
	d := wire.NewDecoder(b, o)
	l.read(d, m, false)
	return wire.Finish(d, &m, "")
}

// Append appends m as a field.
func Append(e *wire.Encoder, b []byte, field wire.Field, m proto.Message) []byte {
	b, mark := e.Open(b, field)
	return e.Close(layoutOf(m.ProtoReflect()).append(e, b, m), mark)
}

// Read merges the current field into m.
func Read(d *wire.Decoder, m proto.Message) {
	outer := d.Enter()
	merging := !reflect.Indirect(reflect.ValueOf(m)).IsZero() // ProtoReflect writes to m
	layoutOf(m.ProtoReflect()).read(d, m, merging)
	d.Leave(outer, "")
}

func (l *layout) append(e *wire.Encoder, b []byte, m proto.Message) []byte {
	if l.recursive {
		w := walk{e: e, b: b}
		w.value(reflect.ValueOf(m), nil, e.DepthLeft())
	}
	var err error
	// vtprotobuf does not sort maps.
	if vt, ok := m.(vtMarshaler); ok && (!e.Stable() || !l.hasMap) {
		size := vt.SizeVT()
		e.Need(b, size)
		b = slices.Grow(b, size)[:len(b)+size]
		_, err = vt.MarshalToSizedBufferVT(b[len(b)-size:])
	} else {
		options := proto.MarshalOptions{Deterministic: e.Stable()}
		e.Need(b, options.Size(m))
		options.UseCachedSize = true
		b, err = options.MarshalAppend(b, m)
	}
	if err != nil {
		e.Fail(fmt.Errorf("%s: %w", proto.MessageName(m), err))
	}
	return b
}

// read merges the rest of d's message into m, which is empty unless merging.
func (l *layout) read(d *wire.Decoder, m proto.Message, merging bool) {
	data := d.Rest()
	endsInput := cap(data) == len(data)
	if l.protoPacks {
		data = l.unpack(d, data, merging)
	}
	r := reader{}
	_, r.vt = m.(vtUnmarshaler)
	admitted, err := l.admit(d, data, r.vt, endsInput)
	if admitted {
		err = r.read(l, m, slices.Clip(data), d.DepthLeft())
	}
	if err != nil {
		d.Fail(fmt.Errorf("%s: %w", l.descriptor.FullName(), err))
	}
}
