package main

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/testdata/golden/written"
)

type desk struct{}

func (desk) Echo(_ context.Context, o written.Order) (written.Order, error) { return o, nil }
func (desk) Find(_ context.Context, id written.ID) error                    { return written.Missing{ID: id} }

func (desk) Each(_ context.Context, ids iter.Seq2[written.ID, error]) iter.Seq2[written.ID, error] {
	return ids
}

func (c cluster) desk() string {
	node := c.node(c.key)
	written.RegisterDesk(node, desk{}, rpc.Parallel)
	return node.Addr()
}

func TestCallReadsAndShowsTextForms(t *testing.T) {
	c := newCluster(t)
	addr := c.desk()
	c.contains(c.exits(66, "call", addr, "Desk/Find", `{"id": "0102ff"}`), `missing [1 2 255] [written.Missing {"id":"0102ff"}]`)
	c.stdin = strings.NewReader(`"0102FF" "000001"`)
	c.prints("\"0102ff\"\n\"000001\"\n", "call", addr, "Desk/Each")
	c.contains(c.rpcgen("describe", addr, "Desk"), `{"id":"000000"}`, `"span":[0,0]`, "map[written.ID]written.Price", "written.ID text", "json.RawMessage json")

	c.contains(c.exits(66, "call", addr, "Desk/Find", `{"id": {"@base64": "AQL/"}}`), "missing [1 2 255]")
	c.contains(c.exits(exitUsage, "call", addr, "Desk/Find", `{"id": "AQL/"}`), `column 8: id: want the text of a written.ID such as "000000", got "AQL/": encoding/hex`)
}

func TestJSONErrorsHaveAPlace(t *testing.T) {
	c := newCluster(t)
	addr, _ := c.shop()
	c.write(files{
		"comma.json": "{\r\n  \"names\": [\r\n    \"é\" \"b\"\r\n  ]\r\n}",
		"items.json": "{}\n{\"cents\": 1} {\"name\": \"é\",\n\n  \"cents\": 1.5}\n",
		// The decoder's first read ends inside the quote.
		"split.json": strings.Repeat(" ", 511) + "“",
	})
	for want, args := range map[string][]string{
		`comma.json is not JSON: line 3, column 9: want a comma or ], got "`: {"Shop/Visit", "@comma.json"},
		"line 1, column 512: want a value":                                   {"Shop/Visit", "@split.json"},
		`got “ (U+201C); only the straight "`:                                {"Shop/Visit", "@split.json"},
		"line 2, column 4: want a key in double quotes":                      {"Shop/Stock", "{}\n{}{cents: 1}"},
		"line 1, column 13: want a comma or }, got the end of the input":     {"Shop/Get", "{\"name\": \"é\"\n"},
		`line 1, column 15: no field "naem"`:                                 {"Shop/Get", `{"name": "é", "naem": ""}`},
		fmt.Sprintf("value 3 of items.json does not fit shop.Shop/Stock at %s: line 4, column 12: cents: want a whole number", addr): {"Shop/Stock", "@items.json"},
	} {
		c.contains(c.exits(exitUsage, append([]string{"call", addr}, args...)...), want)
	}
}
