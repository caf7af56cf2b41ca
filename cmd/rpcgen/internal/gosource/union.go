package gosource

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/rpcgen/rpcgen/idl"
)

// sealOf returns an unexported method of t, which keeps other packages from implementing it.
func sealOf(t types.Type) *types.Func {
	if iface, ok := t.Underlying().(*types.Interface); ok && iface.IsMethodSet() {
		for fn := range iface.Methods() {
			if !fn.Exported() {
				return fn
			}
		}
	}
	return nil
}

func (b *builder) checkUnion(obj types.Object) {
	switch _, alias := obj.Type().(*types.Alias); {
	case !types.IsInterface(obj.Type()) || alias:
		b.errorf(b.root.note.marks[verbUnion], "//rpcgen:union is on %s, which does not declare an interface; move it to the interface that the members implement", obj.Name())
	case sealOf(obj.Type()) == nil:
		b.errorf(obj.Pos(), "union %s is not sealed, so its members cannot be known; give it and each member an unexported method, such as is%s()", obj.Name(), upperFirst(obj.Name()))
	}
}

func (b *builder) isUnion(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && sealOf(t) != nil && b.noteOf(named.Obj()).has(verbUnion)
}

func (b *builder) union(t types.Type) (*idl.Type, *fault) {
	switch {
	case b.isUnion(t):
		return b.message(t, idl.Union, b.fillUnion)
	case isAny(t) && b.allowed.anys:
		return &idl.Type{Kind: idl.Any}, nil
	case isError(t) && b.allowed.causes:
		return &idl.Type{Kind: idl.Cause}, nil
	case isError(t):
		return nil, faultf("send its text as a string, or return it as the method's error, or mark the type that wraps it with //rpcgen:error", "error is an interface, so the receiver cannot know its type")
	case isContext(t):
		return nil, faultf("pass it only as the method's first parameter", "a context cannot be sent as data")
	}
	return nil, faultf("use a concrete type, or a sealed interface marked //rpcgen:union", "%s is an interface, so the receiver cannot know its type", b.show(t))
}

// A member is a dynamic type that a union can hold.
type member struct {
	obj    types.Object
	typ    types.Type
	suffix string // tells *T from T when both are members
}

func (b *builder) fillUnion(m *idl.Message, t types.Type) *fault {
	members, f := b.membersOf(t)
	if f != nil {
		return f
	}
	for _, member := range members {
		name := member.obj.Name()
		built, f := b.descend("("+b.show(member.typ)+")", openInterfaces{}, member.typ, b.element)
		if f == nil && built.Go == nil {
			f = b.hidden(member.typ)
		}
		field := &idl.Field{GoName: name + upperFirst(member.suffix), Type: built, Pos: b.fset.Position(b.placeOf(member.obj))}
		if pinned := b.noteOf(member.obj).name; pinned != "" {
			field.Name, field.Pinned = pinned, true
			if member.suffix != "" {
				field.Name += "_" + member.suffix
			}
			if slices.ContainsFunc(m.Fields, func(other *idl.Field) bool { return other.Name == field.Name }) {
				f = faultf("change one of the //rpcgen:name directives", "another member has the name %s too", field.Name)
			}
		}
		switch {
		case f == nil:
			m.Fields = append(m.Fields, field)
		case !b.isLocal(member.obj):
			return f.within("(" + b.show(member.typ) + ")")
		case member.suffix == "":
			b.report(member.obj.Pos(), "union "+b.show(t)+", member "+name, f)
		}
	}
	nameFields(m.Fields, notEmbedded)
	return nil
}

