package gosource

import (
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
)

// guard records how stale stubs will notice that the struct has changed. Levels are
// the struct and those that it embeds.
func (b *builder) guard(m *idl.Message, levels []level) {
	complete := true
	for _, at := range levels {
		if _, anonymous := at.typ.(*types.Struct); anonymous && m.Go != nil {
			continue // the stubs spell it anyway
		}
		if d, ok := b.definition(at.typ); ok {
			m.Definitions = append(m.Definitions, d)
		} else {
			complete = false
		}
	}
	if !complete {
		m.Layout = new(layout(levels))
	}
}

// staysUnspelled reports whether t is an anonymous struct in a field of another module's type, or a container of one.
// Stubs that spelled it would not compile once an upgrade gave it another field.
func (b *builder) staysUnspelled(t types.Type) bool {
	if container, ok := t.(interface{ Elem() types.Type }); ok {
		return b.staysUnspelled(container.Elem())
	}
	u, ok := t.(*types.Struct)
	return ok && len(b.trail) > 0 && u.NumFields() > 0 && b.isForeign(u.Field(0))
}

// definition spells out a struct, so that the stubs stop compiling when it changes. It does
// so only for this module's structs, since a user cannot regenerate a dependency's stubs.
func (b *builder) definition(t types.Type) (d idl.Definition, ok bool) {
	named, ok := types.Unalias(t).(interface{ Obj() *types.TypeName })
	if !ok {
		named, ok = t.(*types.Alias)
	}
	if !ok || skipsArray(t.Underlying().(*types.Struct)) || !b.changesWithStubs(named.Obj()) {
		return d, false
	}
	// The type may be defined from another package's struct.
	if u := t.Underlying().(*types.Struct); u.NumFields() > 0 && u.Field(0).Pkg() != named.Obj().Pkg() && !b.changesWithStubs(u.Field(0)) {
		return d, false
	}
	// The types of fields that are not sent must not bring their build constraints to the stubs.
	used := b.used.names
	b.used.names = map[string]bool{}
	defer func() { b.used.names = used }()
	d = idl.Definition{Go: b.spell(t), Struct: b.spell(t.Underlying())}
	return d, d.Go != nil && d.Struct != nil
}

// skipsArray reports whether u leaves out an array, as padding is. Its length may differ between architectures.
func skipsArray(u *types.Struct) bool {
	for i := range u.NumFields() {
		array, ok := u.Field(i).Type().(*types.Array)
		if ok && array.Len() > 0 && (u.Field(i).Name() == "_" || reflect.StructTag(u.Tag(i)).Get("rpc") == "-") {
			return true
		}
	}
	return false
}

// changesWithStubs reports whether obj is declared in the stubs' module, and for all their platforms.
func (b *builder) changesWithStubs(obj types.Object) bool {
	if b.isLocal(obj) {
		return true
	}
	d := b.importer.listed[obj.Pkg().Path()]
	if d == nil || d.Module == nil || d.Module.Path != b.module {
		return false
	}
	name := filepath.Join(d.Dir, filepath.Base(b.fset.Position(obj.Pos()).Filename))
	head, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly|parser.ParseComments)
	if err != nil {
		return false
	}
	constraint, err := constraintOf(name, head)
	return err == nil && constraint == nil
}

// layout returns the Fields of a wire.Layout.
func layout(levels []level) string {
	var words []string
	for _, at := range levels {
		u := at.typ.Underlying().(*types.Struct)
		for i := range u.NumFields() {
			path := append(slices.Clip(at.embedded), u.Field(i).Name())
			word := strings.Join(path, ".")
			if tag := reflect.StructTag(u.Tag(i)).Get("rpc"); tag != "" {
				word += "=" + strings.Join(strings.Fields(tag), "_")
			}
			if slices.ContainsFunc(levels, func(l level) bool { return slices.Equal(l.embedded, path) }) {
				word += "."
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}
