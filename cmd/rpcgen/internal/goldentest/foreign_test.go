package goldentest

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"go/token"
	"math"
	"net/http"
	"net/mail"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign/units"
)

func comesBack[T any](t *testing.T, codec wire.Codec[T], want T) {
	t.Helper()
	if got := must(codec.Unmarshal(must(codec.Marshal(want)))); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestHiddenStateTravelsThroughItsMethods(t *testing.T) {
	comesBack(t, foreign.HiddenCodec(), foreign.Hidden{})
	comesBack(t, foreign.HiddenCodec(), foreign.Hidden{
		Own: foreign.NewSecret("sesame"), Amount: units.Milli(250), Weight: units.Grams(7),
		Ticks:   map[string]units.Ticks{"none": {}, "some": units.NewTicks(3)},
		Invoice: units.Invoice{Total: units.Milli(-1), Note: "JSON would drop this"},
		Sealed:  []units.Sealed{units.NewSealed(9)},
	})
}

// anyValues has values of each type that an any can hold, by the type's field in the lock.
var anyValues = map[string][]any{
	"bool_value": {false, true}, "string_value": {"", "text"}, "number_value": {json.Number("1e400")},
	"float64_value": {0.0, math.Inf(-1)}, "float32_value": {float32(0), float32(0.1)},
	"int_value": {0, math.MinInt}, "int8_value": {int8(-128)}, "int16_value": {int16(-300)},
	"int32_value": {'x'}, "int64_value": {int64(math.MinInt64)},
	"uint_value": {uint(0)}, "uint8_value": {byte(255)}, "uint16_value": {uint16(65535)},
	"uint32_value": {uint32(math.MaxUint32)}, "uint64_value": {uint64(math.MaxUint64)},
	"complex64_value": {complex64(0), complex64(1i)}, "complex128_value": {2 - 3i},
	"bytes_value": {[]byte(nil), []byte{}, []byte{0xff}},
	"time_value":  {time.Time{}, time.Unix(0, 0).UTC(), time.Unix(5, 6).In(time.FixedZone("", 90))},
	"list_value":  {[]any(nil), []any{}, []any{nil, []any{}, 1}},
	"map_value":   {map[string]any(nil), map[string]any{}, map[string]any{"": nil, "a": map[string]any{"b": 1.5}}},
}

func TestAnyKeepsItsExactType(t *testing.T) {
	codec, lock := foreign.DocumentCodec(), compileLock(t, "foreign", "foreign.rpc.proto").Messages()
	if declared := lock.ByName("AnyValue").Fields().Len(); declared != len(anyValues) {
		t.Errorf("the lock declares %d types, and %d are tried", declared, len(anyValues))
	}
	comesBack(t, codec, foreign.Document{Fields: map[string]any{"nil": nil}, Items: []any{nil}})
	comesBack(t, codec, foreign.Document{Fields: map[string]any{}, Items: []any{}})
	for member, values := range anyValues {
		for _, v := range values {
			document := foreign.Document{
				Fields: map[string]any{"k": v}, Items: []any{v}, Pair: [2]foreign.Value{nil, v},
				Pages: []foreign.Page{{Notes: map[int][]any{1: {v}}}}, Arg: sql.Named("n", v),
			}
			comesBack(t, codec, document)

			message := dynamicpb.NewMessage(lock.ByName("Document"))
			if err := proto.Unmarshal(must(codec.Marshal(document)), message); err != nil {
				t.Fatal(err)
			}
			item := message.Get(fieldNamed(message, "items")).List().Get(0).Message()
			if got := item.WhichOneof(item.Descriptor().Oneofs().Get(0)); got == nil || string(got.Name()) != member {
				t.Errorf("by the lock, %#v is %v; want %s", v, got, member)
			}
		}
	}
}

func TestAnyIsStable(t *testing.T) {
	inner := map[string]any{}
	for _, key := range strings.Fields("a b c d e f g h i j k l") {
		inner[key] = key
	}
	document := foreign.Document{Items: []any{inner}}
	first := must(foreign.DocumentCodec().Marshal(document))
	for range 10 {
		if !bytes.Equal(must(foreign.DocumentCodec().Marshal(document)), first) {
			t.Fatal("equal values gave different bytes")
		}
	}
}

func TestOtherValuesInAnyAreErrorsWithThePath(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	for want, document := range map[string]foreign.Document{
		`field fields["b"][1]["c"]: a []string cannot`: {Fields: map[string]any{"a": 1, "b": []any{1, map[string]any{"c": []string{}}}}},
		`field pages[1].notes[7][0]: a time.Duration`:  {Items: []any{1}, Pages: []foreign.Page{{}, {Notes: map[int][]any{7: {time.Second}}}}},
		`field arg.value: a *int cannot`:               {Arg: sql.Named("n", (*int)(nil))},
		`field pair[1]: a uintptr cannot`:              {Pair: [2]foreign.Value{1, uintptr(1)}},
		"pointer cycle":                                {Fields: loop},
	} {
		wantError(t, encodeError(foreign.DocumentCodec(), document), want)
	}
}

func TestAnyKeepsToTheLimits(t *testing.T) {
	codec := foreign.DocumentCodec()
	shared := []any{strings.Repeat("x", 1<<10)}
	for range 40 {
		shared = []any{shared, shared}
	}
	if _, err := codec.Append(nil, foreign.Document{Items: shared}, wire.Options{MaxSize: 1 << 20}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("a value that doubles forty times: got %v", err)
	}

	const list, table, items = 5, 4, 2
	maps := bytes.Repeat(delimited(items, delimited(table, delimited(1))), 1<<16)
	if _, err := codec.Decode(maps, wire.Options{MaxSize: len(maps)}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("many small maps: got %v", err)
	}
	var deep []byte
	for range 5001 {
		deep = delimited(list, delimited(1, deep))
	}
	wantError(t, decodeError(codec, delimited(items, deep)), "nest more than")
	wantError(t, decodeError(codec, delimited(items, varint(8, 128))), "128 does not fit in int8")
	wantError(t, decodeError(codec, delimited(items, varint(99, 1))), "this program does not know")
}

func TestDirectives(t *testing.T) {
	codec := foreign.DirectedCodec()
	comesBack(t, codec, foreign.Directed{})
	comesBack(t, codec, foreign.Directed{
		Cookie: http.Cookie{Name: "id", Value: "7"},
		Zone:   time.UTC, Zones: []*time.Location{nil, time.UTC},
		From: mail.Address{Name: "Sales", Address: "sales@example.com"}, To: []*mail.Address{nil, {}, {Address: "@"}},
		Operators: [2]token.Token{token.ILLEGAL, token.FUNC},
	})
	comesBack(t, codec, foreign.Directed{Operators: [2]token.Token{token.ADD, token.ADD}})
	comesBack(t, foreign.ZoneCodec(), nil)
	comesBack(t, foreign.ZoneCodec(), time.UTC)

	if !wire.IsCustomized(foreign.CookieCodec()) || !wire.IsCustomized(foreign.ZoneCodec()) || !wire.IsCustomized(foreign.HiddenCodec()) {
		t.Error("an actor would copy these without their codecs")
	}
	if data := must(foreign.CookieCodec().Marshal(http.Cookie{Raw: "left out"})); len(data) > 0 {
		t.Errorf("a field that is left out gave %q", data)
	}
	if data := must(foreign.CookieCodec().Marshal(http.Cookie{Value: "7"})); !bytes.Contains(data, []byte("2:content")) {
		t.Errorf("%q does not announce the renamed, critical field", data)
	}
	if err := encodeError(codec, foreign.Directed{From: mail.Address{Address: "nobody"}}); !errors.Is(err, foreign.ErrNoHost) {
		t.Errorf("got %v, want the function's error", err)
	}
	wantError(t, decodeError(codec, must(codec.Marshal(foreign.Directed{Zone: time.FixedZone("Nowhere", 1)}))), "field zone: unknown time zone Nowhere")
}
