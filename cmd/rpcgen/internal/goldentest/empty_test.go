package goldentest

import (
	"net"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
)

// emptySome makes some of the nil slices and maps in v empty.
func emptySome(t *rapid.T, v reflect.Value) {
	inCopy := func(part reflect.Value) reflect.Value {
		copied := reflect.New(part.Type()).Elem()
		copied.Set(part)
		emptySome(t, copied)
		return copied
	}
	switch kind := v.Kind(); {
	case kind == reflect.Slice && v.IsNil() && rapid.Bool().Draw(t, "empty"):
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case kind == reflect.Map && v.IsNil() && rapid.Bool().Draw(t, "empty"):
		v.Set(reflect.MakeMap(v.Type()))
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			emptySome(t, v.Index(i))
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			v.SetMapIndex(key, inCopy(value))
		}
	case kind == reflect.Pointer && !v.IsNil():
		emptySome(t, v.Elem())
	case kind == reflect.Interface && !v.IsNil():
		v.Set(inCopy(v.Elem()))
	case isPlainStruct(v.Type()):
		for _, f := range sentFields(v.Type()) {
			emptySome(t, v.FieldByIndex(f.Index))
		}
	}
}

func TestEmptyIsNotNilExceptToOtherReaders(t *testing.T) {
	lock := compileLock(t, "kinds", "kinds.rpc.proto")
	forRandomValues(t, func(t *rapid.T, s subject, v reflect.Value) {
		withNils := dump(v)
		emptySome(t, v)
		data := must(s.append(nil, v, wire.Options{}))
		if got := must(s.decode(data, wire.Options{})); dump(got) != dump(v) {
			t.Fatalf("got  %s\nwant %s", dump(got), dump(v))
		}

		other := dynamicpb.NewMessage(lock.Messages().ByName(protoreflect.Name(s.typ.Name())))
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, other); err != nil {
			t.Fatal(err)
		}
		if got := must(s.decode(must(proto.Marshal(other)), wire.Options{})); dump(got) != withNils {
			t.Fatalf("through protobuf:\ngot  %s\nwant %s", dump(got), withNils)
		}
	})
}

func TestAnIPKeepsItsLength(t *testing.T) {
	long := net.ParseIP("192.0.2.1")
	all := []net.IP{nil, {}, long, long.To4(), net.IPv4zero.To4(), net.IPv6loopback}
	for _, ip := range all {
		want := kinds.Network{Subnet: net.IPNet{IP: ip}, Hosts: all, Gateway: &ip}
		if got := must(kinds.NetworkCodec().Unmarshal(must(kinds.NetworkCodec().Marshal(want)))); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	// As the first release wrote it.
	if got := must(kinds.NetworkCodec().Unmarshal([]byte("\x12\x09192.0.2.1"))); !reflect.DeepEqual(got.Hosts, []net.IP{long}) {
		t.Errorf("got %#v", got)
	}
}
