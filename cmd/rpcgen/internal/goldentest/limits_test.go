package goldentest

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
	v1 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v1"
	"github.com/rpcgen/rpcgen/testdata/golden/protos"
)

const maxDepth = 10_000

func chain(depth int) kinds.Tree {
	tree := kinds.Tree{Text: "end"}
	for range depth - 1 {
		tree = kinds.Tree{Next: new(tree)}
	}
	return tree
}

func TestDepthLimit(t *testing.T) {
	codec := kinds.TreeCodec()
	data := must(codec.Marshal(chain(maxDepth)))
	depth := 0
	for tree := new(must(codec.Unmarshal(data))); tree != nil; tree = tree.Next {
		depth++
	}
	if depth != maxDepth {
		t.Errorf("decoded %d levels, want %d", depth, maxDepth)
	}
	// Deep levels have padded lengths.
	dynamic := dynamicpb.NewMessage(compileLock(t, "kinds", "kinds.rpc.proto").Messages().ByName("Tree"))
	if err := proto.Unmarshal(data, dynamic); err != nil {
		t.Errorf("protobuf cannot read a deep message: %v", err)
	}

	const tooDeep = "nest more than 10000 deep"
	wantError(t, encodeError(codec, chain(maxDepth+1)), tooDeep)
	err := decodeError(codec, delimited(2, data))
	if wantError(t, err, tooDeep); err != nil && len(err.Error()) > 200 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
	wantError(t, decodeError(codec, bytes.Repeat(protowire.AppendTag(nil, 9, protowire.StartGroupType), 1<<20)), tooDeep)
}

func TestLargeValuesStayOffTheStack(t *testing.T) {
	var fat kinds.Fat
	for range maxDepth/2 - 1 {
		fat.Cargo = kinds.Crate{Cargo: fat.Cargo}
	}
	var deep kinds.Fat
	for range maxDepth - 2 {
		deep = kinds.Fat{Next: new(deep)}
	}
	// Overflowing this ends the test binary.
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 20))
	for _, v := range []kinds.Fat{fat, deep, {ByID: map[int]kinds.Slab{1: {Cargo: kinds.Slab{Bytes: [60000]byte{1}}}, 2: {}}}} {
		data := must(kinds.FatCodec().Append(nil, v, wire.Options{}))
		if got := must(kinds.FatCodec().Unmarshal(data)); !bytes.Equal(must(kinds.FatCodec().Marshal(got)), data) {
			t.Error("the value changed")
		}
	}
}

func TestCyclesAreErrors(t *testing.T) {
	wide := &kinds.Tree{}
	wide.Links = slices.Repeat([]*kinds.Tree{wide}, 1<<20)
	indexed := &kinds.Tree{}
	indexed.Index = map[string]*kinds.Tree{"a": indexed, "b": indexed}
	trie := kinds.Trie{}
	trie['a'] = trie
	list := &structpb.ListValue{}
	list.Values = []*structpb.Value{structpb.NewListValue(list)}
	for _, err := range []error{
		encodeError(kinds.TreeCodec(), *wide),
		encodeError(kinds.TreeCodec(), *indexed),
		encodeError(kinds.TrieCodec(), trie),
		encodeError(protos.DocumentCodec(), protos.Document{Body: list.Values[0]}),
	} {
		wantError(t, err, "pointer cycle")
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Each of these small values stands for terabytes.
func TestEncodingStopsAtTheSizeLimit(t *testing.T) {
	const limit = 1 << 20
	options := wire.Options{MaxSize: limit}
	tree, value := &kinds.Tree{}, structpb.NewNullValue()
	for range 60 {
		tree = &kinds.Tree{Links: []*kinds.Tree{tree, tree}}
		value = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{value, value}})
	}
	_, shared := kinds.TreeCodec().Append(nil, *tree, options)
	_, protobuf := protos.DocumentCodec().Append(nil, protos.Document{Body: value}, options)
	_, names := kinds.ListsCodec().Append(nil, kinds.Lists{Names: slices.Repeat([]kinds.Name{kinds.Name(strings.Repeat("x", limit-9))}, 1<<20)}, options)
	_, numbers := kinds.ListsCodec().Append(nil, kinds.Lists{Cube: [][][]uint16{slices.Repeat([][]uint16{make([]uint16, limit/2)}, 1<<20)}}, options)
	for i, err := range []error{shared, protobuf, names, numbers} {
		if !errors.Is(err, wire.ErrTooLarge) {
			t.Errorf("value %d: got %v, want ErrTooLarge", i, err)
		}
	}
}

