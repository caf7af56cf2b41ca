package generate

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// An output says where a planned Go file comes from.
type output struct {
	pkg     string // its import path
	file    protoreflect.FileDescriptor
	set     *protofile.Set
	binding *protofile.Binding
}

func (o output) position() token.Position { return o.set.Position(o.file) }

// importPosition returns the statement that makes the file need a Go package.
func (o output) importPosition(importPath string) token.Position {
	for i := range o.file.Imports().Len() {
		if o.binding.ImportPath(o.file.Imports().Get(i).Path()) == importPath {
			return o.set.ImportPosition(o.file, i)
		}
	}
	return o.position()
}

// A typeError is a complaint of go/types.
type typeError struct {
	message   string
	at, other token.Position // other is the first declaration of a name that has two
}

var declaredAt = regexp.MustCompile(` already declared at (.+):(\d+):(\d+)$`)

func (c *checker) appendError(errs []typeError, e types.Error) []typeError {
	at := c.fset.PositionFor(e.Pos, false)
	if strings.HasPrefix(e.Msg, "\t") { // continues the last
		errs[len(errs)-1].other = at
		return errs
	}
	next := typeError{message: e.Msg, at: at}
	if match := declaredAt.FindStringSubmatch(e.Msg); match != nil {
		next.other.Filename = match[1]
		next.other.Line, _ = strconv.Atoi(match[2])
		next.other.Column, _ = strconv.Atoi(match[3])
	}
	// Drop the errors that come from imports that the checker does not load. They include
	// soft errors, such as a variable that seems unused.
	if e.Soft && !strings.Contains(e.Msg, "declared in this block") || strings.Contains(e.Msg, "could not import") {
		next.at = token.Position{}
	}
	return append(errs, next)
}

// explain reports a package's errors in terms of its .proto files. A clash
// causes errors at every use of the name, so others count only if there is none.
func (c *checker) explain(errs []typeError) {
	var first *typeError
	clashes := map[[2]string]bool{}
	for _, e := range errs {
		_, here := c.outputs[e.at.Filename]
		_, there := c.outputs[e.other.Filename]
		switch {
		case !here && !there, !e.at.IsValid():
		case !e.other.IsValid():
			if first == nil {
				first = &e
			}
		case here:
			c.explainClash(e.at, e.other, clashes)
		default:
			c.explainClash(e.other, e.at, clashes)
		}
	}
	if len(clashes) > 0 || first == nil {
		return
	}
	o, site := c.outputs[first.at.Filename], c.siteOf(first.at)
	d := o.origin(site, nil)
	fix := "rename it or, if the fault is in a package that it uses, choose another with go_package or -M"
	for i := range o.file.Imports().Len() {
		if name := o.file.Imports().Get(i).Path(); strings.HasPrefix(first.message, "undefined") && forOneSystem(strings.TrimSuffix(name, ".proto")+messagesSuffix) {
			fix = "rename " + name + ", since Go builds its output only for the system or processor that ends its name"
		}
	}
	c.faults.Addf(o.set.Position(d), "the Go code for %s would not compile (%s): %s", describe(d), strings.Join(strings.Fields(first.message), " "), fix)
}

// explainClash reports two declarations of one name, of which the first is in the output.
func (c *checker) explainClash(at, other token.Position, reported map[[2]string]bool) {
	o, site := c.outputs[at.Filename], c.siteOf(at)
	d := o.origin(site, nil)
	rival, fix := other.String(), "rename one of them"
	if second, generated := c.outputs[other.Filename]; generated {
		e := second.origin(c.siteOf(other), d)
		rival = describe(e) + " (" + second.set.Position(e).String() + ")"
		if reported[[2]string{describe(e), describe(d)}] {
			return
		}
		other.Filename = describe(e)
		switch {
		case second.file.Path() != o.file.Path():
			fix += ", or give their files distinct Go packages with go_package or -M"
		case e == o.file:
			rival, fix = "the code that is generated with it", "rename it"
		}
	} else if strings.HasSuffix(other.Filename, messagesSuffix) || strings.HasSuffix(other.Filename, stubSuffix) {
		fix += ", give their files distinct Go packages with go_package or -M or, if it moved between .proto files, name both"
	}
	if pair := [2]string{describe(d), other.Filename}; !reported[pair] {
		reported[pair] = true
		c.faults.Addf(o.set.Position(d), "%s and %s both need the Go name %s: %s", describe(d), rival, site.name, fix)
	}
}

func describe(d protoreflect.Descriptor) string {
	if file, ok := d.(protoreflect.FileDescriptor); ok {
		return file.Path()
	}
	return string(d.FullName())
}

// origin returns the declaration, other than except, that a site most likely comes from.
func (o output) origin(s site, except protoreflect.Descriptor) protoreflect.Descriptor {
	for _, d := range o.binding.Origins(o.file.Path(), s.owner, s.name) {
		if d != except {
			return d
		}
	}
	return o.file
}

// A site is a declaration in Go: a name and, for a field or a method, its type's.
type site struct{ owner, name string }

// siteOf returns the declaration that holds a position.
func (c *checker) siteOf(at token.Position) site {
	syntax := c.syntax[at.Filename]
	pos := c.fset.File(syntax.Pos()).LineStart(at.Line) + token.Pos(at.Column-1)
	var s site
	ast.Inspect(syntax, func(node ast.Node) bool {
		if node == nil || pos < node.Pos() || pos >= node.End() {
			return false
		}
		switch node := node.(type) {
		case *ast.FuncDecl:
			if s.name = node.Name.Name; node.Recv.NumFields() == 1 {
				s.owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
			}
			return false
		case *ast.ImportSpec:
			s.name = node.Name.String()
		case *ast.TypeSpec:
			s.name = node.Name.Name
		case *ast.ValueSpec:
			s.name = node.Names[max(0, slices.IndexFunc(node.Names, func(name *ast.Ident) bool { return name.Pos() == pos }))].Name
			return false
		case *ast.Field:
			if len(node.Names) > 0 {
				s = site{owner: s.name, name: node.Names[0].Name}
			}
			return false
		}
		return true
	})
	return s
}
