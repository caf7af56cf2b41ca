package reflection_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/testdata/golden/written"
)

type desk struct{ written.Desk }

func (desk) Echo(_ context.Context, o written.Order) (written.Order, error) { return o, nil }

// serveDesk returns a node that only "clerk" may call, as the identity sees it.
func serveDesk(t *testing.T, identity string, options ...rpc.NodeOption) *rpc.Peer {
	network := rpctest.NewNetwork(t)
	node := network.Node("", options...)
	written.RegisterDesk(node, desk{}, rpc.Parallel, rpc.Allow("clerk"))
	return network.Node(identity).Peer(node.Addr())
}

// echo sends the fields of an order through a handler, and returns what is shown or the error.
func echo(t *testing.T, peer *rpc.Peer, m *reflection.Method, order string) (shown string) {
	request, err := m.FromJSON(schema.Request, []byte(`{"order":`+order+`}`))
	if err != nil {
		return err.Error()
	}
	for response, err := range m.Call(t.Context(), peer, request, nil) {
		shown = string(must(m.ToJSON(schema.Response, must(response, err))))
	}
	return strings.TrimSuffix(strings.TrimPrefix(shown, `{"result":`), "}")
}

func TestTypesAreWrittenInTheirOwnForms(t *testing.T) {
	peer := serveDesk(t, "clerk")
	m := must(reflection.Fetch(t.Context(), peer, "written.Desk")).Method("Echo")
	for in, want := range map[string]string{
		`{"id": "0A0B0C", "parent": "000000"}`:             `"id":"0a0b0c","parent":"000000"`,
		`{"groups": [["010203"], [], null]}`:               `"groups":[["010203"],[],null]`,
		`{"prices": {"010203": "1250", "010204": 7}}`:      `"prices":{"010203":"1250","010204":"7"}`,
		`{"prices": {"010203": "007"}}`:                    `"prices":{"010203":"7"}`,
		`{"prices": {"010203": {"@base64": "Ny94"}}}`:      `"prices":{"010203":{"@base64":"Ny94"}}`,
		`{"span": [1, 2]}`:                                 `"span":[1,2]`,
		`{"by_span": [{"key": [1, 2], "value": true}]}`:    `"by_span":[{"key":[1,2],"value":true}]`,
		`{"blob": {"@base64": "1250"}}`:                    `"blob":{"@base64":"1250"}`,
		`{"doc": {"b": 1.0, "a": [12345678901234567890]}}`: `"doc":{"b":1.0,"a":[12345678901234567890]}`,
		`{"docs": ["1250", null, {"@text": "null"}, {"@text": ""}, {"@text": "{"}, {"@base64": "/w"}]}`: `"docs":["1250",null,{"@text":"null"},{"@text":""},{"@text":"{"},{"@base64":"/w=="}]`,
		`{"docs": [{"@text": "{\"@text\":1}"}, {"@text": "\"e30=\""}]}`:                                 `"docs":[{"@text":"{\"@text\":1}"},{"@text":"\"e30=\""}]`,
		`{"hex": "CAFE"}`:           `"hex":"cafe"`,
		`{"data": {"@text": "hi"}}`: `"data":"aGk="`,
	} {
		got := echo(t, peer, m, in)
		if again := echo(t, peer, m, got); !strings.Contains(got, want) || again != got {
			t.Errorf("%s gave %s and then %s, want %s", in, got, again, want)
		}
	}
	for in, want := range map[string]string{
		`{"groups": [["010203", "xy"]]}`:             "order.groups[0][1]: want the text of a written.ID",
		`{"id": "01"}`:                               "panicked",
		`{"prices": {"0a0b0c": 1, "0A0B0C": 2}}`:     "the key is given twice",
		`{"span": "AQI="}`:                           "want the json of a written.Span such as [0,0]",
		`{"blob": "1250"}`:                           "no text form",
		`{"doc": "e30="}`:                            "is JSON in base64",
		`{"data": "123e4567-e89b-42d3-a456-556642"}`: "want bytes in base64",
	} {
		if got := echo(t, peer, m, in); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", in, got, want)
		}
	}
}

func TestWithoutFormsTextIsNotTakenForBase64(t *testing.T) {
	peer := serveDesk(t, "clerk")
	described := must(reflection.Fetch(t.Context(), peer, "written.Desk"))
	service := must(reflection.Local(&desc.Service{Name: described.Name, Schema: described.Schema}))
	var notes []string
	service.Note = func(text string) { notes = append(notes, text) }
	for in, want := range map[string]string{
		`{"id": "1250"}`:              `as {"@base64": "..."}, not "1250"`,
		`{"id": {"@base64": "1250"}}`: `"id":{"@base64":"1250"}`,
		`{"data": "aGk="}`:            `"data":"aGk="`,
		`{"doc": "1250"}`:             `"doc":"1250"`,
	} {
		if got := echo(t, peer, service.Method("Echo"), in); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", in, got, want)
		}
	}
	if len(notes) != 1 || !strings.HasPrefix(notes[0], "doc holds bytes") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestConversionsShareRoundTripsAndMayFail(t *testing.T) {
	var asked atomic.Int32
	var refuse atomic.Bool
	peer := serveDesk(t, "clerk", rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		if asked.Add(1); refuse.Load() {
			return ctx, nil, rpc.Errorf(rpc.PermissionDenied, "not now")
		}
		return ctx, nil, nil
	}))
	m := must(reflection.Fetch(t.Context(), peer, "written.Desk")).Method("Echo")
	ids := make([]string, 3000)
	for i := range ids {
		ids[i] = fmt.Sprintf(`"%06x"`, i)
	}
	groups := `"groups":[[` + strings.Join(ids, ",") + `]]`
	asked.Store(0)
	if got := echo(t, peer, m, "{"+groups+"}"); !strings.Contains(got, groups) || asked.Load() != 3+1+3 {
		t.Errorf("%d calls gave %.200s", asked.Load(), got)
	}

	refuse.Store(true)
	if _, err := m.FromJSON(schema.Request, []byte(`{"order": {"id": "010203"}}`)); rpc.CodeOf(err) != rpc.PermissionDenied || errors.As(err, new(*reflection.InputError)) {
		t.Errorf("reading failed with %v", err)
	}
	if got := must(m.ToJSON(schema.Response, []byte("\x0a\x05\x0a\x03\x01\x02\x03"))); !strings.Contains(string(got), `"id":{"@base64":"AQID"}`) {
		t.Errorf("the result shows as %s", got)
	}
}

func TestOnlyCallersOfAServiceGetItsValuesConverted(t *testing.T) {
	convert := must(reflection.Local(catalog.Reflection)).Method("Convert")
	forms := must(reflection.Fetch(t.Context(), serveDesk(t, "clerk"), "written.Desk")).Forms
	for identity, want := range map[string]string{"clerk": "010203", "visitor": ""} {
		peer := serveDesk(t, identity)
		for errorType, place := range map[string]string{"": forms[0].Places[0], "written.Missing": "Missing.1"} {
			batch := catalog.Batch{Service: "written.Desk", Error: errorType, Values: []catalog.Conversion{{Place: place, Data: "\x01\x02\x03"}}}
			for answer, err := range convert.Call(t.Context(), peer, batch.Encode(), nil) {
				if got := must(catalog.ReadConverted(must(answer, err)))[0]; string(got.Data) != want || (got.Err == nil) != (want != "") {
					t.Errorf("%s got %q, %v for %s", identity, got.Data, got.Err, place)
				}
			}
		}
	}
}
