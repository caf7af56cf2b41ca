package goldentest

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
	v2 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v2"
)

var (
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 7, time.FixedZone("", -5*3600))
	epoch = time.Unix(0, 0).UTC()
)

var storedValues = map[string]any{
	"Scalars": kinds.Scalars{
		Bool: true, Int: -1, Int8: math.MinInt8, Int16: 300, Int32: math.MinInt32, Int64: math.MaxInt64,
		Uint: 1, Uint8: 255, Uint16: 65535, Uint32: math.MaxUint32, Uint64: math.MaxUint64,
		Float32: 1.5, Float64: math.Copysign(0, -1), Small: 1 + 2i, Large: -3i,
		String: "caf\xe9", Bytes: []byte{0}, Time: noon, Duration: -time.Minute,
		Flag: true, Ratio: 0.25, Name: "n", Blob: kinds.Blob("b"), Digest: kinds.Digest{1, 2, 3, 4}, Date: kinds.Date(epoch),
	},
	"Lists": kinds.Lists{
		Ints: []int64{0, -1, 300}, Levels: []kinds.Level{200}, Flags: []kinds.Flag{false, true},
		Ratios: []kinds.Ratio{1}, Doubles: []float64{2}, Names: []kinds.Name{"", "a"}, Blobs: [][]byte{nil, {1}},
		Times: []time.Time{{}, epoch}, Points: []kinds.Point{{}, {X: 1}}, Maybe: []*kinds.Point{nil, {}},
		Numbers: []*int32{nil, new(int32(0))}, Cube: [][][]uint16{nil, {nil, {1}}},
	},
	"Arrays": kinds.Arrays{
		Ints: [3]int32{0, 1}, Names: [2]string{"", "a"}, Points: [2]kinds.Point{1: {Y: 2}},
		Maybe: [2]*kinds.Point{{}}, Square: [2][2]bool{1: {true}}, Behind: &[2]int8{},
	},
	"Pointers": kinds.Pointers{
		Int: new(0), String: new(""), Time: &time.Time{}, Point: &kinds.Point{}, Twice: new(*uint8),
		List: new([]string), Empty: &struct{}{},
	},
	"Maps": kinds.Maps{
		Counts: map[string]int{"": 0, "b": 2, "aa": 1}, ByDigest: map[kinds.Digest]*kinds.Point{{}: nil, {1}: {}},
		ByPoint: map[kinds.Point][]string{{X: 1}: {"a"}}, ByTime: map[time.Time]int8{epoch: 1},
		Nested: map[int8]map[kinds.Name]kinds.Point{-1: {"a": {}}}, Set: map[uint32]struct{}{7: {}},
	},
	"Marshalers": kinds.Marshalers{Word: kinds.NewWord("w"), Addr: netip.MustParseAddr("10.0.0.1"), Big: big.NewInt(-12)},
	"Drawing": kinds.Drawing{
		Main:   kinds.Circle{Radius: 2},
		Others: []kinds.Shape{nil, kinds.Label(""), (*kinds.Polygon)(nil), &kinds.Circle{}, kinds.Path{{}}},
	},
	"Tree":  chain(80),
	"Entry": v2.Entry{Account: "a", Currency: "EUR"},
}

// Users keep marshaled messages, so every release must read testdata/stored.txt
// as it is. Lines may be added to it, and never changed.
func TestStoredMessages(t *testing.T) {
	codecs := map[string]subject{"Entry": subjectOf(v2.EntryCodec())}
	for _, s := range subjects {
		codecs[s.typ.Name()] = s
	}
	stored := map[string][]byte{}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/stored.txt")))) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		stored[name] = must(hex.DecodeString(digits))
	}
	for name, value := range storedValues {
		want := reflect.ValueOf(value)
		if got := must(codecs[name].decode(stored[name], wire.Options{})); dump(got) != dump(want) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, dump(got), dump(want))
		}
		// Users may also compare or hash what Marshal returns.
		if data := must(codecs[name].append(nil, want, wire.Options{Stable: true})); !bytes.Equal(data, stored[name]) {
			t.Errorf("the encoding is now\n%s %x", name, data)
		}
	}
}
