package gosource

import (
	"cmp"
	"go/types"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

var errorType = types.Universe.Lookup("error").Type()

// declaration adds one marked declaration to f.
func (b *builder) declaration(root *declaration, f *idl.File) {
	b.root = root
	name := root.name.Name
	obj := b.pkg.Scope().Lookup(name)
	switch {
	case name == "_":
		b.errorf(root.name.Pos(), "//rpcgen:%s is on a blank name; give the declaration a name", root.verb)
		return
	case obj == nil || obj.Pos() != root.name.Pos():
		b.errorf(root.name.Pos(), "%s is declared twice; remove or rename one", name)
		return
	case root.verb != verbUnion && typeParams(obj.Type()) > 0:
		b.errorf(root.name.Pos(), "%s %s is generic, and code is generated for whole types only; mark an instantiation, such as `type My%[2]s %[2]s[...]`", root.verb, name)
		return
	}
	schemaName := cmp.Or(root.note.name, schema.Identifier(name))
	switch root.verb {
	case verbService:
		if s := b.service(obj, schemaName); s != nil {
			b.unique(slices.ContainsFunc(f.Services, func(other *idl.Service) bool { return other.Name == s.Name }), schemaName)
			f.Services = append(f.Services, s)
		}
	case verbUnion:
		b.checkUnion(obj)
	case verbError:
		b.unique(slices.ContainsFunc(f.Errors, func(e *idl.Error) bool { return strings.TrimPrefix(e.Name, "*") == schemaName }), schemaName)
		f.Errors = append(f.Errors, b.markedErrors(obj, schemaName)...)
	case verbMessage:
		b.unique(slices.ContainsFunc(f.Codecs, func(c *idl.Codec) bool { return c.Name == schemaName }), schemaName)
		codec := &idl.Codec{Name: schemaName, GoName: name, Func: name + "Codec", Pos: b.fset.Position(obj.Pos())}
		codec.Body = b.rootBody(obj.Type())
		b.generate("message", codec.Func)
		f.Codecs = append(f.Codecs, codec)
	}
}

func (b *builder) unique(taken bool, schemaName string) {
	if taken {
		b.errorf(b.root.name.Pos(), "another %s has the schema name %s; choose a different one with //rpcgen:name", b.root.verb, schemaName)
	}
}

// typeParams counts the type parameters that t still lacks arguments for.
func typeParams(t types.Type) int {
	generic, ok := t.(interface {
		TypeParams() *types.TypeParamList
		TypeArgs() *types.TypeList
	})
	if !ok {
		return 0
	}
	return generic.TypeParams().Len() - generic.TypeArgs().Len()
}

// rootBody returns the body for the root's own type, or for a pointer to it.
func (b *builder) rootBody(t types.Type) *idl.Type {
	body, f := b.descend(b.root.name.Name, openInterfaces{causes: b.root.verb == verbError}, t, b.body)
	if f != nil {
		b.report(b.root.name.Pos(), string(b.root.verb)+" "+b.root.name.Name, f)
	}
	return body
}

func (b *builder) markedErrors(obj types.Object, schemaName string) []*idl.Error {
	var marked []*idl.Error
	add := func(name string, body *idl.Type) {
		marked = append(marked, &idl.Error{Name: name, GoName: obj.Name(), Pos: b.fset.Position(obj.Pos()), Body: body})
	}
	isError := func(t types.Type) bool { return types.AssignableTo(t, errorType) }
	_, isType := obj.(*types.TypeName)
	switch t := obj.Type(); {
	case !isType:
		if isError(t) {
			add(schemaName, nil)
		}
	case types.IsInterface(t):
		b.errorf(b.root.note.marks[verbError], "//rpcgen:error is on %s, an interface; mark the types that implement it", obj.Name())
		return nil
	default:
		if isError(t) {
			add(schemaName, b.rootBody(t))
		}
		if pointer := types.NewPointer(t); isError(pointer) {
			add("*"+schemaName, b.rootBody(pointer))
		}
	}
	if marked == nil {
		b.errorf(b.root.note.marks[verbError], "//rpcgen:error is on %s, which is not an error; give its type an Error() string method, or remove the directive", obj.Name())
	}
	return marked
}
