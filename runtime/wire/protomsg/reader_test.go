package protomsg_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg/internal/testpb"
)

// randomFields encodes fields of a message in any order, some of them many times.
// Now and then one is unknown, has another wire type or is not UTF-8.
func randomFields(r *rand.Rand, message protoreflect.MessageDescriptor, depth int) (b []byte) {
	for range r.IntN(12) {
		fd := message.Fields().Get(r.IntN(message.Fields().Len()))
		times := 1
		if r.IntN(10) == 0 {
			times = r.IntN(40 >> (2 * min(depth, 2)))
		}
		for range times {
			b = appendRandomField(b, r, fd, depth)
		}
	}
	return b
}

func appendRandomField(b []byte, r *rand.Rand, fd protoreflect.FieldDescriptor, depth int) []byte {
	number, x := fd.Number(), r.Uint64()>>r.IntN(64)
	switch kind := fd.Kind().String(); {
	case r.IntN(200) == 0:
		return protowire.AppendGroup(protowire.AppendTag(b, number, protowire.StartGroupType), number, delimited(1, nil))
	case r.IntN(50) == 0:
		return protowire.AppendVarint(protowire.AppendTag(b, number+protowire.Number(r.IntN(2)*100), protowire.VarintType), x)
	case kind == "int32" && fd.IsList() && r.IntN(2) == 0:
		return append(b, delimited(number, bytes.Repeat(protowire.AppendVarint(nil, x), r.IntN(4)))...)
	case kind == "message" && depth < 3 && !fd.IsMap():
		return append(b, delimited(number, randomFields(r, fd.Message(), depth+1))...)
	case kind == "message":
		return append(b, delimited(number, nil)...)
	case kind == "string", kind == "bytes":
		text := strings.Repeat(string(rune('a'+r.IntN(200))), r.IntN(1<<r.IntN(9)))
		if r.IntN(2000) == 0 {
			text += "\xff"
		}
		return append(b, delimited(number, []byte(text))...)
	case kind == "float", strings.HasSuffix(kind, "fixed32"):
		return protowire.AppendFixed32(protowire.AppendTag(b, number, protowire.Fixed32Type), uint32(x))
	case kind == "double", strings.HasSuffix(kind, "fixed64"):
		return protowire.AppendFixed64(protowire.AppendTag(b, number, protowire.Fixed64Type), x)
	}
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), x)
}

// decodesLikeProto compares the two decoders on data, and reports whether they accept it.
func decodesLikeProto[T any, P interface {
	*T
	proto.Message
}](t *testing.T, data []byte) bool {
	t.Helper()
	want, input := P(new(T)), bytes.Clone(data)
	wantErr := proto.Unmarshal(data, want)
	got, err := protomsg.Codec[T, P]().Unmarshal(input)
	clear(input)
	if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
		t.Fatalf("%x as %T: got %v, %v; want %v, %v", data, want, got, err, want, wantErr)
	}
	return err == nil
}

func plain() protoreflect.MessageDescriptor { return new(testpb.Plain).ProtoReflect().Descriptor() }
func mixed() protoreflect.MessageDescriptor { return new(testpb.Mixed).ProtoReflect().Descriptor() }

func TestDecodingAgreesWithPackageProto(t *testing.T) {
	const rounds = 150
	r, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		p, m := randomFields(r, plain(), 0), randomFields(r, mixed(), 0)
		if decodesLikeProto[testpb.Plain](t, p) && decodesLikeProto[testpb.Mixed](t, m) {
			accepted++
		}
		decodesLikeProto[testpb.Plain](t, p[:r.IntN(len(p)+1)])
		decodesLikeProto[testpb.Mixed](t, append(m, p...))
	}
	if accepted < rounds/2 || accepted == rounds {
		t.Errorf("%d of %d inputs are valid: the test needs both kinds", accepted, rounds)
	}
}

func FuzzDecode(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 10 {
		f.Add(randomFields(r, plain(), 2))
		f.Add(randomFields(r, mixed(), 2))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decodesLikeProto[testpb.Plain](t, data)
		decodesLikeProto[testpb.Mixed](t, data)
	})
}

func TestShortStringsShareAllocations(t *testing.T) {
	const n = 1000
	data := bytes.Repeat(delimited(3, delimited(10, []byte("some text"))), n)
	codec := protomsg.Codec[testpb.Mixed]()
	if allocations := testing.AllocsPerRun(5, func() { _, _ = codec.Unmarshal(data) }); allocations > n+n/4 {
		t.Errorf("%v allocations for %d messages", allocations, n)
	}
}

