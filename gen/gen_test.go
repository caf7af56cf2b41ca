package gen_test

import (
	"bytes"
	"go/ast"
	"go/build/constraint"
	"go/format"
	"go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/gen"
	"github.com/rpcgen/rpcgen/idl"
)

// declared generates a service whose interface is generated too, as for a .proto file.
func declared(t *testing.T, doc string) []byte {
	t.Helper()
	name := idl.Named("google.golang.org/protobuf/types/known/emptypb", "emptypb", "Empty")
	empty := &idl.Type{Kind: idl.Proto, Go: append(idl.GoType{{Text: "*"}}, name...), Proto: &idl.ProtoMessage{FullName: "google.protobuf.Empty", Struct: name}}
	method := &idl.Method{
		Name: "ping", GoName: "Ping", Doc: doc, Request: empty, Response: empty,
		Params: []*idl.Param{{Name: "req", Go: empty.Go}}, Results: []*idl.Param{{Go: empty.Go}},
	}
	service := &idl.Service{Name: "Health", FullName: "p.Health", GoName: "Health", Doc: doc, Declare: true, Methods: []*idl.Method{method}}
	files, err := gen.Generate(&idl.Package{Name: "p", Path: "example.com/p", Files: []*idl.File{{Name: "p.rpc.go", Services: []*idl.Service{service}}}})
	if err != nil {
		t.Fatal(err)
	}
	return files[0].Data
}

func parse(t *testing.T, source []byte) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "p.rpc.go", source, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func FuzzDocsStayComments(f *testing.F) {
	for _, doc := range []string{
		"*/ func init() { panic(0) } /*",
		"first\rfunc init() {}\r\nlast\u2028var x int",
		"go:generate false\n//go:build ignore\nline x.go:1\nexport f\nrpcgen:service",
		"+build ignore",
		"text\n\n\t+build ignore\n",
		"\uFEFFmark, \x00 and \xff",
		"Heading\n\n  1) one\n  * two\n\n    code\n\n[link]: https://example.com\n",
	} {
		f.Add(doc)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		source := declared(t, doc)
		file := parse(t, source)
		if got, want := len(file.Decls), len(parse(t, declared(t, "")).Decls); got != want {
			t.Errorf("%d declarations, want %d", got, want)
		}
		for _, group := range file.Comments {
			for _, c := range group.List {
				if constraint.IsPlusBuild(c.Text) || c.Text != "//" && !strings.HasPrefix(c.Text, "// ") && !strings.HasPrefix(c.Text, "//\t") {
					t.Errorf("%q may be a directive", c.Text)
				}
			}
		}
		if formatted, err := format.Source(source); err != nil || !bytes.Equal(formatted, source) {
			t.Errorf("gofmt would change the output (error: %v):\n%s", err, source)
		}
	})
}

func TestDeclaredInterface(t *testing.T) {
	source := string(declared(t, "Says hello."))
	for _, want := range []string{
		"// Says hello.\ntype Health interface {\n\t// Says hello.\n\tPing(ctx context.Context, req *emptypb.Empty) (*emptypb.Empty, error)\n}",
		`GoName:   "Ping"`,
		"protomsg.Codec[emptypb.Empty]()",
	} {
		if !strings.Contains(source, want) {
			t.Errorf("the output lacks %q:\n%s", want, source)
		}
	}
}
