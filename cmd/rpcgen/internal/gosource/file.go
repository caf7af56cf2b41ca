package gosource

import (
	"go/ast"
	"go/build/constraint"
	"go/token"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// A file is one Go file that somebody wrote.
type file struct {
	name       string
	syntax     *ast.File
	constraint constraint.Expr // nil if the file is always built
	test       bool

	declares map[string]token.Pos // package-level names
	methods  map[string][]string  // receivers, by the method's name
	embeds   map[string]bool      // the types that its structs embed

	// standsOn holds, for each declared name, the names that go/types keeps no
	// trace of: the B of type A B, and the constants in array lengths.
	standsOn map[string][]string

	embeddedDescriptor *descriptorpb.FileDescriptorProto // see descriptor
}

func (f *file) index() {
	f.declares, f.methods = gotool.Declared(f.syntax), map[string][]string{}
	f.embeds, f.standsOn = map[string]bool{}, map[string][]string{}
	for _, decl := range f.syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv.NumFields() > 0 {
				f.methods[decl.Name.Name] = append(f.methods[decl.Name.Name], firstName(decl.Recv.List[0].Type))
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					f.indexType(spec)
				case *ast.ValueSpec:
					for i, name := range spec.Names {
						if decl.Tok == token.CONST && i < len(spec.Values) {
							f.standsOn[name.Name] = namesIn(spec.Values[i])
						}
					}
				}
			}
		}
	}
}

func (f *file) indexType(spec *ast.TypeSpec) {
	name := spec.Name.Name
	switch spec.Type.(type) {
	case *ast.Ident, *ast.IndexExpr, *ast.IndexListExpr:
		f.standsOn[name] = namesIn(spec.Type)
	}
	for node := range ast.Preorder(spec.Type) {
		switch node := node.(type) {
		case *ast.ArrayType:
			if node.Len != nil {
				f.standsOn[name] = append(f.standsOn[name], namesIn(node.Len)...)
			}
		case *ast.StructType:
			for _, field := range node.Fields.List {
				if field.Names == nil {
					f.embeds[firstName(field.Type)] = true
				}
			}
		}
	}
}

// namesIn returns the unqualified names in expr.
func namesIn(expr ast.Expr) []string {
	var names []string
	ast.Inspect(expr, func(node ast.Node) bool {
		if name, ok := node.(*ast.Ident); ok {
			names = append(names, name.Name)
		}
		_, qualified := node.(*ast.SelectorExpr)
		return !qualified
	})
	return names
}

// firstName returns the T of a receiver or embedded field such as *T[P].
func firstName(expr ast.Expr) string {
	if names := namesIn(expr); len(names) > 0 {
		return names[0]
	}
	return ""
}
