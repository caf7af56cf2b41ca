package goldentest

import (
	"context"
	"encoding/json"
	"go/token"
	"net/mail"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign/units"
)

var kindsService = sync.OnceValue(func() *reflection.Service { return serviceOf("kinds") })

// serviceOf has a method for each stored message of a golden package, which streams it.
func serviceOf(golden string) *reflection.Service {
	pkg := must(gosource.Load(context.Background(), gosource.Config{Dir: "../../../../testdata/golden/" + golden}, "."))[0]
	service := &idl.Service{Name: "Kinds"}
	empty := &idl.Type{Kind: idl.Nested, Message: &idl.Message{Name: "Nothing", Form: idl.Tuple}}
	for _, c := range pkg.Files[0].Codecs {
		service.Methods = append(service.Methods, &idl.Method{Name: c.Name, Request: empty, Out: c.Body})
	}
	pkg.Files[0].Services = append(pkg.Files[0].Services, service)
	must(lock.Apply(pkg, must(lock.Find(pkg.Dir)), false))
	return must(reflection.Local(&desc.Service{Name: service.FullName, Schema: service.Schema, Source: pkg.Lock}))
}

func TestValuesComeBackFromJSON(t *testing.T) {
	service := kindsService()
	forRandomValues(t, func(t *rapid.T, s subject, v reflect.Value) {
		method := service.Method(s.typ.Name())
		text := must(method.ToJSON(schema.Out, must(s.append(nil, v, wire.Options{}))))
		got := must(s.decode(must(method.FromJSON(schema.Out, text)), wire.Options{}))
		if dump(got) != dump(v) {
			t.Fatalf("through %s\ngot  %s\nwant %s", text, dump(got), dump(v))
		}
	})
}

func TestJSONForms(t *testing.T) {
	for _, c := range []struct{ kind, in, want string }{
		{"Scalars", `{"Int64": 9007199254740993}`, `"int64":"9007199254740993"`},
		{"Scalars", `{"uint64": "18446744073709551615"}`, `"uint64":"18446744073709551615"`},
		{"Scalars", `{"int8": -128, "duration": "90s"}`, `"duration":"1m30s"`},
		{"Scalars", `{"time": "2024-02-29T12:00:00.5+05:30"}`, `"time":"2024-02-29T12:00:00.5+05:30"`},
		{"Scalars", `{}`, `"time":"0001-01-01T00:00:00Z"`},
		{"Scalars", `{"string": {"@base64": "/w"}}`, `"string":{"@base64":"/w=="}`},
		{"Scalars", `{"string": "\ud83d\ude00\ufffd\n"}`, "\"string\":\"😀\ufffd\\n\""},
		{"Scalars", `{"float64": "-Infinity"}`, `"float64":"-Inf"`},
		{"Lists", `{"cube": [[[1], []], []], "numbers": [null, 0]}`, `"numbers":[null,0],"cube":[[[1],[]],[]]`},
		{"Maps", `{"set": {"10": {}, "9": {}}}`, `"set":{"9":{},"10":{}}`},
		{"Maps", `{"by_point": [{"value": ["a"], "key": {"x": 1}}]}`, `"by_point":[{"key":{"x":1,"y":0},"value":["a"]}]`},
		{"Marshalers", `{"addr": "10.0.0.1", "big": "12"}`, `"addr":"10.0.0.1","big":"12"`},
		{"Drawing", `{"others": [null, {"label": ""}, {"polygon": null}]}`, `{"main":null,"others":[null,{"label":""},{"polygon":null}]`},
		{"Scalars", `{"int64": 9007199254740993.0}`, `"int64":"9007199254740993"`},
		{"Scalars", `{"uint64": 1.8446744073709551615E+19}`, `"uint64":"18446744073709551615"`},
		{"Lists", `{"ints": [12.0, 1e6, "1e2", -1200e-2, 0.05e2, -0.0, 0e999999999999999999999]}`, `"ints":[12,1000000,100,-12,5,0,0]`},
		{"Lists", `{"ints": [], "cube": [[], null, [null, []]]}`, `"cube":[[],null,[null,[]]]`},
		{"Lists", `{}`, `"ints":null`},
		{"Maps", `{"set": {}}`, `"set":{}`},
		{"Scalars", `{"bytes": ""}`, `"bytes":""`},
		{"Scalars", `{}`, `"bytes":null`},
		{"Pointers", `{"list": {"@pointer": null}}`, `"list":{"@pointer":null}`},
		{"Network", `{"hosts": ["10.0.0.1", "", null]}`, `"hosts":["10.0.0.1","",null]`},
		{"PointPointer", `null`, `null`},
		{"PointPointer", `{"@unknown": "OAE="}`, `{"x":0,"y":0,"@unknown":"OAE="}`},

		{"Structs", `{"machine": {"notes": [{}, {"txet": ""}]}}`, `machine.notes[1]: no field "txet" (known: text, parts, none)`},
		{"Scalars", `{"int8": 128}`, "int8: want a whole number that fits int8, got 128"},
		{"Scalars", `{"int": 1.5}`, "int: want a whole number"},
		{"Scalars", `{"int": 1.0000000000000000000001}`, "int: want a whole number"},
		{"Scalars", `{"int": 1e999999999}`, "int: want a whole number"},
		{"Scalars", `{"int": 1e-99999999999999999999}`, "int: want a whole number"},
		{"Scalars", `{"int8": 1.28e2}`, "int8: want a whole number"},
		{"Scalars", `{"int": 1, "Int": 2}`, "Int: the field is given twice"},
		{"Scalars", `{"float32": 1e39}`, "want a float32"},
		{"Scalars", `{"duration": 5}`, "want a duration"},
		{"Scalars", `{"time": "2024-02-30T00:00:00Z"}`, "want a time"},
		{"Scalars", `{"string": 5}`, "want a string"},
		{"Scalars", `{"string": "\ud83d"}`, "half a character"},
		{"Scalars", "{\"string\": \"\xff\"}", "not UTF-8"},
		{"Scalars", `{"bytes": "hello"}`, "want bytes in base64"},
		{"Scalars", `{"digest": "AA=="}`, "want 4 bytes, got 1"},
		{"Arrays", `{"ints": [1]}`, "want 3 elements, got 1"},
		{"Lists", `{"ints": [null]}`, "ints[0]: want a whole number"},
		{"Maps", `{"set": {"1": {}, "+1": {}, "01": {}}}`, `set["+1"]`},
		{"Maps", `{"set": {"1": {}, "01": {}}}`, "the key is given twice"},
		{"Drawing", `{"main": {"label": "", "path": []}}`, "an object with one of circle,"},
		{"Tree", strings.Repeat(`{"next":`, 20_000), "depth"},
	} {
		method := kindsService().Method(c.kind)
		var got string
		if data, err := method.FromJSON(schema.Out, []byte(c.in)); err != nil {
			got = err.Error()
		} else {
			got = string(must(method.ToJSON(schema.Out, data)))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%.80s gave %s, want %s", c.in, got, c.want)
		}
	}
}

