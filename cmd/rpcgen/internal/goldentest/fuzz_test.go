package goldentest

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
	v1 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v1"
	"github.com/rpcgen/rpcgen/testdata/golden/protos"
)

// FuzzDecode gives any bytes to each decoder. What one accepts must encode, and
// then decode and encode to the same bytes.
func FuzzDecode(f *testing.F) {
	for i, s := range subjects {
		for seed := range 3 {
			v := rapid.Custom(s.draw).Example(seed)
			if data := must(s.append(nil, v, wire.Options{})); len(data) < 2000 {
				f.Add(uint8(i), data)
			}
		}
	}
	document := protos.Document{
		History: []*timestamppb.Timestamp{{Seconds: 1}, nil},
		Body:    must(structpb.NewValue(map[string]any{"a": []any{1, "b"}})),
	}
	f.Add(uint8(len(subjects)), must(protos.DocumentCodec().Marshal(document)))
	all := append(slices.Clone(subjects),
		subjectOf(protos.DocumentCodec()), subjectOf(v1.EnvelopeCodec()), subjectOf(kinds.HeavyCodec()))

	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		s, stable := all[int(which)%len(all)], wire.Options{Stable: true}
		v, err := s.decode(data, wire.Options{MaxSize: 1 << 16})
		if err != nil {
			if !v.IsZero() {
				t.Fatalf("a value came with the error %v", err)
			}
			return
		}
		first, err := s.append(nil, v, stable)
		if err != nil {
			if s.typ == reflect.TypeFor[kinds.Maps]() && strings.Contains(err.Error(), "encode alike") {
				return // pointers as keys differ whatever they point to
			}
			t.Fatal(err)
		}
		if second := must(s.append(nil, must(s.decode(first, stable)), stable)); !bytes.Equal(first, second) {
			t.Fatalf("the encoding changed:\n%x\n%x", first, second)
		}
	})
}
