package grpcbridge

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// An encoded is a message in protobuf's wire format, which is the engine's too.
type encoded struct{ bytes []byte }

// passThrough is the codec of encoded. By its name, connect-go also gives it a
// status. It copies, because connect-go reuses its buffers.
type passThrough struct{}

func (passThrough) Name() string                    { return "proto" }
func (c passThrough) Marshal(v any) ([]byte, error) { return c.MarshalAppend(nil, v) }

func (passThrough) MarshalAppend(b []byte, v any) ([]byte, error) {
	if status, ok := v.(proto.Message); ok {
		return proto.MarshalOptions{}.MarshalAppend(b, status)
	}
	return append(b, v.(*encoded).bytes...), nil
}

func (passThrough) Unmarshal(b []byte, v any) error {
	if status, ok := v.(proto.Message); ok {
		return proto.Unmarshal(b, status)
	}
	v.(*encoded).bytes = slices.Clone(b)
	return nil
}

// jsonCodec reads requests in protobuf's JSON, which is what a client made from the
// .proto file expects. Responses come to it as JSON, because they count at that size.
type jsonCodec struct {
	name  string
	input protoreflect.MessageDescriptor
}

func (c jsonCodec) Name() string { return c.name }

// Marshal need not copy: the bytes are toJSON's, and nobody else's.
func (jsonCodec) Marshal(m any) ([]byte, error) { return m.(*encoded).bytes, nil }

func (c jsonCodec) Unmarshal(data []byte, m any) (err error) {
	m.(*encoded).bytes, err = fromJSON(c.input, data)
	return err
}

func toJSON(d protoreflect.MessageDescriptor, data []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(d)
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, err
	}
	return protojson.Marshal(message)
}

// fromJSON skips unknown fields, as the binary encoding does: the client may be the newer side.
func fromJSON(d protoreflect.MessageDescriptor, data []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(d)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), message); err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}
