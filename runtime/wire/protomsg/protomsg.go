package protomsg

import (
	"fmt"
	"slices"
	"sync"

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
		func(b []byte, m P, o wire.Options) (_ []byte, err error) {
			e := wire.NewEncoder(b, o)
			defer e.Recover(&err)
			return e.Finish(layout().append(e, b, m))
		},
		func(b []byte, o wire.Options) (P, error) {
			d, m := wire.NewDecoder(b, o), P(new(T))
			l, data := layout(), d.Rest()
			// Nothing else shares the budget, so the worst case will do if it fits.
			if l.harmless(d, m, len(data)) || l.admit(d, data) {
				unmarshal(d, data, m)
			}
			err := wire.Finish(d, &m, "")
			return m, err
		})
}

// Append appends m as a field.
func Append(e *wire.Encoder, b []byte, field wire.Field, m proto.Message) []byte {
	b, mark := e.Open(b, field)
	return e.Close(layoutOf(m.ProtoReflect()).append(e, b, m), mark)
}

// Read merges the current field into m.
func Read(d *wire.Decoder, m proto.Message) {
	outer := d.Enter()
	if data := d.Rest(); layoutOf(m.ProtoReflect()).admit(d, data) {
		unmarshal(d, data, m)
	}
	d.Leave(outer, "")
}

func (l *layout) append(e *wire.Encoder, b []byte, m proto.Message) []byte {
	if l.recursive || l.depth > e.DepthLeft() {
		w := walk{e: e, b: b}
		w.message(l, m.ProtoReflect(), e.DepthLeft())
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

func unmarshal(d *wire.Decoder, data []byte, m proto.Message) {
	var err error
	if vt, ok := m.(vtUnmarshaler); ok {
		err = vt.UnmarshalVT(data)
	} else {
		// Lazy decoding would alias the input.
		options := proto.UnmarshalOptions{Merge: true, NoLazyDecoding: true, RecursionLimit: d.DepthLeft() + 1}
		err = options.Unmarshal(data, m)
	}
	if err != nil {
		d.Fail(fmt.Errorf("%s: %w", proto.MessageName(m), err))
	}
}
