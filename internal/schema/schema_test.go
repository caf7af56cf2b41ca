package schema_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/internal/schema"
)

const store = `v1
call Get GetRequest GetResponse - -
p GetRequest 1:key:string
p GetResponse 1:result:@Item
s Item 1:name:string 2:level:int32:int8 3:parts:[]@Item:[]*struct 4:stock:{}@Stock 5:made:@Time 6:sizes:[]double 7:wait:int64:duration 8:old:%Old
w Stock 1:key:int64 2:value:bool
t Time 1:seconds:int64 2:nanos:int32 3:offset:sint64
n Old 1:n:sint32 2:mood:int32::Mood
e Mood 0:CALM:int32 -1:SAD:int32
send Touch TouchRequest - - -
p TouchRequest
call Watch GetRequest - - Item:*struct`

func method(t testing.TB, service, name string) []byte {
	t.Helper()
	description, err := schema.Method(service, name)
	if err != nil {
		t.Fatal(err)
	}
	return description
}

func TestDecodeReadsWhatEncodeWrites(t *testing.T) {
	methods, err := schema.Decode(store)
	if err != nil {
		t.Fatal(err)
	}
	if got := schema.Encode(methods); got != store {
		t.Errorf("got\n%s\nwant\n%s", got, store)
	}
}

func TestMethodKeepsOnlyWhatItReaches(t *testing.T) {
	if got, want := string(method(t, store, "Touch")), "v1\nsend Touch TouchRequest - - -\np TouchRequest"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := schema.Method(store, "Put"); err == nil {
		t.Error("found a method that the service lacks")
	}
}

func TestCompatible(t *testing.T) {
	for _, c := range []struct {
		name, method string
		edits        []string // old and new text, for the callee
		want         string
	}{
		{"same", "Get", nil, ""},
		{"field added", "Get", []string{"1:name:string", "9:extra:bool 1:name:string"}, ""},
		{"field removed", "Get", []string{" 1:name:string", ""}, ""},
		{"type renamed", "Get", []string{"Item", "Thing"}, ""},
		{"parameter renamed", "Get", []string{"1:key:string", "1:id:string"}, ""},
		{"field recased", "Get", []string{"1:name:", "1:Name:"}, ""},
		{"later additions to the format", "Get", []string{"1:name:string", "1:name:string:::more", "GetResponse - -", "GetResponse - - more\nnote more"}, ""},
		{"a .proto goes by numbers", "Get", []string{"s Item 1:name:", "n Item 1:title:", "int32:int8", "int32"}, ""},
		{"an enum grows", "Get", []string{"-1:SAD:", "1:GLAD:int32 -1:BLUE:"}, ""},
		{"a .proto field gives up its name", "Get", []string{"1:n:sint32", "1:deprecated_n:sint32 3:n:string"}, ""},
		{"a .proto field moves", "Get", []string{"1:n:sint32", "1:m:sint32 3:n:sint32"}, "old.n has number 1 for the caller and 3"},
		{"an enum value moves", "Get", []string{"-1:SAD:", "1:SAD:"}, "old.mood.SAD has number -1 for the caller and 1"},
		{"type", "Get", []string{"1:name:string", "1:name:bytes"}, "field response.result.name is string for the caller and bytes for the callee"},
		{"type in a .proto", "Get", []string{"s Item 1:name:string", "n Item 1:name:bool"}, "response.result.name is string"},
		{"width", "Get", []string{"int32:int8", "int32"}, "response.result.level is int8 for the caller and int32"},
		{"repeated", "Get", []string{"1:key:string", "1:key:[]string"}, "request.key is string for the caller and []string"},
		{"map value", "Get", []string{"2:value:bool", "2:value:string"}, "stock is map[int64]bool for the caller and map[int64]string"},
		{"number", "Get", []string{"1:name:", "9:name:"}, "name has number 1 for the caller and 9"},
		{"number reused", "Get", []string{"1:name:", "1:title:"}, "title has number 1 for the callee, which is name for the caller"},
		{"union", "Get", []string{"s Item", "u Item"}, "response.result is struct for the caller and union"},
		{"stream item", "Watch", []string{"Item:*struct", "Item"}, "field out is *struct for the caller and struct"},
		{"shape", "Touch", []string{"send Touch TouchRequest -", "call Touch TouchRequest TouchRequest"}, "one-way for the caller and unary"},
	} {
		t.Run(c.name, func(t *testing.T) {
			caller, callee := method(t, store, c.method), method(t, strings.NewReplacer(c.edits...).Replace(store), c.method)
			err := schema.Compatible(caller, callee)
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if back := schema.Compatible(callee, caller); (back == nil) != (err == nil) {
				t.Errorf("one way gives %v and the other %v", err, back)
			}
		})
	}
}

