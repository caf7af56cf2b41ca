package reflection_test

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/apipb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// echoOf returns a method that takes and returns the named protobuf message.
func echoOf(name string, protos func(...string) []byte) *reflection.Method {
	text := "v1\ncall Echo " + name + " " + name + " - -\nn " + name
	return must(reflection.Local(&desc.Service{Name: "box.Mirror", Schema: text, Protos: protos})).Methods[0]
}

func TestProtobufMessagesLoseNothing(t *testing.T) {
	const unknown = "\x98\x06\x01" // field 99
	held := must(proto.Marshal(&anypb.Any{TypeUrl: "/google.protobuf.Empty", Value: []byte(unknown)}))
	lookalike := must(proto.Marshal(must(structpb.NewStruct(map[string]any{"@base64": "AA=="}))))
	for _, c := range []struct{ name, message, want string }{
		{"Mixin", "\x0a\x01a" + unknown, `{"name":"a","root":"","@unknown":"mAYB"}`},
		{"Api", "\x32\x03" + unknown, `{"@base64":"MgOYBgE="}`},
		{"Empty", unknown, `{"@base64":"mAYB"}`},
		{"Duration", "\x08\x01" + unknown, `{"@base64":"CAGYBgE="}`},
		{"Any", string(held), `{"@base64":`},
		{"Struct", string(lookalike), `{"@base64":"Ch`},
		{"Struct", "\x0a\x0e\x0a\x08@unknown\x12\x02\x20\x01", `{"@unknown":true}`},
	} {
		name := "google.protobuf." + c.name
		method := echoOf(name, protomsg.Descriptors("box.Mirror", name))
		text := must(method.ToJSON(schema.Response, []byte(c.message)))
		if back, err := method.FromJSON(schema.Request, text); !strings.HasPrefix(string(text), c.want) || string(back) != c.message {
			t.Errorf("%s %q shows as %s, want %s, and comes back as %q, %v", c.name, c.message, text, c.want, back, err)
		}
	}
}

func TestAMissingTypeIsAskedForOnceInAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked, protos := 0, protomsg.Descriptors("box.Mirror", "google.protobuf.Any")
		method := echoOf("google.protobuf.Any", func(inAny ...string) []byte {
			asked += len(inAny)
			return protos(inAny...)
		})
		for want := 1; want <= 2; want++ {
			for range 3 {
				must(method.ToJSON(schema.Response, must(proto.Marshal(&anypb.Any{TypeUrl: "/box.Missing"}))))
			}
			if asked != want {
				t.Errorf("asked %d times, want %d", asked, want)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestAScriptGetsOnlySoManyValues(t *testing.T) {
	const limit = 1 << 21
	ofProto := func(name string) *reflection.Method { return echoOf(name, protomsg.Descriptors("box.Mirror", name)) }
	numbers := must(reflection.Local(&desc.Service{Name: "box.Sum", Schema: "v1\ncall Echo List List - -\ns List 1:items:[]sint64"})).Methods[0]
	packed := func(n int) []byte { return protowire.AppendBytes([]byte{0x0a}, make([]byte, n)) }
	empties := func(n int) []byte { return bytes.Repeat([]byte{0x12, 0}, n) }
	for _, c := range []struct {
		method  *reflection.Method
		message func(n int) []byte
		of3     int // values, if n is 3
		tooMany int
	}{
		{numbers, packed, 4, limit},
		{ofProto("google.protobuf.SourceCodeInfo.Location"), packed, 6, limit},
		{ofProto("google.protobuf.Type"), empties, 39, limit / 10},
	} {
		if got := must(c.method.ToValue(schema.Response, c.message(3))).Count(); got != c.of3 {
			t.Errorf("%d values, want %d", got, c.of3)
		}
		if _, err := c.method.ToValue(schema.Response, c.message(c.tooMany)); !errors.Is(err, reflection.ErrManyValues) {
			t.Errorf("%d items: %v", c.tooMany, err)
		}
	}
}

func TestNestingDoesNotMultiplyTheWork(t *testing.T) {
	const depth = 500
	method := must(reflection.Local(&desc.Service{Name: "box.Chain", Schema: "v1\ncall Echo Link Link - -\ns Link 1:next:@Link:*struct 2:text:string"})).Methods[0]
	long := strings.Repeat("a", 1<<20)
	text := []byte(strings.Repeat(`{"next":`, depth) + `{"next":null,"text":"` + long + `"}` + strings.Repeat(`,"text":"b"}`, depth))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	back := must(method.ToJSON(schema.Response, must(method.FromJSON(schema.Request, text))))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 30*uint64(len(text)) || string(back) != string(text) {
		t.Errorf("%d bytes came back as %d, and took %d of memory", len(text), len(back), used)
	}
}

func TestNamesMayBeSpelledAsInGo(t *testing.T) {
	text := "v1\ncall Echo State State - -\ns State 1:tempu00E9rature:string 2:u03B4:string"
	method := must(reflection.Local(&desc.Service{Name: "box.Weather", Schema: text})).Methods[0]
	if got, err := method.FromJSON(schema.Request, []byte(`{"Température": "a", "Δ": "b"}`)); string(got) != "\x0a\x01a\x12\x01b" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnAddressOfFourBytesShowsAsText(t *testing.T) {
	method := must(reflection.Local(&desc.Service{Name: "box.Hosts", Schema: "v1\ncall Echo Host Host - -\ns Host 1:ip:string:text.net.IP"})).Methods[0]
	if got := must(method.ToJSON(schema.Response, []byte("\x0a\x88\x0010.0.0.1"))); string(got) != `{"ip":"10.0.0.1"}` {
		t.Errorf("got %s", got)
	}
}

func TestTextInProtobufBytesGetsANote(t *testing.T) {
	const uuid = `"123e4567-e89b-42d3-a456-426614174000"`
	for _, c := range []struct{ message, in, field string }{
		{"BytesValue", uuid, "value"},
		{"BytesValue", `"aGk="`, ""},
		{"BytesValue", `""`, ""},
		{"StringValue", uuid, ""},
		{"Option", `{"name": "test", "value": {"value": "1250", "@type": "/google.protobuf.BytesValue"}}`, "value"},
		{"FileOptions", `{"uninterpretedOption": [{"identifier_value": "test"}, {"string_value": "1250"}]}`, "string_value"},
		{"FileOptions", `{"uninterpreted_option": [{"stringValue": null}], "features": null}`, ""},
		{"Any", `{"@type": "/google.protobuf.UninterpretedOption", "stringValue": "test"}`, "string_value"},
		{"Struct", `{"fields": {"value": "test"}}`, ""},
	} {
		name := "google.protobuf." + c.message
		method := echoOf(name, protomsg.Descriptors("box.Mirror", name, "google.protobuf.BytesValue", "google.protobuf.UninterpretedOption"))
		var field string
		method.Service.Note = func(text string) { field, _, _ = strings.Cut(text, " holds bytes") }
		if must(method.FromJSON(schema.Request, []byte(c.in))); field != c.field {
			t.Errorf("%s %s has a note about %q, want %q", c.message, c.in, field, c.field)
		}
	}
}
