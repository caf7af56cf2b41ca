package goldentest

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and may choose another seed.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A subject is a codec of package kinds, with its type erased.
type subject struct {
	typ    reflect.Type
	append func(dst []byte, v reflect.Value, o wire.Options) ([]byte, error)
	decode func(data []byte, o wire.Options) (reflect.Value, error)
}

func subjectOf[T any](codec wire.Codec[T]) subject {
	return subject{
		reflect.TypeFor[T](),
		func(dst []byte, v reflect.Value, o wire.Options) ([]byte, error) {
			return codec.Append(dst, v.Interface().(T), o)
		},
		func(data []byte, o wire.Options) (reflect.Value, error) {
			v, err := codec.Decode(data, o)
			return reflect.ValueOf(&v).Elem(), err
		},
	}
}

var subjects = []subject{
	subjectOf(kinds.ScalarsCodec()), subjectOf(kinds.ListsCodec()), subjectOf(kinds.ArraysCodec()),
	subjectOf(kinds.PointersCodec()), subjectOf(kinds.MapsCodec()), subjectOf(kinds.MarshalersCodec()),
	subjectOf(kinds.DrawingCodec()), subjectOf(kinds.TreeCodec()), subjectOf(kinds.TrieCodec()),
	subjectOf(kinds.StructsCodec()), subjectOf(kinds.GuardedCodec()),
}

func (s subject) draw(t *rapid.T) reflect.Value {
	v := reflect.New(s.typ).Elem()
	fill(t, v, 3)
	return v
}

func forRandomValues(t *testing.T, check func(t *rapid.T, s subject, v reflect.Value)) {
	for _, s := range subjects {
		t.Run(s.typ.Name(), rapid.MakeCheck(func(t *rapid.T) { check(t, s, s.draw(t)) }))
	}
}

func TestValuesComeBack(t *testing.T) {
	forRandomValues(t, func(t *rapid.T, s subject, v reflect.Value) {
		const prefix = "header"
		room := rapid.SampledFrom([]int{0, 9, 1 << 16}).Draw(t, "room")
		data := must(s.append(append(make([]byte, 0, room), prefix...), v, wire.Options{}))
		data, ok := bytes.CutPrefix(data, []byte(prefix))
		if !ok {
			t.Fatal("Append changed what the buffer held")
		}
		got := must(s.decode(data, wire.Options{}))
		clear(data)
		if dump(got) != dump(v) {
			t.Fatalf("got  %s\nwant %s", dump(got), dump(v))
		}

		stable := wire.Options{Stable: true}
		first := must(s.append(nil, v, stable))
		if second := must(s.append(nil, got, stable)); !bytes.Equal(first, second) {
			t.Fatalf("equal values gave different bytes:\n%x\n%x", first, second)
		}
		if _, err := s.append(nil, v, wire.Options{MaxSize: len(first)}); err != nil {
			t.Fatalf("a message of exactly the size limit: %v", err)
		}
	})
}

func compileLock(t testing.TB, folder, name string) protoreflect.FileDescriptor {
	resolver := &protocompile.SourceResolver{ImportPaths: []string{"../../../../testdata/golden/" + folder}}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	return must(compiler.Compile(t.Context(), name))[0]
}

func TestAgreesWithProtobuf(t *testing.T) {
	lock := compileLock(t, "kinds", "kinds.rpc.proto")
	forRandomValues(t, func(t *rapid.T, s subject, v reflect.Value) {
		descriptor := lock.Messages().ByName(protoreflect.Name(s.typ.Name()))
		want := dynamicpb.NewMessage(descriptor)
		setMessage(want, v)

		if got := must(s.decode(must(proto.Marshal(want)), wire.Options{})); dump(got) != dump(v) {
			t.Fatalf("from protobuf:\ngot  %s\nwant %s", dump(got), dump(v))
		}

		got := dynamicpb.NewMessage(descriptor)
		stable := rapid.Bool().Draw(t, "stable")
		if err := proto.Unmarshal(must(s.append(nil, v, wire.Options{Stable: stable})), got); err != nil {
			t.Fatal(err)
		}
		sortEntries(got)
		sortEntries(want)
		if !bytes.Equal(canonical(got), canonical(want)) {
			t.Fatalf("to protobuf:\ngot  %v\nwant %v", got, want)
		}
	})
}
