package gosource

import (
	"go/types"
	"slices"

	"github.com/rpcgen/rpcgen/idl"
)

// lastResortPairs are used only for types that cannot be sent field by field. Many plain
// structs have these methods too, and they may lose data: MarshalJSON drops `json:"-"` fields.
var lastResortPairs = []marshalerPair{
	{idl.Binary, "Marshal", "Unmarshal", "marshal"},
	{idl.Text, "MarshalJSON", "UnmarshalJSON", "json"},
	{idl.Binary, "GobEncode", "GobDecode", "gob"},
}

// lastResort returns the encoding of a type that has hidden state and a pair of methods for it, or nil.
func (b *builder) lastResort(t types.Type) *idl.Type {
	built, _ := b.firstPair(t, lastResortPairs)
	if built == nil || b.isTime(t) {
		return nil
	}
	s, ok := t.Underlying().(*types.Struct)
	own := ok && s.NumFields() > 0 && b.isLocal(s.Field(0))
	if own && b.isOpaque(s) || !own && b.hidesState(t, map[types.Type]bool{}) {
		return built
	}
	return nil
}

// isOpaque reports whether a struct of the package has state, and no field that is sent or tagged.
// If it has such a field, it is sent field by field, and each unexported field needs a tag.
func (b *builder) isOpaque(s *types.Struct) (opaque bool) {
	for i := range s.NumFields() {
		v := s.Field(i)
		if said, f := b.tagOf(s, i); v.Exported() || embedsStruct(v) || said != (tag{}) || f != nil {
			return false
		}
		opaque = opaque || v.Name() != "_"
	}
	return opaque
}

// hidesState reports whether t holds a field that the package cannot reach, outside any type that encodes itself.
func (b *builder) hidesState(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] || b.checkExpansion(t) != nil {
		return false
	}
	seen[t] = true
	inner := func(t types.Type) bool { return !b.encodesItself(t) && b.hidesState(t, seen) }
	switch u := t.Underlying().(type) {
	case *types.Map:
		return inner(u.Key()) || inner(u.Elem())
	case interface{ Elem() types.Type }:
		return inner(u.Elem())
	case *types.Struct:
		for i := range u.NumFields() {
			v := u.Field(i)
			said, _ := b.tagOf(u, i)
			_, isStruct := v.Type().Underlying().(*types.Struct)
			switch {
			case said.skip, v.Name() == "_", isEmpty(v.Type()):
			case v.Exported(), b.isLocal(v):
				if inner(v.Type()) {
					return true
				}
			case !v.Embedded() || !isStruct || b.hidesState(v.Type(), seen):
				return true
			}
		}
	}
	return false
}

// encodesItself reports whether any hidden state of t is taken care of.
func (b *builder) encodesItself(t types.Type) bool {
	built, _ := b.firstPair(t, slices.Concat(marshalerPairs, lastResortPairs))
	return built != nil || b.isTime(t) || isUnknown(t) || isProtoStruct(t) || b.converterOf(t) != nil
}
