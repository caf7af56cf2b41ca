package grpcgo

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// A codec is one that a program has chosen in place of protobuf's.
type codec interface {
	Marshal(v any) ([]byte, error)
	// Unmarshal may keep data.
	Unmarshal(data []byte, v any) error
}

const protoSubtype = "proto"

// registeredCodec returns the codec of a content subtype, which is nil for the default one.
func registeredCodec(subtype string) (codec, error) {
	c := encoding.GetCodec(subtype)
	switch {
	case c != nil && !strings.HasPrefix(reflect.TypeOf(c).PkgPath(), "google.golang.org/grpc/"):
		return c, nil
	case subtype == protoSubtype:
		return nil, nil
	}
	return nil, status.Errorf(codes.Internal, "no codec registered for content-subtype %s; one from encoding.RegisterCodecV2 must be forced with an option", subtype)
}

// defaultCodec is not nil if the program has replaced protobuf's, which it must do while it initializes.
var defaultCodec = sync.OnceValue(func() codec {
	c, _ := registeredCodec(protoSubtype)
	return c
})

// adaptCodec takes either generation of grpc-go's codecs. It returns nil for anything else.
func adaptCodec(c any) codec {
	if first, ok := c.(codec); ok || c == nil {
		return first
	}
	v := reflect.ValueOf(c)
	second := codecV2{v.MethodByName("Marshal"), v.MethodByName("Unmarshal")}
	if !second.marshal.IsValid() || !second.unmarshal.IsValid() || !toBuffers().IsValid() {
		return nil
	}
	return second
}

// A codecV2 is an encoding.CodecV2, whose types the oldest grpc-go lacks.
type codecV2 struct{ marshal, unmarshal reflect.Value }

type buffers interface {
	Materialize() []byte
	Free()
}

func (c codecV2) Marshal(v any) ([]byte, error) {
	results := c.marshal.Call([]reflect.Value{reflect.ValueOf(&v).Elem()})
	if err, failed := results[1].Interface().(error); failed {
		return nil, err
	}
	encoded := results[0].Interface().(buffers)
	defer encoded.Free()
	return encoded.Materialize(), nil
}

func (c codecV2) Unmarshal(data []byte, v any) error {
	encoded := toBuffers().Call([]reflect.Value{reflect.ValueOf(data)})[0]
	err, _ := c.unmarshal.Call([]reflect.Value{encoded, reflect.ValueOf(&v).Elem()})[0].Interface().(error)
	return err
}

// toBuffers is a function from bytes to a mem.BufferSlice: grpc-go makes one of whatever a first-generation codec returns.
var toBuffers = sync.OnceValue(func() reflect.Value {
	bridge := private(stoppedServer(grpc.ForceServerCodec(bytesCodec{})), "opts").FieldByName("codec")
	return exposed(bridge).Elem().MethodByName("Marshal")
})

type bytesCodec struct{ encoding.Codec }

func (bytesCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (bytesCodec) Name() string                  { return "bytes" }

// A gogoMessage has the methods that gogo/protobuf generates.
type gogoMessage interface {
	protoadapt.MessageV1
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// A sizedMessage has the methods of the OpenTelemetry Collector's messages. They count on a codec from
// encoding.RegisterCodecV2, which cannot be found with the oldest grpc-go.
type sizedMessage interface {
	SizeProto() int
	MarshalProto(into []byte) int
	UnmarshalProto(data []byte) error
}

// appendProto encodes a message of any generation, as grpc-go's own codec does.
func appendProto(b []byte, v any, stable bool) ([]byte, error) {
	if sized, ok := v.(sizedMessage); ok {
		size := sized.SizeProto()
		b = slices.Grow(b, size)
		return b[:len(b)+sized.MarshalProto(b[len(b):][:size])], nil
	}
	if gogo, ok := v.(gogoMessage); ok && !isCurrent(v) {
		if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && p.IsNil() {
			return b, nil
		}
		encoded, err := gogo.Marshal()
		return append(b, encoded...), err
	}
	m, err := asProto(v)
	if err != nil {
		return b, err
	}
	return proto.MarshalOptions{Deterministic: stable}.MarshalAppend(b, m)
}

// decodeProto is the reverse. It does not keep data.
func decodeProto(data []byte, v any) error {
	if sized, ok := v.(sizedMessage); ok {
		return sized.UnmarshalProto(data)
	}
	if gogo, ok := v.(gogoMessage); ok && !isCurrent(v) {
		gogo.Reset()
		return gogo.Unmarshal(slices.Clone(data)) // a custom type may keep it
	}
	m, err := asProto(v)
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, m)
}

func isCurrent(v any) bool {
	_, ok := v.(proto.Message)
	return ok
}

func asProto(v any) (proto.Message, error) {
	switch m := v.(type) {
	case proto.Message:
		return m, nil
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(m), nil
	}
	return nil, fmt.Errorf("the message is a %T, not a protobuf message; force its codec with an option", v)
}
