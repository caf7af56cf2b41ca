package gosource

import (
	"go/types"
	"slices"

	"github.com/rpcgen/rpcgen/idl"
)

// openInterfaces says which interfaces, besides unions, may be sent in the place at hand.
type openInterfaces struct {
	anys   bool // in another module's struct, whose type the user cannot change
	causes bool // in a marked error
}

// allow sets b.allowed, and returns the function that puts the earlier value back.
func (b *builder) allow(open openInterfaces) (restore func()) {
	earlier := b.allowed
	b.allowed = open
	return func() { b.allowed = earlier }
}

func isAny(t types.Type) bool {
	u, ok := t.Underlying().(*types.Interface)
	return ok && u.Empty()
}

// item is element for the values of a slice, array or map, which may always be of type any.
func (b *builder) item(t types.Type) (*idl.Type, *fault) {
	defer b.allow(openInterfaces{anys: b.allowed.anys || isAny(t), causes: b.allowed.causes})()
	return b.element(t)
}

// sendsAny reports whether t has an any that travels, other than behind a pointer.
func (b *builder) sendsAny(t types.Type, seen map[types.Type]bool) bool {
	if own, _ := b.ownEncoding(t); own != nil || seen[t] || b.converterOf(t) != nil {
		return false
	}
	seen[t] = true
	switch u := t.Underlying().(type) {
	case *types.Array:
		return b.sendsAny(u.Elem(), seen)
	case *types.Struct:
		for i := range u.NumFields() {
			if said, _ := b.tagOf(u, i); !said.skip && u.Field(i).Name() != "_" && b.sendsAny(u.Field(i).Type(), seen) {
				return true
			}
		}
	}
	if b.isUnion(t) {
		members, _ := b.membersOf(t) // a fault is reported where the union is built
		return slices.ContainsFunc(members, func(m member) bool { return b.sendsAny(m.typ, seen) })
	}
	return isAny(t)
}

// inMarkedError reports whether the field is part of a type that this package marks as an error,
// or of owner if that is marked in its own.
func (b *builder) inMarkedError(owner types.Type, v *types.Var) bool {
	if b.errorFields == nil {
		b.errorFields = map[*types.Var]bool{}
		seen := map[types.Type]bool{}
		for _, root := range b.roots {
			if obj, ok := b.pkg.Scope().Lookup(root.name.Name).(*types.TypeName); ok && root.verb == verbError {
				b.addErrorFields(obj.Type(), seen)
			}
		}
	}
	named, ok := types.Unalias(owner).(*types.Named)
	return b.errorFields[v.Origin()] || ok && isError(v.Type()) && b.noteOf(named.Obj()).has(verbError)
}

func (b *builder) addErrorFields(t types.Type, seen map[types.Type]bool) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		for arg := range named.TypeArgs().Types() {
			b.addErrorFields(arg, seen)
		}
		t = named.Origin()
	}
	if seen[t] {
		return
	}
	seen[t] = true
	switch u := t.Underlying().(type) {
	case interface{ Elem() types.Type }:
		b.addErrorFields(u.Elem(), seen)
	case *types.Struct:
		for i := range u.NumFields() {
			if said, _ := b.tagOf(u, i); !said.skip {
				b.errorFields[u.Field(i).Origin()] = true
				b.addErrorFields(u.Field(i).Type(), seen)
			}
		}
	}
}
