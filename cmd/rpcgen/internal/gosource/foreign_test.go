package gosource_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/idl"
)

const otherModule = `require example.org/lib v0.0.0
replace example.org/lib => ./lib
-- lib/go.mod --
module example.org/lib

go 1.26
-- lib/a/v1/v1.go --
package v1

type Spec struct{ Hook func() }
-- lib/b/v1/v1.go --
package v1

type Spec struct{ Hook func() }
-- lib/lib.go --
package lib

import (
	"context"
	"time"

	a "example.org/lib/a/v1"
	b "example.org/lib/b/v1"
)

type (
	Job      struct{ Done chan int }
	Token    struct{ Name string; raw int }
	Plan     struct{ Zone *time.Location }
	Specs    struct{ A a.Spec; B b.Spec }
	Box[T any] struct{ Value T; Options struct{ Hook func() } }
	Tagged   struct{ DryRun bool ` + "`rpc:\"critical\"`" + ` }
	Loose    struct{ Value any }
	Half     struct{ N int }
	Date     time.Time
	Login    struct{ User, Password string }
	Session  struct{ Tokens []*Token; id int }
	Batch    struct{ Item Loose; Next *Batch }
	Reader   interface{ Read() }
	Feed     interface{ Follow(ctx context.Context, into chan int) error }
)

func (Half) MarshalText() ([]byte, error) { return nil, nil }
func (Login) MarshalText() ([]byte, error) { return nil, nil }
func (*Login) UnmarshalText([]byte) error { return nil }
func (Batch) MarshalText() ([]byte, error) { return nil, nil }
func (*Batch) UnmarshalText([]byte) error { return nil }
func (Session) MarshalJSON() ([]byte, error) { return nil, nil }
func (*Session) UnmarshalJSON([]byte) error { return nil }
func (Date) MarshalJSON() ([]byte, error) { return nil, nil }
func (*Date) UnmarshalJSON([]byte) error  { return nil }
`

// loadBeside loads declarations that may use the package lib of another module.
func loadBeside(t *testing.T, declarations string) ([]*idl.Package, error) {
	t.Helper()
	source := "-- p.go --\npackage p\n\nimport \"example.org/lib\"\n\nvar _ lib.Job\n\n" + strings.ReplaceAll(declarations, "'", "`") + "\n"
	return gosource.Load(t.Context(), module(t, otherModule+source), ".")
}

func TestRefusalsOfferDirectivesThatWork(t *testing.T) {
	const message = "//rpcgen:message\ntype T struct {\nA lib.Job\nB lib.Token\nC lib.Plan\nD lib.Specs\nE lib.Box[int]\nF lib.Tagged\nG lib.Half\n}\n"
	_, err := loadBeside(t, message)
	lines := strings.Split(fmt.Sprint(err), "\n")
	for i, want := range []string{
		"send lib.Job through two functions of your own with `//rpcgen:convert to from`, or leave that field out with `//rpcgen:field lib.Job.Done -`",
		"`//rpcgen:field lib.Token.raw -`",
		"send time.Location through two functions of your own with `//rpcgen:convert to from`, or leave that field out with `//rpcgen:field lib.Plan.Zone -`",
		"`//rpcgen:field example.org/lib/a/v1.Spec.Hook -`",
		"`//rpcgen:field lib.Box.Options.Hook -`",
		"`//rpcgen:field lib.Tagged.DryRun TAG`",
		"send lib.Half through two functions",
	} {
		_, fixes, _ := strings.Cut(lines[min(i, len(lines)-1)], "(in the other module example.org/lib); ")
		if !strings.Contains(fixes, want) || strings.Contains(fixes, "stream") || strings.Contains(fixes, "Unmarshal") {
			t.Errorf("got %s\nwant the module and %s", lines[min(i, len(lines)-1)], want)
		}
	}
	packages, err := loadBeside(t, message+`
//rpcgen:field lib.Job.Done -
//rpcgen:field lib.Token.raw -
//rpcgen:field lib.Plan.Zone -
//rpcgen:field example.org/lib/a/v1.Spec.Hook -
//rpcgen:field example.org/lib/b/v1.Spec.Hook -
//rpcgen:field lib.Box.Options.Hook -
//rpcgen:field lib.Tagged.DryRun rehearsal,optional
//rpcgen:convert to from
func to(lib.Half) (int, error)
func from(int) (lib.Half, error)`)
	if err != nil {
		t.Fatal(err)
	}
	f := packages[0].Files[0].Codecs[0].Body.Message.Fields[5].Type.Message.Fields[0]
	equal(t, "the retagged field", fmt.Sprintln(f.Name, f.Optional, f.Foreign, f.Directive), "rehearsal true true lib.Tagged.DryRun\n")
}

