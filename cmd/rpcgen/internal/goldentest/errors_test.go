package goldentest

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
)

func varint(field protowire.Number, x int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(x))
}

func delimited(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func double(field protowire.Number, x float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, field, protowire.Fixed64Type), math.Float64bits(x))
}

func group(field protowire.Number, content []byte) []byte {
	return protowire.AppendGroup(protowire.AppendTag(nil, field, protowire.StartGroupType), field, content)
}

func decodeError[T any](codec wire.Codec[T], parts ...[]byte) error {
	_, err := codec.Unmarshal(slices.Concat(parts...))
	return err
}

func encodeError[T any](codec wire.Codec[T], v T) error {
	_, err := codec.Marshal(v)
	return err
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestBadBytesAreErrors(t *testing.T) {
	scalars, lists, arrays, maps := kinds.ScalarsCodec(), kinds.ListsCodec(), kinds.ArraysCodec(), kinds.MapsCodec()
	overlong := append(bytes.Repeat([]byte{0xff}, 9), 2)
	for want, err := range map[string]error{
		"field bool: 2 is not a bool":                     decodeError(scalars, varint(1, 2)),
		"field int8: 128 does not fit in int8":            decodeError(scalars, varint(3, 128)),
		"field int16: -32769 does not fit in int16":       decodeError(scalars, varint(4, -32769)),
		"field uint32: 18446744073709551615 does not fit": decodeError(scalars, varint(10, -1)),
		"field int: wire type 64-bit where varint":        decodeError(scalars, double(2, 1)),
		"field float32: wire type 64-bit where 32-bit":    decodeError(scalars, double(12, 1)),
		"field string: wire type varint where length":     decodeError(scalars, varint(16, 1)),
		"field time: wire type varint where length":       decodeError(scalars, varint(18, 1)),
		"field time.nanos: 1000000000 is not within":      decodeError(scalars, delimited(18, varint(2, 1e9))),
		"field digest: 3 bytes for an array of 4":         decodeError(scalars, delimited(24, []byte("abc"))),
		"field int64: a number has more than 64 bits":     decodeError(scalars, []byte{6 << 3}, overlong),
		"field bytes: the message is cut short":           decodeError(scalars, delimited(17, []byte("abc"))[:5]),
		"field 99: the message is cut short":              decodeError(scalars, group(99, nil)[:2]),
		"field 98: malformed field tag":                   decodeError(scalars, protowire.AppendTag(nil, 98, protowire.EndGroupType)),
		"malformed field tag":                             decodeError(scalars, []byte{0, 0}),

		"field levels: 256 does not fit in kinds.Level": decodeError(lists, delimited(2, protowire.AppendVarint(nil, 256))),
		"field ints: the message is cut short":          decodeError(lists, delimited(1, []byte{1, 0x80})),
		"field ints: a number has more than 64 bits":    decodeError(lists, delimited(1, overlong)),
		"field flags: byte 0x2 does not start a bool":   decodeError(lists, delimited(3, []byte{1, 2})),
		"field doubles: the message is cut short":       decodeError(lists, delimited(5, make([]byte, 12))),
		"field points.y: 40000 does not fit":            decodeError(lists, delimited(9), delimited(9, varint(2, 40000))),
		"field points.x: the message is cut short":      decodeError(lists, delimited(9, []byte{1 << 3, 0x80}), delimited(9, make([]byte, 9))),
		"field points: a nil pointer where a value":     decodeError(lists, delimited(9, varint(nilNumber, 1))),

		"field ints: 2 elements for an array of 3":   decodeError(arrays, delimited(1, []byte{1, 2})),
		"field ints: 4 elements for an array of 3":   decodeError(arrays, delimited(1, []byte{1, 2, 3}), varint(1, 4)),
		"field points: 3 elements for an array of 2": decodeError(arrays, delimited(7), delimited(7), delimited(7)),
		"field none: 1 elements for an array of 0":   decodeError(arrays, varint(11, 0)),

		"field by_float: a map key is or holds NaN":      decodeError(maps, delimited(3, double(1, math.NaN()))),
		"field by_point: two keys of a map encode alike": decodeError(maps, delimited(5), delimited(5, delimited(1))),

		"field main.9: a member of the union Shape": decodeError(kinds.DrawingCodec(), delimited(1, delimited(9))),
		"field word: bad word":                      decodeError(kinds.MarshalersCodec(), delimited(1, []byte("bad"))),
		"field word: decoding panicked: boom":       decodeError(kinds.MarshalersCodec(), delimited(1, []byte("boom"))),
	} {
		wantError(t, err, want)
	}
}

// A ring is a Shape that the generator never saw.
type ring struct{ kinds.Circle }

func TestValuesThatCannotComeBackAreErrors(t *testing.T) {
	now := time.Now()
	for want, err := range map[string]error{
		"a map key is or holds NaN":        encodeError(kinds.MapsCodec(), kinds.Maps{ByFloat: map[float64]bool{math.NaN(): true}}),
		"two keys of a map encode alike":   encodeError(kinds.MapsCodec(), kinds.Maps{ByTime: map[time.Time]int8{now: 1, now.Round(0): 2}}),
		"goldentest.ring is not a member":  encodeError(kinds.DrawingCodec(), kinds.Drawing{Main: ring{}}),
		"kinds.Word.MarshalText: bad word": encodeError(kinds.MarshalersCodec(), kinds.Marshalers{Word: kinds.NewWord("bad")}),
	} {
		wantError(t, err, want)
	}
	if err := encodeError(kinds.MarshalersCodec(), kinds.Marshalers{Word: kinds.NewWord("bad")}); !errors.Is(err, kinds.ErrBadWord) {
		t.Errorf("errors.Is does not find the marshaler's error in %v", err)
	}
}

func TestZeroValuesAreLeftOut(t *testing.T) {
	for _, s := range subjects {
		if data := must(s.append(nil, reflect.Zero(s.typ), wire.Options{})); len(data) > 0 {
			t.Errorf("the zero %s encodes as %x", s.typ, data)
		}
	}
	// These are zero, though their memory is not.
	empty := strings.Repeat("x", 2)[:0]
	words := must(kinds.MarshalersCodec().Marshal(kinds.Marshalers{Word: kinds.NewWord(empty)}))
	arrays := must(kinds.ArraysCodec().Marshal(kinds.Arrays{Names: [2]string{empty}}))
	if len(words)+len(arrays) > 0 {
		t.Errorf("got %x and %x", words, arrays)
	}
}

// Other encoders may write all of these.
func TestReadsEveryValidForm(t *testing.T) {
	got := must(kinds.ListsCodec().Unmarshal(slices.Concat(
		varint(1, -1), delimited(1, []byte{2, 3}), delimited(6, []byte("a")), varint(1, 4), delimited(1),
		double(5, 0.5), varint(3, 1), delimited(3, []byte{0x80, 0}),
		group(90, slices.Concat(group(90, varint(1, 7)), delimited(6, []byte("hidden")))), double(91, 1), varint(92, 1),
		delimited(6, []byte("b")),
	)))
	want := kinds.Lists{Ints: []int64{-1, 2, 3, 4}, Doubles: []float64{0.5}, Flags: []kinds.Flag{true, false}, Names: []kinds.Name{"a", "b"}}
	if dumpOf(&got) != dumpOf(&want) {
		t.Errorf("got  %s\nwant %s", dumpOf(&got), dumpOf(&want))
	}

	pointers := must(kinds.PointersCodec().Unmarshal(slices.Concat(
		varint(1, 1), varint(1, 2), delimited(6, varint(1, 3)), delimited(6, varint(2, 4)))))
	if *pointers.Int != 2 || *pointers.Point != (kinds.Point{X: 3, Y: 4}) {
		t.Errorf("the last number must win and messages must merge: %s", dumpOf(&pointers))
	}

	key := delimited(1, []byte("k"))
	counts := must(kinds.MapsCodec().Unmarshal(slices.Concat(
		delimited(1, key, varint(2, 1)), delimited(1, varint(2, 2), key), delimited(1)))).Counts
	if zero, ok := counts[""]; len(counts) != 2 || counts["k"] != 2 || zero != 0 || !ok {
		t.Errorf("the last entry must win, and an empty one holds zeros: %v", counts)
	}
}
