package protomsg_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/gofeaturespb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

func ExampleCodec() {
	codec := protomsg.Codec[wrapperspb.StringValue]()
	data, _ := codec.Marshal(wrapperspb.String("hello"))
	message, err := codec.Unmarshal(data)
	fmt.Println(message.GetValue(), err)
	// Output: hello <nil>
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func delimited(field protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), content)
}

// field carries a message inside another, as generated code does.
func field[T any, P interface {
	*T
	proto.Message
}]() wire.Codec[P] {
	return wire.NewCodec(
		func(b []byte, m P, o wire.Options) (_ []byte, err error) {
			e := wire.NewEncoder(b, o)
			defer e.Recover(&err)
			return e.Finish(protomsg.Append(e, b, 1|wire.Always, m))
		},
		func(b []byte, o wire.Options) (m P, err error) {
			d := wire.NewDecoder(b, o)
			for d.Next() {
				protomsg.Read(d, P(wire.New(d, &m)))
			}
			err = wire.Finish(d, &m, "")
			return m, err
		})
}

func TestMessagesComeBack(t *testing.T) {
	// A file's descriptor has recursion, packed lists and, here, an extension and an unknown group.
	file := protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto)
	file.Options.Features = &descriptorpb.FeatureSet{}
	proto.SetExtension(file.Options.Features, gofeaturespb.E_Go, &gofeaturespb.GoFeatures{LegacyUnmarshalJsonEnum: new(true)})
	file.SourceCodeInfo = &descriptorpb.SourceCodeInfo{Location: []*descriptorpb.SourceCodeInfo_Location{{Path: []int32{4, 300}}}}
	file.ProtoReflect().SetUnknown(protowire.AppendGroup(protowire.AppendTag(nil, 99, protowire.StartGroupType), 99, delimited(1, nil)))

	for _, codec := range []wire.Codec[*descriptorpb.FileDescriptorProto]{
		protomsg.Codec[descriptorpb.FileDescriptorProto](), field[descriptorpb.FileDescriptorProto](),
	} {
		data, err := codec.Marshal(file)
		if err != nil {
			t.Fatal(err)
		}
		got, err := codec.Unmarshal(data)
		clear(data)
		if err != nil || !proto.Equal(got, file) {
			t.Errorf("the message changed (error: %v)", err)
		}
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	codec, buf := protomsg.Codec[structpb.Value](), make([]byte, 0, 100)
	value := structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewBoolValue(true)}})
	if n := testing.AllocsPerRun(10, func() { _, _ = codec.Append(buf, value, wire.Options{}) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestNilIsTheEmptyMessage(t *testing.T) {
	codec := protomsg.Codec[structpb.Value]()
	if data, err := codec.Marshal(nil); err != nil || len(data) > 0 {
		t.Errorf("got %x, %v", data, err)
	}
	if m, err := codec.Unmarshal(nil); err != nil || m == nil {
		t.Errorf("got %v, %v", m, err)
	}
}

func TestProtobufErrorsNameTheMessage(t *testing.T) {
	codec := protomsg.Codec[wrapperspb.StringValue]()
	_, err := codec.Marshal(wrapperspb.String("\xff"))
	wantError(t, err, "google.protobuf.StringValue")
	_, err = codec.Unmarshal(delimited(1, []byte("\xff")))
	wantError(t, err, "google.protobuf.StringValue")
}

func TestCyclesAreErrors(t *testing.T) {
	object := &structpb.Struct{}
	object.Fields = map[string]*structpb.Value{"self": structpb.NewStructValue(object)}
	_, err := protomsg.Codec[structpb.Struct]().Marshal(object)
	wantError(t, err, "pointer cycle")

	message := &descriptorpb.DescriptorProto{}
	message.NestedType = append(message.NestedType, message, message)
	_, err = protomsg.Codec[descriptorpb.FileDescriptorProto]().Marshal(
		&descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{message}})
	wantError(t, err, "pointer cycle")
}

// vtValue has methods like those of vtprotobuf, with no limit on depth.
type vtValue struct {
	structpb.Value
	marshaled, unmarshaled bool
}

func (v *vtValue) SizeVT() int { return proto.Size(v) }

func (v *vtValue) MarshalToSizedBufferVT(b []byte) (int, error) {
	v.marshaled = true
	data, err := proto.Marshal(v)
	return copy(b[len(b)-len(data):], data), err
}

func (v *vtValue) UnmarshalVT(b []byte) error {
	v.unmarshaled = true
	return proto.UnmarshalOptions{RecursionLimit: 1 << 30}.Unmarshal(b, &v.Value)
}

func TestVTMethods(t *testing.T) {
	codec, sent := protomsg.Codec[vtValue](), &vtValue{}
	sent.Kind = &structpb.Value_StringValue{StringValue: "x"}
	if _, err := codec.Marshal(sent); err != nil || sent.marshaled {
		t.Errorf("a stable encoding of a type with maps must not use vtprotobuf (error: %v)", err)
	}
	data, err := codec.Append([]byte("header"), sent, wire.Options{})
	if err != nil || !sent.marshaled {
		t.Fatalf("marshaled by vtprotobuf: %v, error: %v", sent.marshaled, err)
	}
	got, err := codec.Unmarshal(bytes.TrimPrefix(data, []byte("header")))
	if err != nil || !got.unmarshaled || got.GetStringValue() != "x" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDepthLimit(t *testing.T) {
	// Each round adds a list and a value.
	var data []byte
	for range 4999 {
		data = delimited(6, delimited(1, data))
	}
	tooDeep := delimited(6, delimited(1, data))
	if _, err := protomsg.Codec[vtValue]().Unmarshal(data); err != nil {
		t.Error(err)
	}
	_, err := protomsg.Codec[vtValue]().Unmarshal(tooDeep)
	wantError(t, err, "10000 deep")
	_, err = protomsg.Codec[structpb.Value]().Unmarshal(tooDeep)
	wantError(t, err, "recursion depth")
	_, err = field[structpb.Value]().Unmarshal(delimited(1, tooDeep))
	wantError(t, err, "recursion depth")
	_, err = field[vtValue]().Unmarshal(delimited(1, data))
	if err != nil {
		t.Error(err)
	}
	_, err = field[vtValue]().Unmarshal(delimited(1, tooDeep))
	wantError(t, err, "10000 deep")
}

func TestMemoryLimit(t *testing.T) {
	const limit = 1 << 20
	flood := bytes.Repeat(delimited(4, nil), limit/2)
	if _, err := protomsg.Codec[descriptorpb.FileDescriptorProto]().Decode(flood, wire.Options{MaxSize: limit}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
	// The worst case for so many bytes does not fit, but this message does.
	text := delimited(3, bytes.Repeat([]byte("x"), limit-4))
	if _, err := protomsg.Codec[structpb.Value]().Decode(text, wire.Options{MaxSize: limit}); err != nil {
		t.Error(err)
	}
}
