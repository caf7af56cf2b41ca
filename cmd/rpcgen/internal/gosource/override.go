package gosource

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/idl"
)

// An override is a directive about another package's type: //rpcgen:field or //rpcgen:convert.
// It holds for the whole package, wherever it stands.
type override struct {
	verb      verb
	arguments [2]string
	pos       token.Pos
	file      *file
}

// overrides are those of a package, with their names looked up.
type overrides struct {
	tags       map[*types.Var]tag
	converters typeutil.Map // of *converter, by the type that is converted
}

// A converter is two functions of the package, which turn a type into the one that travels and back.
type converter struct {
	to, from *types.Func
	travels  types.Type
}

func (v *variant) resolveOverrides() {
	v.tags = map[*types.Var]tag{}
	for _, o := range v.overriding {
		resolve := v.overrideField
		if o.verb == verbConvert {
			resolve = v.overrideType
		}
		// What a file names need not exist in the builds that leave the file out.
		if f := resolve(o); f != nil && v.importer.platform.satisfies(o.file.constraint) {
			v.errorf(o.pos, "//rpcgen:%s %s: %s; %s", o.verb, o.arguments[0], f.cause, f.fix)
		}
	}
}

func (v *variant) overrideField(o override) *fault {
	said, f := parseTagValue(o.arguments[1])
	if f != nil {
		return f
	}
	fields := v.fieldsNamed(o.arguments[0], o.file)
	switch {
	case len(fields) == 0:
		return faultf("write package.Type.Field, with the struct that declares the field; the package may be an import path",
			"no package that this one depends on has such a field")
	case len(fields) > 1:
		return faultf("write the import path for the package", "both %s and %s have such a field", fields[0].Pkg().Path(), fields[1].Pkg().Path())
	}
	field := fields[0]
	if _, twice := v.tags[field]; twice {
		return faultf("remove one", "another directive names the same field")
	}
	if !field.Exported() && !said.skip {
		return faultf("leave it out with -, or send its struct through //rpcgen:convert", "the field is unexported, so only its own package can reach it")
	}
	v.tags[field] = said
	return nil
}

// fieldsNamed returns the fields that "package.Type.Field" can mean. An import path may have dots too.
func (v *variant) fieldsNamed(name string, in *file) (fields []*types.Var) {
	parts := strings.Split(name, ".")
	for i := 1; i < len(parts)-1; i++ {
		for _, path := range v.packagesNamed(strings.Join(parts[:i], "."), in) {
			pkg, err := v.importer.Import(path)
			if err != nil {
				continue
			}
			if obj, ok := pkg.Scope().Lookup(parts[i]).(*types.TypeName); ok {
				all := nestedFields(strings.Join(parts[:i+1], "."), obj.Type().Underlying())
				if at := slices.IndexFunc(all, func(f namedField) bool { return f.name == name }); at >= 0 && !slices.Contains(fields, all[at].field) {
					fields = append(fields, all[at].field)
				}
			}
		}
	}
	return fields
}

// packagesNamed returns the file's import of that name, or else the dependencies with that name or path.
func (v *variant) packagesNamed(name string, in *file) []string {
	for _, spec := range in.syntax.Imports {
		if spec.Name != nil && spec.Name.Name == name {
			return []string{gotool.ImportPath(spec)}
		}
	}
	var paths []string
	for _, imported := range v.pkg.Imports() {
		if d := v.importer.listed[imported.Path()]; d != nil {
			paths = append(append(paths, d.ImportPath), d.Deps...)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		d := v.importer.listed[path]
		return d == nil || d.Name != name && path != name
	})
}

// tagOf returns what a directive, or else the tag, says of a struct's field.
func (b *builder) tagOf(s *types.Struct, i int) (tag, *fault) {
	if said, ok := b.tags[s.Field(i).Origin()]; ok {
		return said, nil
	}
	return parseTag(s.Tag(i))
}

