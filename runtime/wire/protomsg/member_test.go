package protomsg

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestOnlyAFamiliarStructIsWrittenDirectly(t *testing.T) {
	type otherType struct {
		Value []byte `protobuf:"bytes,1,opt,name=value"`
	}
	type withPresence struct {
		Value    string `protobuf:"bytes,1,opt,name=value"`
		Presence [1]uint32
	}
	descriptor := new(wrapperspb.StringValue).ProtoReflect().Descriptor()
	for goType, want := range map[reflect.Type]bool{
		reflect.TypeFor[wrapperspb.StringValue](): true,
		reflect.TypeFor[otherType]():              false,
		reflect.TypeFor[withPresence]():           false,
	} {
		l, b := newLayout(descriptor), builder{}
		l.goType, b.built = goType, map[protoreflect.MessageDescriptor]*layout{descriptor: l}
		b.add(l, newField(descriptor.Fields().Get(0)))
		l.findMembers()
		b.spread()
		if got := new(reader).enters(l, minMixed); got != want {
			t.Errorf("%v is written directly: %v, want %v", goType, got, want)
		}
	}
}