func TestAKeptValueKeepsAboutItsOwnSize(t *testing.T) {
	id, codec := []byte("12345678"), protomsg.Codec[testpb.Plain]()
	many := func(field []byte) []byte { return bytes.Repeat(field, 40) }
	for name, c := range map[string]struct {
		data  []byte
		keep  func(*testpb.Plain) any
		limit uintptr
	}{
		"a lone string":     {slices.Concat(delimited(10, id), delimited(11, make([]byte, 300))), func(m *testpb.Plain) any { return unsafe.StringData(m.Text) }, 16},
		"a string of many":  {many(delimited(14, id)), func(m *testpb.Plain) any { return unsafe.StringData(m.Texts[20]) }, 64},
		"bytes of many":     {many(delimited(15, id)), func(m *testpb.Plain) any { return &m.Blobs[20][0] }, 16},
		"a message of many": {many(delimited(13, delimited(10, id))), func(m *testpb.Plain) any { return m.Children[20] }, unsafe.Sizeof(testpb.Plain{})*9/8 + 64},
	} {
		live := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		kept := make([]any, 4000)
		before := live()
		for i := range kept {
			m, err := codec.Unmarshal(c.data)
			if err != nil {
				t.Fatal(err)
			}
			kept[i] = c.keep(m)
		}
		const noise = 16
		if each := (live() - before) / int64(len(kept)); each > int64(c.limit)+noise {
			t.Errorf("%s keeps %d bytes, want at most %d", name, each, c.limit)
		}
		runtime.KeepAlive(kept)
	}
}

func TestDepthLimitOfPlainMessages(t *testing.T) {
	for _, number := range []protowire.Number{12, 13} {
		var data []byte
		for range 9999 {
			data = delimited(number, data)
		}
		codec := protomsg.Codec[testpb.Plain]()
		if _, err := codec.Unmarshal(data); err != nil {
			t.Error(err)
		}
		_, err := codec.Unmarshal(delimited(number, data))
		wantError(t, err, "10000 deep")
	}
}

func TestMessagesShareTheMemoryLimit(t *testing.T) {
	// The worst case for each of these fits, and that for all of them does not.
	codec, options := field[testpb.Plain](), wire.Options{MaxSize: 1 << 20}
	light := delimited(1, delimited(10, bytes.Repeat([]byte("x"), 1000)))
	heavy := delimited(1, bytes.Repeat(delimited(13, nil), 500))
	if _, err := codec.Decode(bytes.Repeat(light, 1000), options); err != nil {
		t.Error(err)
	}
	if _, err := codec.Decode(bytes.Repeat(heavy, 1000), options); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func allocatedBy(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestManySmallMessagesAreChargedWhatTheyTake(t *testing.T) {
	d := wire.NewDecoder(bytes.Repeat(delimited(1, delimited(1, []byte("ab"))), 10_000), wire.Options{})
	budget := d.MemoryLeft()
	var list []*wrapperspb.StringValue
	allocated := allocatedBy(func() {
		for d.Next() {
			protomsg.Read(d, wire.New(d, wire.Add(d, &list)))
		}
	})
	if charged := budget - d.MemoryLeft(); allocated > 2*charged {
		t.Errorf("%d bytes were allocated, and %d charged", allocated, charged)
	}
}

func wantLinear[P proto.Message](t *testing.T, codec wire.Codec[P], data []byte, list func(P) []int32) {
	t.Helper()
	var got P
	var err error
	if allocated := allocatedBy(func() { got, err = codec.Unmarshal(data) }); err != nil || allocated > 1000*pieces {
		t.Fatalf("%x...: %d bytes were allocated (error: %v)", data[:12], allocated, err)
	}
	if !slices.Equal(list(got), slices.Repeat([]int32{1, 300}, pieces)) {
		t.Errorf("%x...: the list changed", data[:12])
	}
}

const pieces = 5000

func TestAListInManyPiecesIsNotCopiedForEach(t *testing.T) {
	numbers := protowire.AppendVarint([]byte{1}, 300)
	piece, many := delimited(4, numbers), func(b ...[]byte) []byte { return bytes.Repeat(slices.Concat(b...), pieces) }
	codec := protomsg.Codec[testpb.Mixed]()
	wantLinear(t, codec, many(piece), (*testpb.Mixed).GetNumbers)
	wantLinear(t, codec, many(piece, delimited(1, nil)), (*testpb.Mixed).GetNumbers)
	wantLinear(t, field[testpb.Mixed](), many(delimited(1, piece)), (*testpb.Mixed).GetNumbers)
	wantLinear(t, codec, many(delimited(8, piece)), func(m *testpb.Mixed) []int32 { return m.GetChild().GetNumbers() })
	wantLinear(t, codec, delimited(5, many(piece)), func(m *testpb.Mixed) []int32 { return m.GetChildren()[0].GetNumbers() })
	wantLinear(t, protomsg.Codec[descriptorpb.FileDescriptorProto](), many(delimited(10, numbers)), (*descriptorpb.FileDescriptorProto).GetPublicDependency)

	if decodesLikeProto[testpb.Mixed](t, append(bytes.Repeat(piece, 200), delimited(4, numbers[:2])...)) {
		t.Error("a piece that is cut short was accepted")
	}
}
