package lua_test

import (
	"context"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"

	_ "google.golang.org/protobuf/types/descriptorpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/typepb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/contrib/lua/internal/sample"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
	"github.com/rpcgen/rpcgen/testdata/golden/written"
)

func TestMessages(t *testing.T) {
	inBubble(t, lua.Config{Functions: map[string]any{"osName": func(r struct{ OSName string }) string { return r.OSName }}}, func(p *pair) {
		p.expect(`function echo(r) return rpc.call(b, "Desk/Echo", {record = r}) end`, "")
		for _, c := range [][3]string{
			{"UserID", `2^53 - 1`, "9007199254740991"},
			{"UserID", `"-9223372036854775808"`, `"-9223372036854775808"`},
			{"UserID", `2^53 + 1`, "!record.UserID: want an integer of 2^53 or more as a string"},
			{"UserID", `1.5`, "!want a whole number that fits int64, got 1.5"},
			{"Count", `-1`, "!fits uint64"},
			{"OSName", `"\255\"\\u\239\191\189"`, `"\255\"\\u\239\191\189"`},
			{"os_name", `5`, "!want a string, got 5"},
			{"Ratio", `0/0`, "0/0"},
			{"Ratio", `-1/0`, "-1/0"},
			{"Ratio", `"1"`, `!want a number, got "1"`},
			{"Done", `"true"`, "!want true or false"},
			{"Data", `"aGk="`, `"aGk="`},
			{"Data", `{}`, "!want a string, got a table"},
			{"When", `"2020-01-02T03:04:05.5+01:00"`, `"2020-01-02T03:04:05.5+01:00"`},
			{"When", `5`, "!want a time"},
			{"Wait", `"1.5s"`, "1500000000"},
			{"Wait", `2^53`, `!want a duration such as "1.5s"`},
			{"Addr", `"::1"`, `"::1"`},
			{"Tags", `{}`, "{}"},
			{"Tags", `{"a", nil, "c"}`, "!want a list, got a table"},
			{"Tags", `{"a", true}`, "!Tags[2]: want a string"},
			{"Maybe", `{rpc.null, {X = 1}, rpc.null}`, "{rpc.null, {X = 1, Y = 0}, rpc.null}"},
			{"ByID", `{"a", "b"}`, `{"a", "b"}`},
			{"ByID", `{[-1] = "a", ["9007199254740993"] = "b"}`, `{[-1] = "a", ["9007199254740993"] = "b"}`},
			{"ByID", `{"a", ["1"] = "b"}`, "!given twice"},
			{"ByName", `{{}}`, "!want"},
			{"ByPoint", `{[{X = 1}] = true}`, "{{key = {X = 1, Y = 0}, value = true}}"},
			{"Shape", `{Point = {Y = 2}}`, "{Point = {X = 0, Y = 2}}"},
			{"Shape", `{Circle = {}}`, `!no member "Circle"`},
			{"Extra", `{a = {1, "b", {}}}`, `{a = {1, "b", {}}}`},
			{"Next", `nil`, "nil"},
			{"Next", `{UserID = 1, user_id = 2}`, "!given twice"},
			{"Next", `(function() local t = {} t.Next = t return t end)()`, "!holds itself"},
		} {
			p.expect(`return echo{`+c[0]+` = `+c[1]+`}.`+c[0], c[2])
		}
		p.expect(`local r = echo{} r.OSName = "x" return echo(r).OsName, osName{OsName = "y"}, rawget(r, "UserID")`, `"x", "y", 0`)
	})
}

// A source gives out one record, and takes it back.
type source struct {
	desk
	record   sample.Record
	returned chan sample.Record
}

func (s source) Echo(_ context.Context, r sample.Record) (sample.Record, error) {
	s.returned <- r
	return s.record, nil
}

func TestAResultIsPassedOnWhole(t *testing.T) {
	record := sample.Record{
		UserID: math.MinInt64, Count: math.MaxUint64, OSName: "\xff{", Ratio: 1e-300, Data: []byte{}, Wait: math.MaxInt64,
		When: time.Date(20000, 1, 1, 0, 0, 0, 1, time.UTC), Addr: netip.MustParseAddr("10.0.0.1"),
		Tags: []string{}, Maybe: []*sample.Point{nil, {X: -1}, nil}, Behind: new([]string(nil)), Shape: (*sample.Point)(nil),
		ByID: map[int64]string{1: "", 2: "b"}, ByName: map[string]*sample.Point{"\xff": nil, "@pointer": {}}, ByPoint: map[sample.Point]bool{{X: 1}: false},
		Extra: map[string]any{
			"nil": nil, "list": []any{}, "map": map[string]any{}, "noList": []any(nil), "noMap": map[string]any(nil), "int": 5, "huge": 1e300, "whole": float64(1 << 60),
			"bytes": []byte("\xff"), "text": "\xff", "inf": math.Inf(1), "tag": map[string]any{"@int": false},
		},
		Next: &sample.Record{ByID: map[int64]string{}, ByPoint: map[sample.Point]bool{}, Behind: &[]string{}, Wait: -5},
	}
	node := onSockets(t)()
	s := source{record: record, returned: make(chan sample.Record, 2)}
	sample.RegisterDesk(node, s, rpc.Parallel)
	must(lua.Register(node, lua.Config{Allow: []string{""}, Deadline: time.Minute}))
	must(lua.NewInterpreterClient(node.Peer(node.Addr())).Run(t.Context(), `rpc.call(self(), "Desk/Echo", {record = rpc.call(self(), "Desk/Echo")})`))
	if _, got := <-s.returned, <-s.returned; !reflect.DeepEqual(got, record) {
		t.Errorf("got  %#v\nwant %#v", got, record)
	}
}

