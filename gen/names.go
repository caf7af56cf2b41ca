package gen

import (
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

const runtimePath = "github.com/rpcgen/rpcgen/runtime/"

// A scope hands out names that differ from each other and from those reserved.
// Every name that the generator chooses comes from one.
type scope map[string]int // name to the last suffix tried on it

func (s scope) reserve(names ...string) {
	for _, name := range names {
		s[name] = max(s[name], 1)
	}
}

// claim returns want, or want with a number if that is taken.
func (s scope) claim(want string) string {
	name := want
	for s[name] > 0 || token.IsKeyword(name) {
		s[want] = max(s[want], 1) + 1
		name = want + strconv.Itoa(s[want])
	}
	s.reserve(name)
	return name
}

// packageNames holds what the files of a package share.
type packageNames struct {
	pkg      *idl.Package
	globals  scope // package-level names and imports, which must not meet in any file
	packages map[string]importedPackage
}

type importedPackage struct{ name, alias string }

func newPackageNames(pkg *idl.Package) *packageNames {
	n := &packageNames{pkg: pkg, globals: scope{}, packages: map[string]importedPackage{}}
	n.globals.reserve(types.Universe.Names()...)
	n.globals.reserve("_", "init", "main")
	n.globals.reserve(pkg.Declared...)
	for _, f := range pkg.Files {
		for _, s := range f.Services {
			n.globals.reserve(s.GoName)
			n.globals.reserve(s.Stubs().All()...)
			for _, m := range s.Methods {
				if m.Response != nil && m.Response.Message != nil {
					n.globals.reserve(m.Response.Message.GoName)
				}
			}
		}
		for _, c := range f.Codecs {
			n.globals.reserve(c.Func)
		}
	}
	return n
}

// private returns a new unexported package-level name.
func (n *packageNames) private(want string) string {
	first, size := utf8.DecodeRuneInString(want)
	if want = string(unicode.ToLower(first)) + want[size:]; token.IsExported(want) {
		want = "_" + want
	}
	for {
		name := n.globals.claim(want)
		if _, imported := slices.BinarySearch(n.pkg.Imported, name); !imported {
			return name
		}
	}
}

func upperFirst(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	return string(unicode.ToUpper(first)) + name[size:]
}

// global refers to a name declared outside the current function.
func (g *generator) global(name string) jen.Code {
	if g.fn != nil {
		g.fn.scope.reserve(name)
	}
	return jen.Id(name)
}

// qualified refers to a name in the package with the given path and name.
func (g *generator) qualified(path, pkg, name string) jen.Code {
	if path == g.pkg.Path {
		return g.global(name)
	}
	p, ok := g.packages[path]
	if !ok {
		p = importedPackage{pkg, g.globals.claim(pkg)}
		g.packages[path] = p
	}
	g.imported[path] = true
	return dot(g.global(p.alias), name)
}

func (g *generator) runtime(folder, name string) jen.Code {
	return g.qualified(runtimePath+folder, path.Base(folder), name)
}

func (g *generator) rpc(name string) jen.Code      { return g.runtime("rpc", name) }
func (g *generator) stub(name string) jen.Code     { return g.runtime("stub", name) }
func (g *generator) wire(name string) jen.Code     { return g.runtime("wire", name) }
func (g *generator) protomsg(name string) jen.Code { return g.runtime("wire/protomsg", name) }

func (g *generator) shadowed(name string) bool {
	_, found := slices.BinarySearch(g.pkg.Declared, name)
	return found
}

// predeclared refers to byte, error or true, which the package may have hidden.
func (g *generator) predeclared(name string) jen.Code {
	if g.shadowed(name) {
		return g.runtime("wire/predeclared", upperFirst(name))
	}
	return g.global(name)
}

func (g *generator) notNil(x jen.Code) jen.Code {
	if g.shadowed("nil") {
		return jen.Op("!").Add(call(g.runtime("wire/predeclared", "IsNil"), x))
	}
	return jen.Add(x).Op("!=").Add(g.global("nil"))
}

// spell writes a type of the model.
func (g *generator) spell(t idl.GoType) jen.Code {
	s := jen.Null()
	for _, term := range t {
		if term.Path != "" {
			s.Add(g.qualified(term.Path, term.Package, term.Text))
			continue
		}
		// Plain text may hold predeclared names, which no local must hide.
		for word := range strings.FieldsFuncSeq(term.Text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			g.global(word)
		}
		g.spelledStruct = g.spelledStruct || strings.Contains(term.Text, "struct{")
		s.Op(term.Text)
	}
	return s
}

// imports writes the import declaration, the standard library first.
func (g *generator) imports() jen.Code {
	var standard, others []jen.Code
	for _, importPath := range slices.Sorted(maps.Keys(g.imported)) {
		spec := jen.Null()
		if p := g.packages[importPath]; p.alias != p.name || p.name != path.Base(importPath) {
			spec.Id(p.alias)
		}
		spec.Lit(importPath)
		if root, _, _ := strings.Cut(importPath, "/"); strings.Contains(root, ".") {
			others = append(others, spec)
		} else {
			standard = append(standard, spec)
		}
	}
	return jen.Op("import").Defs(slices.Concat(standard, list(jen.Empty()), others)...)
}

// A function collects the parameters and locals of a function as it is written.
// They are named at the end, when it is known which outer names the body uses:
// a parameter called time keeps its name unless the body needs package time.
type function struct {
	scope  scope
	locals []*local
	shared map[string]jen.Code
}

type local struct {
	want    string
	byUser  bool
	written *jen.Statement
}

// param returns a new local that the user has named, which has the first claim
// on its name.
func (g *generator) param(want string) jen.Code { return g.fn.add(want, true) }

// local returns the generator's own local with the given role.
func (g *generator) local(want string) jen.Code {
	if g.fn.shared[want] == nil {
		g.fn.shared[want] = g.fn.add(want, false)
	}
	return g.fn.shared[want]
}

func (f *function) add(want string, byUser bool) jen.Code {
	l := &local{want, byUser, &jen.Statement{}}
	f.locals = append(f.locals, l)
	return l.written
}

// function declares a function. Its signature is all that follows "func".
func (g *generator) function(doc string, signature func() jen.Code, body func() []jen.Code) {
	g.declare(doc, jen.Func().Add(g.withLocals(signature, body)))
}

// withLocals writes a signature and, unless that is nil, a body.
func (g *generator) withLocals(signature func() jen.Code, body func() []jen.Code) jen.Code {
	g.fn = &function{scope: scope{}, shared: map[string]jen.Code{}}
	code := jen.Add(signature())
	// Parameters are not in scope in the signature.
	clear(g.fn.scope)
	if body != nil {
		code.Block(body()...)
	}
	for _, byUser := range []bool{true, false} {
		for _, l := range g.fn.locals {
			if l.byUser == byUser {
				l.written.Id(g.fn.scope.claim(l.want))
			}
		}
	}
	g.fn = nil
	return code
}
