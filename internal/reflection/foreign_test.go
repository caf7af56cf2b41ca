package reflection_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign"
)

type runner func(args []any) error

func (r runner) Run(_ context.Context, args ...any) error { return r(args) }

// run returns a function that calls r with JSON, and gives back the request as it is shown.
func run(t *testing.T, r runner) func(args string) (shown string, marks []reflection.Mark) {
	network := rpctest.NewNetwork(t)
	node := network.Node("")
	foreign.RegisterRunner(node, r, rpc.Parallel)
	peer := network.Node("").Peer(node.Addr())
	m := must(reflection.Fetch(t.Context(), peer, "foreign.Runner")).Method("Run")
	return func(args string) (_ string, marks []reflection.Mark) {
		request, err := m.FromJSON(schema.Request, []byte(`{"args":`+args+`}`))
		if err != nil {
			return err.Error(), nil
		}
		for _, err := range m.Call(t.Context(), peer, request, nil) {
			marks = m.Service.Marks(t.Context(), peer, err)
		}
		return string(must(m.ToJSON(schema.Request, request))), marks
	}
}

func TestAnAnyIsPlainJSONWhereThatIsExact(t *testing.T) {
	received := make(chan []any, 1)
	call := run(t, func(args []any) error {
		received <- args
		return nil
	})
	for text, want := range map[string]any{
		`{"a":[1.5,"",false,null,[],{}],"b":0}`:              map[string]any{"a": []any{1.5, "", false, nil, []any{}, map[string]any{}}, "b": 0.0},
		`123456789012345680000`:                              1.2345678901234568e20,
		`{"@type":"x"}`:                                      map[string]any{"@type": "x"},
		`{"@int":5}`:                                         5,
		`{"@uint64":"18446744073709551615"}`:                 uint64(math.MaxUint64),
		`{"@number":"1.0"}`:                                  json.Number("1.0"),
		`{"@bytes":""}`:                                      []byte{},
		`{"@time":"1970-01-01T00:00:01Z"}`:                   time.Unix(1, 0).UTC(),
		`{"@float64":"+Inf"}`:                                math.Inf(1),
		`{"@string":{"@base64":"/w=="}}`:                     "\xff",
		`{"@list":null}`:                                     []any(nil),
		`{"@map":null}`:                                      map[string]any(nil),
		`{"@map":{"@int":5}}`:                                map[string]any{"@int": 5.0},
		`{"@map":[{"key":{"@base64":"/w=="},"value":null}]}`: map[string]any{"\xff": nil},
	} {
		if shown, _ := call("[" + text + "]"); shown != `{"args":[`+text+`]}` {
			t.Fatalf("%s shows as %s", text, shown)
		}
		if got := (<-received)[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s arrived as %#v", text, got)
		}
	}
	if got, _ := call(`[{"id": 9007199254740993}]`); !strings.Contains(got, `args[0]["id"]: a number in an any is a float64`) {
		t.Errorf("an integer that would be rounded gave %s", got)
	}
}

func TestACauseShowsItsCodeTextAndMarks(t *testing.T) {
	inner := rpc.Errorf(rpc.NotFound, "%w", &foreign.StepError{Step: "inner"})
	_, marks := run(t, func([]any) error {
		return &foreign.StepError{Step: "outer", Err: fmt.Errorf("%w: %w", inner, foreign.ErrFull)}
	})("null")
	got := string(must(json.Marshal(marks)))
	for _, want := range []string{
		`{"step":"outer","err":{"code":"NotFound","message":"`, `{"name":"foreign.ErrFull"}`, `{"name":"*foreign.StepError","value":{"step":"inner","err":null}}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestAWholeNumberInAnAnyIsNeverRounded(t *testing.T) {
	call := run(t, func([]any) error { return nil })
	for number, refused := range map[string]bool{"9007199254740993.0": true, "9.007199254740993e15": true, "9007199254740992.0": false, "1e23": false, "0.1": false, "-0": false} {
		if got, _ := call("[" + number + "]"); strings.Contains(got, "cannot hold") != refused {
			t.Errorf("%s gave %s", number, got)
		}
	}
}