type writtenDesk struct{ written.Desk }

func (writtenDesk) Echo(_ context.Context, o written.Order) (written.Order, error) {
	o.Docs = append(o.Docs, json.RawMessage("[1, null]"))
	return o, nil
}

func TestTypesThatOnlyTheMemberCanRead(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		written.RegisterDesk(p.b, writtenDesk{}, rpc.OnLoop)
		p.expect(`function echo(o) return rpc.call(b, "written.Desk/Echo", {order = o}) end
			local o = echo(echo{ID = "0a0b0c", Prices = {["010203"] = "12"}, Span = "[1,2]", Doc = '{"a": 1}', Hex = '"ff"', Blob = {["@base64"] = "/w=="}})
			return o.ID, o.Prices, o.Span, o.Doc, o.Docs[1], o.Hex, o.Blob`,
			`"0a0b0c", {["010203"] = "12"}, "[1,2]", "{\"a\": 1}", "[1, null]", "\"ff\"", {["@base64"] = "/w=="}`)
		p.expect(`echo{ID = "xyz"}`, "!order.ID: want the text of a")
		p.expect(`rpc.call(b, "Desk/Echo")`, "!could be any of")
	})
}

// mirror serves a method for each of protobuf's own messages, which returns its request.
func mirror(node *rpc.Node, names ...string) {
	spec := stub.ServiceSpec{Name: "box.Mirror", Schema: "v1"}
	full := []string{spec.Name}
	for _, name := range names {
		message := "google.protobuf." + name
		spec.Schema += "\ncall " + name + " " + message + " " + message + " - -\nn " + message
		full = append(full, message)
	}
	spec.Protos = protomsg.Descriptors(full...)
	service := stub.NewService(spec)
	var handlers []stub.Handler
	for _, name := range names {
		method := stub.NewUnary(service, stub.UnarySpec[[]byte, []byte]{Name: name, Request: call.RawCodec, Response: call.RawCodec})
		handlers = append(handlers, method.Handle(func(_ context.Context, request []byte) ([]byte, error) { return request, nil }))
	}
	stub.Register(node, service, rpc.OnLoop, nil, handlers...)
}

func TestProtobufMessages(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		mirror(p.b, "UninterpretedOption", "Field", "Struct", "Any")
		// Both ask the member for the type at once.
		p.expect(`local any = {["@type"] = "/google.protobuf.Int64Value", value = 5}
			return #rpc.broadcast({b, b}, "Mirror/Any", any), rpc.broadcast({b, b}, "Mirror/Any", any)[2].Value.Value`, "2, 5")
		for _, c := range [][3]string{
			{"UninterpretedOption", `{DoubleValue = -1/0, Name = {{IsExtension = true, NamePart = "é\n"}}, NegativeIntValue = -5, PositiveIntValue = "18446744073709551615", StringValue = "\255"}`},
			{"Struct", `{a = {1, rpc.null, {}}, snake_case = "x"}`},
			{"Any", `{["@type"] = "/google.protobuf.BytesValue", Value = "\255"}`},
			{"Any", `{["@type"] = "/google.protobuf.UninterpretedOption", Name = {}, StringValue = "\255"}`},
			{"Any", `{["@type"] = "/google.protobuf.ListValue", Value = {}}`},
			{"UninterpretedOption", `{name = {}, negative_int_value = "7"}`, `{Name = {}, NegativeIntValue = 7}`},
			{"UninterpretedOption", `{Title = {}}`, `!no field "Title"`},
			{"UninterpretedOption", `{Name = {x = 1}}`, "!Name: want a list"},
			{"UninterpretedOption", `{NegativeIntValue = -2^60}`, "!as a string of digits"},
			{"UninterpretedOption", `{IdentifierValue = "\255"}`, "!UTF-8"},
			{"UninterpretedOption", `{IdentifierValue = 5}`, "!identifier_value"},
			{"Field", `{Kind = "TYPE_NONE"}`, "!TYPE_NONE"},
			{"Struct", `{a = 0/0}`, "!a finite number"},
		} {
			if c[2] == "" {
				c[2] = c[1]
			}
			p.expect(`local m = "Mirror/`+c[0]+`" return rpc.call(b, m, rpc.call(b, m, `+c[1]+`))`, c[2])
		}
		p.expect(`local f = rpc.call(b, "Mirror/Field", {Kind = 8, TypeURL = "x"}) return f.Kind, f.type_url, f.Number`, `"TYPE_BOOL", "x", 0`)
	})
}