// ring returns a method whose messages form a cycle of n.
func ring(n int) []byte {
	text := []byte("v1\ncall M M0 M0 - -")
	for i := range n {
		text = fmt.Appendf(text, "\ns M%d 1:next:@M%d", i, (i+1)%n)
	}
	return text
}

func TestCompatibleRefusesWhatItCannotRead(t *testing.T) {
	for want, caller := range map[string][]byte{
		"upgrade rpcgen": []byte("v2\n"),
		"malformed":      []byte("v1\ncall M Missing - - -"),
		"over the limit": make([]byte, 9<<20),
		"too unlike":     ring(5003), // with the other ring, 25 million pairs
	} {
		if err := schema.Compatible(caller, ring(4999)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := schema.Compatible(ring(50_000), ring(50_000)); err != nil {
		t.Errorf("a large schema against itself: %v", err)
	}
}

func nested(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func varint(number protowire.Number, value int64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value)))
}

func TestFormat(t *testing.T) {
	watch := method(t, store, "Watch")
	entry := func(key int64) string { return nested(4, varint(1, key), varint(2, 1)) }
	double := string(protowire.AppendFixed64(nil, math.Float64bits(1.5)))
	for want, message := range map[string]string{
		`{}`:                                "",
		`{name:"a\n\xff" level:-3}`:         varint(2, -3) + nested(1, "a\n\xff"),
		`{parts:[{name:"x"} nil]}`:          nested(3, nested(1, "x")) + nested(3, varint(schema.NilNumber, 1)),
		`{stock:{-1:true 2:true 300:true}}`: entry(300) + entry(-1) + entry(2),
		`{made:1970-01-01T01:00:01+01:00}`:  nested(5, varint(1, 1), varint(3, 7200)),
		`{sizes:[1.5 1.5] wait:2s}`:         nested(6, double, double) + varint(7, 2e9),
		`{old:{n:-1} 77:?}`:                 "\x43" + varint(1, 1) + "\x44" + varint(77, 1),
		`<2 malformed bytes>`:               "\x0a\x05",
	} {
		if got := schema.Format(watch, schema.Out, []byte(message)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	deep := ""
	for range 1000 {
		deep = nested(3, deep)
	}
	if got := schema.Format(watch, schema.Out, []byte(deep)); len(got) > 515 || !strings.HasSuffix(got, "...") {
		t.Errorf("a deep message gives %d bytes: %s", len(got), got)
	}
}

func FuzzCompatible(f *testing.F) {
	f.Add(method(f, store, "Get"), method(f, store, "Watch"))
	f.Add(method(f, store, "Get"), method(f, store, "Get"))
	f.Add(ring(2), ring(3))
	f.Fuzz(func(t *testing.T, caller, callee []byte) {
		err := schema.Compatible(caller, callee)
		if text := fmt.Sprint(err); len(text) > 32<<10 || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("unfit for a log: %q", text)
		}
	})
}

func FuzzFormat(f *testing.F) {
	f.Add(method(f, store, "Watch"), uint8(schema.Out), []byte(nested(3, nested(4, varint(1, 1)), nested(5), nested(6, "12345678"))+"\x43\x44"))
	f.Fuzz(func(t *testing.T, method []byte, part uint8, message []byte) {
		line := schema.Format(method, schema.Part(part), message)
		if len(line) > 515 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("not one short line: %q", line)
		}
	})
}
