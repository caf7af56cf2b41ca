package reflection

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// takesUnknownKey reports whether the message's JSON is sure to be an object of its fields.
func takesUnknownKey(d protoreflect.MessageDescriptor) bool {
	return !schema.IsWellKnown(d.ParentFile().Path())
}

func (e *encoder) proto(name string, v value) (_ []byte, err error) {
	if raw, ok := v.only(rawKey); ok {
		return base64FromJSON(raw)
	}
	descriptor := e.types.message(name)
	if descriptor == nil {
		return nil, fmt.Errorf(`the node does not describe %s: generate its stubs again, or write the message as {"%s": "..."}`, name, rawKey)
	}
	text, unknown := v.raw, []byte(nil)
	if v.isObject() && takesUnknownKey(descriptor) {
		if text, unknown, err = cutUnknown(v); err != nil {
			return nil, err
		}
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (protojson.UnmarshalOptions{Resolver: e.types}).Unmarshal(text, message); err != nil {
		return nil, e.types.explain(descriptor, v, text, err)
	}
	if e.note != nil {
		e.noteBytes(descriptor, v)
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	return append(data, unknown...), err
}

// cutUnknown removes unknownKey from an object, and returns its bytes. It leaves spaces
// in its place, so that errors have the positions of the user's text.
func cutUnknown(object value) (text, unknown []byte, _ error) {
	text = bytes.Clone(object.raw)
	end, first := 1, true // of the pair before, and whether none has been kept
	for pair := range slices.Chunk(object.items, 2) {
		blank := text[end:pair[0].offset(object.raw)]
		start := end
		end = pair[1].offset(object.raw) + len(pair[1].raw)
		switch {
		case pair[0].text() == unknownKey:
			data, err := base64FromJSON(pair[1])
			if err != nil {
				return nil, nil, within("."+unknownKey, pair[1], err)
			}
			blank, unknown = text[start:end], append(unknown, data...)
		case first:
			first = false
		default:
			continue
		}
		copy(blank, bytes.Repeat([]byte(" "), len(blank)))
	}
	return text, unknown, nil
}

// toJSON converts a protobuf message. It reports false if the JSON would not hold all of the message.
func (t *types) toJSON(name string, data []byte) (_ []byte, ok bool) {
	// Package proto panics on a dynamic message whose map key comes again with another wire type.
	defer func() { ok = recover() == nil && ok }()
	descriptor := t.message(name)
	if descriptor == nil {
		return nil, false
	}
	message := dynamicpb.NewMessage(descriptor)
	if (proto.UnmarshalOptions{Resolver: t}).Unmarshal(data, message) != nil {
		return nil, false
	}
	var unknown []byte
	if takesUnknownKey(descriptor) {
		unknown = message.GetUnknown()
		message.SetUnknown(nil)
	}
	var out bytes.Buffer
	text, err := protojson.MarshalOptions{Resolver: t, UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil || t.holdsUnknown(message) || json.Compact(&out, text) != nil {
		return nil, false
	}
	if text = out.Bytes(); bytes.HasPrefix(text, []byte(`{"`+rawKey+`":`)) {
		return nil, false // a Struct with this key would be read as bytes
	}
	if len(unknown) == 0 {
		return text, true
	}
	if text = text[:len(text)-1]; len(text) > 1 {
		text = append(text, ',')
	}
	return fmt.Appendf(text, "%q:%q}", unknownKey, base64.StdEncoding.EncodeToString(unknown)), true
}

func (t *types) holdsUnknown(message protoreflect.Message) bool {
	return protorange.Options{Resolver: t}.Range(message, func(at protopath.Values) error {
		if at.Index(-1).Step.Kind() == protopath.UnknownAccessStep {
			return errors.New("an unknown field")
		}
		return nil
	}, nil) != nil
}