func TestForeignTypesComeBackFromJSON(t *testing.T) {
	service := serviceOf("foreign")
	throughJSON(t, service.Method("Hidden"), foreign.HiddenCodec(),
		foreign.Hidden{Own: foreign.NewSecret("a"), Amount: units.Milli(1250), Ticks: map[string]units.Ticks{"t": units.NewTicks(1)}},
		`"own":"a","amount":1250,"weight":null,"ticks":{"t":{"@base64":"AQ=="}}`)
	throughJSON(t, service.Method("Directed"), foreign.DirectedCodec(),
		foreign.Directed{Zones: []*time.Location{nil, time.UTC}, To: []*mail.Address{nil, {}, {Address: "a@b"}}, Operators: [2]token.Token{token.ADD}},
		`"zone":null,"zones":[null,"UTC"],"from":null,"to":[null,{"@pointer":null},{"name":"","user":"a","host":"b"}],"operators":[{"@converted":null},null]`)
	throughJSON(t, service.Method("Zone"), foreign.ZoneCodec(), time.UTC, `"UTC"`)
	throughJSON(t, service.Method("Zone"), foreign.ZoneCodec(), nil, `null`)
}

func throughJSON[T any](t *testing.T, method *reflection.Method, codec wire.Codec[T], v T, want string) {
	t.Helper()
	text := must(method.ToJSON(schema.Out, must(codec.Marshal(v))))
	if got := must(codec.Unmarshal(must(method.FromJSON(schema.Out, text)))); !strings.Contains(string(text), want) || !reflect.DeepEqual(got, v) {
		t.Errorf("%+v shows as %s, want %s, and comes back as %+v", v, text, want, got)
	}
}

func TestAnyBytesGiveJSONOrAnError(t *testing.T) {
	service := kindsService()
	forRandomValues(t, func(t *rapid.T, s subject, v reflect.Value) {
		data := append(must(s.append(nil, v, wire.Options{Stable: true})), 0)
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if text, err := service.Method(s.typ.Name()).ToJSON(schema.Out, data[:len(data)-1]); err == nil && !json.Valid(text) {
			t.Fatalf("%x gave %s", data, text)
		}
	})
}

func TestOutlineSpellsGoTypes(t *testing.T) {
	spelled := map[string]string{}
	for _, typ := range must(kindsService().Outline(t.Context(), nil)).Types {
		spelled[typ.Name] = typ.Kind
		for _, f := range typ.Fields {
			spelled[typ.Name+"."+f.Name] = f.Type
		}
	}
	for name, want := range map[string]string{
		"Lists.cube": "[][][]uint16", "Lists.numbers": "[]*int32", "Maps.by_digest": "map[[4]byte]*Point", "Pointers.twice": "**uint8",
		"Pointers.list": "*[]string", "Scalars.duration": "time.Duration", "Marshalers.big": "*big.Int", "Shape": "union",
		"Shape.label_pointer": "*string", "Shape.path_pointer": "*[]Point", "Trie": "map[int32]Trie",
	} {
		if spelled[name] != want {
			t.Errorf("%s is %q, want %q", name, spelled[name], want)
		}
	}
}