func TestWhatIsStillRefused(t *testing.T) {
	const json = "\nfunc (%s) MarshalJSON() ([]byte, error)\nfunc (*%[1]s) UnmarshalJSON([]byte) error"
	var source strings.Builder
	wanted := map[int]string{}
	for _, c := range [][2]string{
		{"//rpcgen:field lib.Job.Gone -", "no package that this one depends on has such a field"},
		{"//rpcgen:field v1.Spec.Hook -", "both example.org/lib/a/v1 and example.org/lib/b/v1"},
		{"//rpcgen:field lib.Token.raw raw", "the field is unexported"},
		{"//rpcgen:field lib.Token.Name Critical", "has no comma"},
		{"//rpcgen:field lib.Job.Done", "takes two arguments"},
		{"// rpcgen:field lib.Job.Done -", "spelt and spaced just so"},
		{"// rpc: convert to JSON", ""},
		{"//rpcgen:field lib.Job.Done -", ""},
		{"//rpcgen:field example.org/lib.Job.Done -", "another directive names the same field"},
		{"//rpcgen:convert absent from", "there is no function absent"},
		{"//rpcgen:convert plain from\nfunc plain(lib.Job) int", "plain has another signature"},
		{"//rpcgen:convert to to\nfunc to(lib.Job) (int, error)", "do not lead from one type to another and back"},
		{"//rpcgen:convert from to\nfunc from(int) (lib.Job, error)", "does not take another package's named type"},
		{"func toChan(lib.Plan) (chan int, error)\nfunc fromChan(chan int) (lib.Plan, error)\n//rpcgen:convert toChan fromChan", "result of toChan: chan int is a channel"},
		{"//rpcgen:message\ntype T struct {\nPlan lib.Plan", ""},
		{"A any", "any is an interface"},
		{"B *any", "any is an interface"},
		{"C map[lib.Loose]int", "the map's key holds an any"},
		{"D []error", "mark the type that wraps it"},
		{"E lib.Reader", "this type of the other module example.org/lib"},
		{"F bool 'rpc:\"CRITICAL\"'", `write ",critical" for the option; for the name, which a field must keep if a released lock has it, write "CRITICAL,"`},
		{"G bool 'rpc:\"optional\"'", "has no comma"},
		{"H bool 'rpc:\",critical,optional\"'", "both critical and optional"},
		{"I bool 'rpc:\"critical,\"'\nJ bool 'rpc:\"optional,critical\"'\nUser User\n}", ""},
		{"type User struct{ Name, password string }" + fmt.Sprintf(json, "User"), "it is unexported"},
		{"//rpcgen:service", ""},
		{"type S interface{ lib.Feed }", "(in the other module example.org/lib); declare the method in an interface of your own"},
	} {
		const firstLine = 7
		wanted[firstLine+strings.Count(source.String(), "\n")] = c[1]
		source.WriteString(c[0] + "\n")
	}
	_, err := loadBeside(t, source.String())
	got := map[int]string{}
	for _, d := range err.(idl.Diagnostics) { //nolint:errorlint // Load does not wrap them
		got[d.Pos.Line] += d.Message
		if wanted[d.Pos.Line] == "" {
			t.Errorf("unwanted: %v", d)
		}
	}
	for line, want := range wanted {
		if !strings.Contains(got[line], want) {
			t.Errorf("line %d: got %q, want %q", line, got[line], want)
		}
	}
}

func TestAFieldDirectiveIsNeverIgnored(t *testing.T) {
	_, err := loadBeside(t, `
//rpcgen:field lib.Login.Password -
//rpcgen:field lib.Login.User name
//rpcgen:field lib.Token.Name -
//rpcgen:field lib.Token.raw -
//rpcgen:field lib.Loose.Value content

//rpcgen:message
type T struct {
	A *lib.Login
	B lib.Session
	C lib.Batch
	D Own
}

type Own lib.Login

func (Own) MarshalText() ([]byte, error)
func (*Own) UnmarshalText([]byte) error`)
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != 2 {
		t.Fatalf("got %v\nwant errors for A and B", err)
	}
	for i, want := range []string{
		"field T.A: lib.Login travels through MarshalText, so //rpcgen:field lib.Login.User would have no effect",
		"field T.B: lib.Session travels through MarshalJSON, so //rpcgen:field lib.Token.Name would have no effect",
	} {
		if !strings.Contains(lines[i], want) || !strings.Contains(lines[i], "//rpcgen:convert") {
			t.Errorf("got %s\nwant %s", lines[i], want)
		}
	}
}

func TestJSONMethodsChangeNoEncoding(t *testing.T) {
	var source string
	for _, name := range []string{"Own", "Plain"} {
		source += fmt.Sprintf("func (%s) MarshalJSON() ([]byte, error)\nfunc (*%[1]s) UnmarshalJSON([]byte) error\n", name)
	}
	packages, err := loadBeside(t, source+`
type Own lib.Date
type Plain struct{ n int 'rpc:"n"' }
type Key struct{ N int; Note any 'rpc:"-"' }

//rpcgen:message
type T struct{ A lib.Date; B Own; C Plain; D map[Key]bool }`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range packages[0].Files[0].Codecs[0].Body.Message.Fields {
		got = append(got, describe(f.Type))
	}
	equal(t, "encodings", got, "[Time Time Struct(n) Map(Struct(N) Bool)]")
}
