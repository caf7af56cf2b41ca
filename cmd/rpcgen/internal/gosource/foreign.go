package gosource

import (
	"cmp"
	"go/types"
	"slices"
)

// A remedy is what the user can do about a fault inside another module, which they cannot edit.
type remedy struct {
	module  string // "" for the standard library
	convert string // the innermost type around the fault that the package can name
	field   string // the innermost field, as //rpcgen:field takes it
	badTag  bool
}

// advice returns where the fault is, and its fixes.
func (r remedy) advice() (where string, fixes []string) {
	if r.badTag && r.field != "" {
		fixes = append(fixes, "give the field another tag with `//rpcgen:field "+r.field+" TAG`")
	}
	if r.convert != "" {
		fixes = append(fixes, "send "+r.convert+" through two functions of your own with `//rpcgen:convert to from`")
	}
	if r.field != "" {
		fixes = append(fixes, "leave that field out with `//rpcgen:field "+r.field+" -`")
	}
	if r.module == "" {
		return "in the standard library", fixes
	}
	return "in the other module " + r.module, fixes
}

// inModule returns f as a fault that the user cannot mend where it is.
func (f *fault) inModule(module string) *fault {
	outer := *f
	outer.foreign, outer.module = true, cmp.Or(f.module, module)
	return &outer
}

// moduleOf returns the module of a foreign declaration, or "" for the standard library.
func (b *builder) moduleOf(obj types.Object) string {
	if m := b.importer.listed[obj.Pkg().Path()].Module; m != nil {
		return m.Path
	}
	return ""
}

// throughType returns f as seen from outside t.
func (b *builder) throughType(f *fault, t types.Type) *fault {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || !b.isForeign(named.Obj()) {
		return f
	}
	if !f.foreign && b.isMisused(t) {
		outer := *f // the fix is in the place that uses it
		if module := b.moduleOf(named.Obj()); module != "" {
			outer.fix += ", or send this type of the other module " + module + " through `//rpcgen:convert to from`"
		}
		return &outer
	}
	outer := f.inModule(b.moduleOf(named.Obj()))
	if f.convert == "" && b.spell(t) != nil {
		outer.convert = b.show(types.Unalias(t))
	}
	return outer
}

// isMisused reports whether t is refused for what it is, and not for what it holds.
func (b *builder) isMisused(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Signature, *types.Chan:
		return true
	case *types.Interface:
		return !b.isUnion(t)
	}
	return isProtoStruct(t) || isUnknown(t)
}

// throughField returns f as seen from outside owner, whose field v has it.
func (b *builder) throughField(f *fault, owner types.Type, v *types.Var) *fault {
	outer := f.within(v.Name())
	if !b.isForeign(v) {
		return outer
	}
	outer = outer.inModule(b.moduleOf(v))
	if f.field == "" && (b.moduleOf(v) != "" || v.Exported()) {
		outer.field = b.directiveName(v)
	}
	return b.throughType(outer, owner)
}

// directiveName returns what //rpcgen:field calls a field of another package, or "".
func (b *builder) directiveName(v *types.Var) string {
	pkg := v.Pkg()
	names := b.directiveNames[pkg]
	if names == nil {
		names = map[*types.Var]string{}
		b.directiveNames[pkg] = names
		qualifier := pkg.Name()
		if !slices.Equal(b.packagesNamed(qualifier, b.root.file), []string{pkg.Path()}) {
			qualifier = pkg.Path()
		}
		_, _ = b.importer.Import(pkg.Path()) // on failure, the scope still has what was reached
		for _, name := range pkg.Scope().Names() {
			if obj, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && !obj.IsAlias() {
				for _, f := range nestedFields(qualifier+"."+name, obj.Type().Underlying()) {
					names[f.field] = cmp.Or(names[f.field], f.name)
				}
			}
		}
	}
	return names[v.Origin()]
}

type namedField struct {
	name  string
	field *types.Var
}

// nestedFields returns the fields of a struct and of the anonymous structs in it, each named by its selectors after prefix.
func nestedFields(prefix string, t types.Type) (fields []namedField) {
	switch t := t.(type) {
	case interface{ Elem() types.Type }:
		return nestedFields(prefix, t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			name := prefix + "." + field.Name()
			fields = append(fields, namedField{name, field.Origin()})
			fields = append(fields, nestedFields(name, field.Type())...)
		}
	}
	return fields
}
