package grpcgo

import (
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// A gogoMessage has the methods that gogo/protobuf generates.
type gogoMessage interface {
	protoadapt.MessageV1
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// appendProto encodes a message of any generation, as grpc-go's own codec does.
func appendProto(b []byte, v any, stable bool) ([]byte, error) {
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
	return nil, fmt.Errorf("the message is a %T, not a protobuf message; register its codec, or force that with an option", v)
}