// membersOf finds the types that implement a union in the package that seals it.
func (b *builder) membersOf(union types.Type) ([]member, *fault) {
	seal := sealOf(union)
	home := seal.Pkg()
	if b.isLocal(seal) {
		b.used.seals[seal.Name()] = true
	} else if _, err := b.importer.Import(home.Path()); err != nil {
		return nil, faultf("make it compile", "package %s cannot be read: %v", home.Path(), err)
	} else if name := b.hiddenMember(seal); name != "" {
		return nil, faultf("export it", "%s, a member of union %s, is unexported in its package", name, b.show(union))
	}
	implements := func(t types.Type) bool {
		found, _, _ := types.LookupFieldOrMethod(t, false, home, seal.Name())
		return found != nil && types.Implements(t, union.Underlying().(*types.Interface))
	}
	var members []member
	for _, name := range home.Scope().Names() {
		obj, ok := home.Scope().Lookup(name).(*types.TypeName)
		if !ok || obj.IsAlias() || types.IsInterface(obj.Type()) || !obj.Exported() && !b.isLocal(obj) {
			continue
		}
		t := obj.Type()
		// go/types says that a type which embeds an undefined one implements anything.
		if found, _, _ := types.LookupFieldOrMethod(t, true, home, seal.Name()); found == nil {
			continue
		}
		b.used.sealed[name] = b.isLocal(obj)
		if typeParams(t) > 0 {
			if isEmptyMixin(obj) {
				continue
			}
			if t = instantiateLike(t, union); t == nil {
				return nil, faultf("give it the type parameters of the union, or none", "%s, a member of union %s, is generic", name, b.show(union))
			}
		}
		if pointer := types.NewPointer(t); implements(t) {
			members = append(members, member{obj, t, ""}, member{obj, pointer, "pointer"})
		} else if implements(pointer) {
			members = append(members, member{obj, pointer, ""})
		}
	}
	if members == nil {
		return nil, faultf("give some type the method "+seal.Name(), "union %s has no members", b.show(union))
	}
	return members, nil
}

// isEmptyMixin reports whether obj is an unexported type without state, there for members to embed.
func isEmptyMixin(obj types.Object) bool { return !obj.Exported() && isEmpty(obj.Type()) }

// instantiateLike gives a generic member the union's type arguments, or returns nil.
func instantiateLike(generic, union types.Type) types.Type {
	args := slices.Collect(types.Unalias(union).(*types.Named).TypeArgs().Types())
	if len(args) != typeParams(generic) {
		return nil
	}
	t, err := types.Instantiate(nil, generic, args, true)
	if err != nil {
		return nil
	}
	return t
}

// hiddenMember returns an unexported type with state that has another package's
// seal. It reads the source, because export data leaves such types out.
func (b *builder) hiddenMember(seal *types.Func) string {
	files := b.sourceOf(seal).files
	sealed := map[string]bool{}
	for _, f := range files {
		for _, receiver := range f.methods[seal.Name()] {
			sealed[receiver] = !token.IsExported(receiver)
		}
	}
	for _, f := range files {
		for node := range ast.Preorder(f.syntax) {
			if spec, ok := node.(*ast.TypeSpec); ok && sealed[spec.Name.Name] {
				if s, ok := spec.Type.(*ast.StructType); !ok || s.Fields.NumFields() > 0 {
					return spec.Name.Name
				}
			}
		}
	}
	return ""
}

// unhashable returns a union member that would panic as part of a map key of type t.
func (b *builder) unhashable(t types.Type) types.Type {
	seen := map[string]bool{}
	for queue := []types.Type{t}; len(queue) > 0; queue = queue[1:] {
		t := queue[0]
		if seen[t.String()] {
			continue
		}
		seen[t.String()] = true
		if !types.Comparable(t) {
			return t
		}
		switch u := t.Underlying().(type) {
		case *types.Array:
			queue = append(queue, u.Elem())
		case *types.Struct:
			for field := range u.Fields() {
				queue = append(queue, field.Type())
			}
		case *types.Interface:
			if b.isUnion(t) {
				members, _ := b.membersOf(t) // a fault is reported where the union is built
				for _, member := range members {
					queue = append(queue, member.typ)
				}
			}
		}
	}
	return nil
}
