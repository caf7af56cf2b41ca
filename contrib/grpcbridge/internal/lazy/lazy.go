// Package lazy has a protobuf message that stays encoded until somebody looks at its fields.
// To marshal or unmarshal it only copies bytes, whichever codec asks.
package lazy

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/runtime/protoiface"
)

// A Message implements proto.Message.
type Message struct {
	kind    protoreflect.MessageType
	encoded []byte
	room    []byte // for a small encoding; see Reusable

	once   sync.Once
	opened atomic.Bool // and so fields may have changed
	fields protoreflect.Message
	broken error // of the decoding
}

// New returns a message of that type, which keeps its encoding.
func New(kind protoreflect.MessageType, encoded []byte) *Message {
	return &Message{kind: kind, encoded: encoded}
}

// Reusable returns an empty message that takes in one small encoding after
// another without allocating. What Bytes returns is valid only until Reset.
func Reusable(kind protoreflect.MessageType) *Message {
	return &Message{kind: kind, room: make([]byte, 0, 1<<10)}
}

// Bytes returns the encoding, which must not be changed. It fails if somebody
// has looked at a malformed message, and so has seen only a part of it.
func (m *Message) Bytes() ([]byte, error) {
	switch {
	case !m.opened.Load():
		return m.encoded, nil
	case m.broken != nil:
		return nil, m.broken
	}
	return proto.MarshalOptions{AllowPartial: true}.Marshal(m.fields.Interface())
}

// ProtoReflect implements proto.Message.
func (m *Message) ProtoReflect() protoreflect.Message { return (*view)(m) }

// Reset empties the message without decoding it.
func (m *Message) Reset() { *m = Message{kind: m.kind, room: m.room} }

// String is for an interceptor that logs.
func (m *Message) String() string { return prototext.MarshalOptions{}.Format(m) }

// MarshalJSON is for an interceptor that logs, too.
func (m *Message) MarshalJSON() ([]byte, error) { return protojson.Marshal(m) }

// UnmarshalJSON refuses a codec that expects a generated struct. It would otherwise find no fields, and lose them all.
func (*Message) UnmarshalJSON([]byte) error {
	return errors.New("a mounted service's messages are not Go structs, so its JSON codec must use protojson")
}

// A view implements protoreflect.Message.
type view Message

func (v *view) open() protoreflect.Message {
	v.once.Do(func() {
		v.fields = v.kind.New()
		v.broken = proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(v.encoded, v.fields.Interface())
		v.opened.Store(true)
	})
	return v.fields
}

type (
	field = protoreflect.FieldDescriptor
	value = protoreflect.Value
)

func (v *view) Descriptor() protoreflect.MessageDescriptor { return v.kind.Descriptor() }
func (v *view) Type() protoreflect.MessageType             { return v.kind }
func (v *view) New() protoreflect.Message                  { return v.kind.New() }
func (v *view) Interface() proto.Message                   { return (*Message)(v) }
func (v *view) IsValid() bool                              { return true }
func (v *view) ProtoMethods() *protoiface.Methods          { return &methods }

func (v *view) Range(f func(field, value) bool)                 { v.open().Range(f) }
func (v *view) Has(f field) bool                                { return v.open().Has(f) }
func (v *view) Clear(f field)                                   { v.open().Clear(f) }
func (v *view) Get(f field) value                               { return v.open().Get(f) }
func (v *view) Set(f field, to value)                           { v.open().Set(f, to) }
func (v *view) Mutable(f field) value                           { return v.open().Mutable(f) }
func (v *view) NewField(f field) value                          { return v.open().NewField(f) }
func (v *view) WhichOneof(o protoreflect.OneofDescriptor) field { return v.open().WhichOneof(o) }
func (v *view) GetUnknown() protoreflect.RawFields              { return v.open().GetUnknown() }
func (v *view) SetUnknown(raw protoreflect.RawFields)           { v.open().SetUnknown(raw) }

// methods are what package proto uses in place of the fields. Required fields are for the real decoder to check.
var methods = protoiface.Methods{
	Size: func(in protoiface.SizeInput) protoiface.SizeOutput {
		encoded, _ := (*Message)(in.Message.(*view)).Bytes() // Marshal reports it
		return protoiface.SizeOutput{Size: len(encoded)}
	},
	Marshal: func(in protoiface.MarshalInput) (protoiface.MarshalOutput, error) {
		encoded, err := (*Message)(in.Message.(*view)).Bytes()
		return protoiface.MarshalOutput{Buf: append(in.Buf, encoded...)}, err
	},
	Unmarshal: func(in protoiface.UnmarshalInput) (_ protoiface.UnmarshalOutput, err error) {
		if v := in.Message.(*view); v.opened.Load() {
			err = proto.UnmarshalOptions{AllowPartial: true, Merge: true}.Unmarshal(in.Buf, v.fields.Interface())
		} else if v.encoded == nil {
			v.encoded = append(v.room, in.Buf...) //nolint:gocritic // room stays empty
		} else {
			v.encoded = append(slices.Clip(v.encoded), in.Buf...) // which is how encodings merge
		}
		return protoiface.UnmarshalOutput{Flags: protoiface.UnmarshalInitialized}, err
	},
	CheckInitialized: func(protoiface.CheckInitializedInput) (protoiface.CheckInitializedOutput, error) {
		return protoiface.CheckInitializedOutput{}, nil
	},
}