// checkOverridesHold refuses another package's type that encodes itself, and so
// would send a field whatever //rpcgen:field says of it.
func (b *builder) checkOverridesHold(built *idl.Type, t types.Type) *fault {
	through, self := built.Marshal, t
	if built.Kind == idl.Proto {
		through, self = "protobuf", t.Underlying().(*types.Pointer).Elem()
	}
	named, ok := types.Unalias(self).(*types.Named)
	if len(b.tags) == 0 || through == "" || !ok || b.isLocal(named.Obj()) {
		return nil
	}
	field := b.overridden(self, map[types.Type]bool{})
	if field == nil {
		return nil
	}
	return faultf("remove the directive, or send the type through two functions of your own with `//rpcgen:convert to from`",
		"%s travels through %s, so //rpcgen:field %s would have no effect", b.show(t), through, b.directiveName(field))
}

// overridden returns a field of t that a directive names, or an exported one deeper in t that it leaves out.
func (b *builder) overridden(t types.Type, seen map[types.Type]bool) *types.Var {
	if seen[t] || b.checkExpansion(t) != nil {
		return nil
	}
	outermost := len(seen) == 0
	seen[t] = true
	switch u := t.Underlying().(type) {
	case *types.Map:
		return cmp.Or(b.overridden(u.Key(), seen), b.overridden(u.Elem(), seen))
	case interface{ Elem() types.Type }:
		return b.overridden(u.Elem(), seen)
	case *types.Struct:
		for field := range u.Fields() {
			if said, ok := b.tags[field.Origin()]; ok && (outermost || said.skip && field.Exported()) {
				return field
			}
			if inner := b.overridden(field.Type(), seen); inner != nil {
				return inner
			}
		}
	}
	return nil
}

func (v *variant) overrideType(o override) *fault {
	const form = "declare them in this package as func(T) (W, error) and func(W) (T, error), where W travels in place of T"
	var funcs [2]*types.Func
	var takes, gives [2]types.Type
	for i, name := range o.arguments {
		fn, ok := v.pkg.Scope().Lookup(name).(*types.Func)
		if !ok {
			return faultf(form, "there is no function %s", name)
		}
		sig := fn.Signature()
		if sig.TypeParams() != nil || sig.Variadic() || sig.Params().Len() != 1 || sig.Results().Len() != 2 || !isError(sig.Results().At(1).Type()) {
			return faultf(form, "%s has another signature", name)
		}
		funcs[i], takes[i], gives[i] = fn, sig.Params().At(0).Type(), sig.Results().At(0).Type()
	}
	target := types.Unalias(takes[0])
	if pointer, ok := target.(*types.Pointer); ok {
		target = types.Unalias(pointer.Elem())
	}
	switch named, _ := target.(*types.Named); {
	case !types.Identical(takes[0], gives[1]) || !types.Identical(gives[0], takes[1]) || types.Identical(takes[0], gives[0]):
		return faultf(form, "the functions do not lead from one type to another and back")
	case named == nil || named.Obj().Pkg() == nil || named.Obj().Pkg() == v.pkg:
		return faultf("name first the function that takes such a type, or a pointer to one", "%s does not take another package's named type", o.arguments[0])
	case v.converters.At(takes[0]) != nil:
		return faultf("remove one", "another directive converts the same type")
	}
	v.converters.Set(takes[0], &converter{funcs[0], funcs[1], gives[0]})
	return nil
}

func (b *builder) converterOf(t types.Type) *converter {
	c, _ := b.converters.At(t).(*converter)
	return c
}

func (b *builder) fillConverted(m *idl.Message, t types.Type) *fault {
	c := b.converterOf(t)
	b.useName(c.to)
	b.useName(c.from)
	defer b.allow(openInterfaces{})()
	value, f := b.typeOf(c.travels)
	if f != nil {
		b.report(c.to.Pos(), "result of "+c.to.Name(), f)
		return nil
	}
	m.ConvertTo, m.ConvertFrom = c.to.Name(), c.from.Name()
	m.Fields = []*idl.Field{{Name: "value", Type: value, Pos: m.Pos}}
	return nil
}
