package lock_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
)

const bank = `package bank

import ("context"; "iter")

var _ iter.Seq[int]

type Account struct{ Name string }
type View struct{ Account; Age int }
type Update struct{ Account; Why string }
type Outer struct{ Deep map[string][]*Account }

//rpcgen:union
type Any interface{ any() }
type Boxed struct{ Account Account }
func (Boxed) any() {}

type Conflict struct{ Current Account }
func (Conflict) Error() string { return "" }

// MARKS

//rpcgen:service
type Bank interface {
	Ping(context.Context) error
	// METHODS
}
`

func TestFieldThatOldProgramsWouldErase(t *testing.T) {
	const (
		get = "Get(context.Context) (Account, error)\n"
		put = "Put(context.Context, Account) error\n"
	)
	cases := []struct {
		name   string
		edits  []string
		erased bool
	}{
		{"got and put", list("// METHODS", get+put), true},
		{"only got", list("// METHODS", get), false},
		{"only put", list("// METHODS", put), false},
		{"nested", list("// METHODS", put+"All(context.Context) ([]Outer, error)"), true},
		{"in a union", list("// METHODS", get+"Send(context.Context, Any) error"), true},
		{"streamed", list("// METHODS", "Sync(context.Context, iter.Seq2[Account, error]) iter.Seq2[*Account, error]"), true},
		{"embedded both ways", list("// METHODS", "Edit(context.Context, Update) (View, error)"), true},
		{"embedded one way", list("// METHODS", get+"Edit(context.Context, Update) error"), true},
		{"embedded in responses alone", list("// METHODS", get+"See(context.Context) (View, error)"), false},
		{"in an error", list("// METHODS", put, "type Conflict", "//rpcgen:error\ntype Conflict"), true},
		{"by another service", list("// METHODS", get, "// MARKS", "//rpcgen:service\ntype Admin interface {"+put+"}"), true},
		{"stored", list("// MARKS", "//rpcgen:message\ntype Log []Outer"), true},
	}
	additions := list("", "; Balance int", "; Balance int `rpc:\",critical\"`", "; Balance int `rpc:\",optional\"`")
	var sources []string
	for _, c := range cases {
		for _, field := range additions {
			sources = append(sources, edit(t, edit(t, bank, c.edits...), "Name string", "Name string"+field))
		}
	}
	packages := load(t, sources...)
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := packages[i*len(additions):]
			old := apply(t, p[0], nil, false)
			_, generating := lock.Apply(p[1], old, false)
			for _, err := range []error{generating, lock.Compare(old, apply(t, p[1], old, true))} {
				if c.erased {
					contains(t, err, "balance", "would erase it", "`rpc:\",critical\"`", "`rpc:\",optional\"`")
				}
				if (err != nil) != c.erased || strings.Contains(fmt.Sprint(err), "\n") {
					t.Errorf("got %v", err)
				}
			}
			for _, tagged := range p[2:len(additions)] {
				next := apply(t, tagged, old, false)
				if err := lock.Compare(old, next); err != nil {
					t.Errorf("with a tag: %v", err)
				}
				apply(t, p[1], next, false) // the question is asked once
			}
		})
	}
}

func TestErasureIsJudgedByTheEarlierLock(t *testing.T) {
	got := edit(t, bank, "// METHODS", "Get(context.Context) (Account, error)\n// METHODS")
	p := load(t, got, edit(t, got, "// METHODS", "Put(context.Context, Account) error", "Name string", "Name string; Balance int"))
	contains(t, apply(t, p[1], apply(t, p[0], nil, false), false).Data, "balance = 2")
}
