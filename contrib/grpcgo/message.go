package grpcgo

import (
	"errors"
	"reflect"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

// A message is the input or the output of a method. Its values can be of any type, as in grpc-go.
type message struct {
	described  call.Message[any]
	descriptor protoreflect.MessageDescriptor // nil if it is not known
	// generated is the type that the values usually have, and which has a faster codec.
	generated func() protomsg.Type
}

func (m *message) describe(role call.Role, method *desc.Method, descriptor protoreflect.MessageDescriptor) {
	m.descriptor = descriptor
	m.generated = sync.OnceValue(func() (t protomsg.Type) {
		if registered := m.registered(); registered != nil && isGenerated(registered) {
			t = protomsg.TypeOf(registered)
		}
		return t
	})
	call.Describe(&m.described, role, method, wire.NewCodec(m.append, m.decodeNew))
}

// registered returns an empty message of the Go type that has the descriptor's name, or nil.
func (m *message) registered() proto.Message {
	if m.descriptor == nil {
		return nil
	}
	t, err := protoregistry.GlobalTypes.FindMessageByName(m.descriptor.FullName())
	if err != nil {
		return nil
	}
	return t.New().Interface()
}

// isGenerated tells the messages of today's protoc-gen-go from dynamic ones, and from wrappers around older ones.
func isGenerated(m proto.Message) bool {
	_, dynamic := m.(*dynamicpb.Message)
	return !dynamic && reflect.TypeOf(protoadapt.MessageV1Of(m)) == reflect.TypeOf(m)
}

// A withCodec is a value with the codec that is to encode it.
type withCodec struct {
	value any
	codec codec
}

func (m *message) append(b []byte, v any, o wire.Options) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return b, nil
	case proto.Message:
		if t := m.generated(); t.Has(v) {
			return t.Append(b, v, o)
		}
	case withCodec:
		parts, err := v.codec.Marshal(v.value)
		if err != nil {
			return b, err
		}
		defer parts.Free()
		for _, part := range parts {
			b = append(b, part.ReadOnlyData()...)
		}
		return b, nil
	}
	return appendProto(b, v, o.Stable)
}

func (m *message) decodeInto(data []byte, v any, o wire.Options) error {
	if current, ok := v.(proto.Message); ok {
		if t := m.generated(); t.Has(current) {
			return t.Decode(data, current, o)
		}
	}
	return decodeProto(data, v)
}

// decodeNew is for inspectors. They get the bytes of a message that has no descriptor.
func (m *message) decodeNew(data []byte, o wire.Options) (any, error) {
	if m.descriptor == nil {
		return slices.Clone(data), nil
	}
	var v any = dynamicpb.NewMessage(m.descriptor)
	if registered := m.registered(); registered != nil {
		v = protoadapt.MessageV1Of(registered)
	}
	return v, m.decodeInto(data, v, o)
}

// A format is how one side of a call encodes and decodes. Its errors are those of grpc-go.
type format struct {
	node   *engine.Node
	codec  codec // nil for protobuf
	limits limits
}

func (f *format) encode(m *message, v any) (*buffer.Buffer, error) {
	if f.codec != nil && v != nil {
		v = withCodec{v, f.codec}
	}
	encoded, failed := call.Encode(&m.described, f.node, v)
	switch size := encoded.Size(); {
	case failed != nil && failed.Code == rpcstatus.ResourceExhausted:
		return nil, toStatus(failed)
	case failed != nil:
		return nil, status.Errorf(codes.Internal, "grpc: error while marshaling: %s", rpcstatus.Detail(failed))
	case size > f.limits.send:
		encoded.Release()
		return nil, status.Errorf(codes.ResourceExhausted, "trying to send message larger than max (%d vs. %d)", size, f.limits.send)
	}
	return encoded, nil
}

func (f *format) decode(m *message, data []byte, v any) (err error) {
	switch {
	case len(data) > f.limits.receive:
		return status.Errorf(codes.ResourceExhausted, "grpc: received message larger than max (%d vs. %d)", len(data), f.limits.receive)
	case f.codec != nil:
		err = f.codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(slices.Clone(data))}, v) // which may keep it
	default:
		err = m.decodeInto(data, v, wire.Options{MaxSize: f.node.MaxMessage()})
	}
	if err == nil {
		return nil
	}
	code := codes.Internal
	if errors.Is(err, wire.ErrTooLarge) {
		code = codes.ResourceExhausted
	}
	return status.Errorf(code, "grpc: failed to unmarshal the received message: %v", err)
}
