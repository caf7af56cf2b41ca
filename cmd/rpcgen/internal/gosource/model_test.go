package gosource_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/idl"
)

var kindNames = map[idl.Kind]string{
	idl.Bool: "Bool", idl.Int: "Int", idl.Uint: "Uint", idl.Float: "Float", idl.Duration: "Duration", idl.String: "String",
	idl.Bytes: "Bytes", idl.ByteArray: "ByteArray", idl.Time: "Time", idl.Complex: "Complex",
	idl.Nullable: "Nullable", idl.Pointer: "Pointer", idl.Slice: "Slice", idl.Array: "Array", idl.Map: "Map",
}

// describe puts a type's encoding in the notation of testdata/accepted.
func describe(t *idl.Type, open ...*idl.Message) string {
	switch {
	case t.Proto != nil:
		return t.Proto.FullName
	case t.Marshal != "":
		return strings.TrimSpace(t.Marshal + " " + t.Library)
	case t.Key != nil:
		return "Map(" + describe(t.Key, open...) + " " + describe(t.Elem, open...) + ")"
	case t.Elem != nil:
		return kindNames[t.Kind] + "(" + describe(t.Elem, open...) + ")"
	case t.Message == nil:
		return kindNames[t.Kind] + strings.TrimPrefix(fmt.Sprint(t.Bits), "0")
	}
	form := map[idl.Form]string{idl.Struct: "Struct", idl.Tuple: "Tuple", idl.Wrapper: "Wrapper", idl.Union: "Union"}[t.Message.Form]
	if slices.Contains(open, t.Message) {
		return form
	}
	var parts []string
	for _, f := range t.Message.Fields {
		if f.Path != nil {
			parts = append(parts, strings.Join(f.Path, "."))
		} else {
			parts = append(parts, describe(f.Type, append(open, t.Message)...))
		}
	}
	return form + "(" + strings.Join(parts, " ") + ")"
}

func equal(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func names(m *idl.Message) (names []string) {
	for _, f := range m.Fields {
		names = append(names, f.Name)
	}
	return names
}

func TestAccepted(t *testing.T) {
	packages, err := gosource.Load(t.Context(), gosource.Config{}, "./testdata/accepted")
	if err != nil {
		t.Fatal(err)
	}
	file := packages[0].Files[0]
	kinds, spellings := file.Codecs[0].Body.Message, file.Codecs[1].Body.Message

	t.Run("encodings", func(t *testing.T) {
		for _, f := range kinds.Fields {
			equal(t, f.GoName, describe(f.Type), f.Doc)
		}
	})
	t.Run("spellings", func(t *testing.T) {
		for _, f := range spellings.Fields {
			equal(t, f.GoName, f.Type.Go, f.Doc)
		}
		record := spellings.Fields[0].Type.Message
		equal(t, "an internal type with an alias", record.Fields[0].Type.Go, "library.Level")
		equal(t, "an internal type without one", record.Fields[1].Type.Go == nil, "true")
	})
	t.Run("struct", func(t *testing.T) {
		typ := kinds.Fields[slices.Index(names(kinds), "derived")].Type
		derived := typ.Message
		equal(t, "names", names(derived), "[leaf_text text extra sent]")
		equal(t, "unknown, critical, lock", fmt.Sprint(derived.Unknown, derived.Fields[3].Critical, typ.HoldsLock), "[unknown] true true")
	})
	t.Run("errors", func(t *testing.T) {
		var got []string
		for _, e := range file.Errors {
			got = append(got, e.Name)
		}
		equal(t, "names", got, "[ErrFull ErrEmpty *Conflict]")
		equal(t, "body", describe(file.Errors[2].Body), "Nullable(Struct(Key))")
	})
	t.Run("service", func(t *testing.T) {
		s := file.Services[0]
		sum, touch, pipe, ping := s.Methods[0], s.Methods[1], s.Methods[2], s.Methods[3]
		equal(t, "doc", s.Doc, "Store keeps things.")
		equal(t, "parameter names", names(sum.Request.Message), "[arg1 http_ports user_ids u6570 rest]")
		equal(t, "request", describe(sum.Request), "Tuple(Arg1 HTTPPorts UserIDs X数 Rest)")
		equal(t, "variadic", fmt.Sprint(sum.Params[4].Variadic, sum.Params[4].Go), "true accepted.Leaf")
		equal(t, "results", sum.Response.Message.GoName+" "+describe(sum.Response), "StoreSumResult Tuple(Total Result2)")
		equal(t, "one-way", fmt.Sprintln(touch.Name, touch.OneWay, touch.Response == nil), "Poke true true\n")
		equal(t, "streams", describe(pipe.Request)+describe(pipe.In)+describe(pipe.Out), "Tuple(N)Wrapper(String)Nullable(Struct(Text))")
		equal(t, "foreign method", fmt.Sprintln(ping.Doc, ping.Idempotent, ping.Params[0].Name), "Ping returns at once. true payload\n")
	})
}

func TestRefused(t *testing.T) {
	packages, err := gosource.Load(t.Context(), gosource.Config{}, "./testdata/refused", "./testdata/accepted")
	if len(packages) != 1 || packages[0].Name != "accepted" {
		t.Errorf("got %d packages, want only the sound one", len(packages))
	}
	diagnostics, ok := errors.AsType[idl.Diagnostics](err)
	if !ok {
		t.Fatalf("got %v, want diagnostics", err)
	}
	reported := map[string]string{}
	for _, d := range diagnostics {
		reported[fmt.Sprintf("%s:%d", filepath.Base(d.Pos.Filename), d.Pos.Line)] += d.Message + "\n"
	}
	for _, name := range []string{"refused.go", "directives.go", "refused_test.go"} {
		text, err := os.ReadFile(filepath.Join("testdata", "refused", name))
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			place := fmt.Sprintf("%s:%d", name, i+1)
			_, want, wanted := strings.Cut(line, "// want ")
			if got := reported[place]; wanted != (got != "") || !strings.Contains(got, strings.TrimSpace(want)) {
				t.Errorf("%s: got %q, want %q", place, got, want)
			}
		}
	}
}