func TestDecodingMemoryIsBounded(t *testing.T) {
	const limit = 1 << 20
	flood := func(piece ...[]byte) []byte {
		joined := slices.Concat(piece...)
		return bytes.Repeat(joined, (limit-16)/len(joined))
	}
	var wideEntries, scatteredEntries []byte
	for i := range int64(limit / 16) {
		wideEntries = append(wideEntries, delimited(3, varint(1, i))...)
		scatteredEntries = append(append(scatteredEntries, delimited(9, varint(1, i))...), varint(15, 0)...)
	}
	heavy, lists := subjectOf(kinds.HeavyCodec()), subjectOf(kinds.ListsCodec())
	for name, c := range map[string]struct {
		subject subject
		data    []byte
	}{
		"large elements":       {heavy, flood(delimited(1))},
		"scattered elements":   {heavy, flood(delimited(1), varint(15, 0))},
		"pointers":             {heavy, flood(delimited(2))},
		"large map values":     {heavy, wideEntries},
		"small maps":           {heavy, flood(delimited(4, delimited(1)))},
		"scattered entries":    {subjectOf(kinds.MapsCodec()), scatteredEntries},
		"unpacked numbers":     {lists, flood(varint(1, 0))},
		"time zones":           {lists, flood(delimited(8, varint(3, 2)))},
		"strings of odd sizes": {lists, flood(delimited(6, make([]byte, 64)), delimited(6, make([]byte, 65)))},
		"union members":        {subjectOf(kinds.DrawingCodec()), flood(delimited(1, delimited(4)))},
		"unknown fields":       {subjectOf(v1.EnvelopeCodec()), flood(varint(15, 0))},
		"protobuf messages":    {subjectOf(protos.DocumentCodec()), delimited(2, delimited(6, flood(delimited(1))))},
	} {
		var err error
		used := allocated(func() { _, err = c.subject.decode(c.data, wire.Options{MaxSize: limit}) })
		if err != nil && (!errors.Is(err, wire.ErrTooLarge) || len(c.data) > limit) {
			t.Errorf("%s: %v", name, err)
		}
		// The allocator rounds sizes up by as much as an eighth.
		if used > 9*limit {
			t.Errorf("%s: decoding allocated %.1f times the size limit", name, float64(used)/limit)
		}
	}
}

func TestKeptStringsPinLittle(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	check := func(limit int64, keep int, names ...kinds.Name) {
		data, kept := must(kinds.ListsCodec().Marshal(kinds.Lists{Names: names})), make([]kinds.Name, 20_000)
		before := live()
		for i := range kept {
			kept[i] = must(kinds.ListsCodec().Unmarshal(data)).Names[keep]
		}
		const noise = 4
		if each := (live() - before) / int64(len(kept)); each > limit+noise {
			t.Errorf("string %d of %d keeps %d bytes, want at most %d", keep, len(names), each, limit)
		}
		runtime.KeepAlive(kept)
	}
	const id = "12345678"
	long := kinds.Name(make([]byte, 300))
	check(16, 0, id, long)
	check(16, 1, long, id, long)
	check(64, 0, slices.Repeat([]kinds.Name{id}, 40)...)
	check(64, 20, slices.Repeat([]kinds.Name{id}, 40)...)
}

func TestAllocations(t *testing.T) {
	buf := make([]byte, 0, 1<<16)
	check := func(name string, want float64, f func()) {
		if got := testing.AllocsPerRun(20, f); got != want {
			t.Errorf("%s: %v allocations, want %v", name, got, want)
		}
	}
	scalars := kinds.Scalars{Int: 1, String: "one", Name: "two", Large: 1i}
	lists := kinds.Lists{Ints: make([]int64, 500), Points: make([]kinds.Point, 500)}
	arrays := kinds.Arrays{Ints: [3]int32{1}, Points: [2]kinds.Point{{X: 1}}}
	maps := kinds.Maps{Counts: map[string]int{"a": 1, "b": 2}}
	deep, drawing := chain(100), kinds.Drawing{Main: kinds.Circle{Radius: 1000}}
	check("encoding", 0, func() {
		must(kinds.ScalarsCodec().Append(buf, scalars, wire.Options{}))
		must(kinds.ListsCodec().Append(buf, lists, wire.Options{}))
		must(kinds.ArraysCodec().Append(buf, arrays, wire.Options{}))
		must(kinds.MapsCodec().Append(buf, maps, wire.Options{}))
		must(kinds.TreeCodec().Append(buf, deep, wire.Options{}))
		must(kinds.DrawingCodec().Append(buf, drawing, wire.Options{}))
	})

	data := must(kinds.ScalarsCodec().Marshal(scalars))
	check("decoding two strings", 1, func() { must(kinds.ScalarsCodec().Unmarshal(data)) })
	data = must(kinds.ListsCodec().Marshal(lists))
	check("decoding two lists", 2, func() { must(kinds.ListsCodec().Unmarshal(data)) })
	data = must(kinds.DrawingCodec().Marshal(drawing))
	check("decoding a union", 1, func() { must(kinds.DrawingCodec().Unmarshal(data)) })
	data = must(kinds.ArraysCodec().Marshal(arrays))
	check("decoding arrays", 0, func() { must(kinds.ArraysCodec().Unmarshal(data)) })
}
