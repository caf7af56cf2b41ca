package gosource

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/rpcgen/rpcgen/idl"
)

// spell returns how the generated package writes t, or nil if it cannot.
func (b *builder) spell(t types.Type) idl.GoType {
	s := speller{builder: b}
	if !s.write(t) {
		return nil
	}
	return s.terms
}

func (b *builder) hidden(t types.Type) *fault {
	if strings.Contains(t.String(), types.Typ[types.Invalid].Name()) {
		return b.invalid()
	}
	return faultf("export it, or an alias of it, from a package that this one may import", "%s cannot be named in package %s", b.show(t), b.pkg.Name())
}

// use records the package's own declarations that t stands on.
func (b *builder) use(t types.Type) {
	switch t := t.(type) {
	case *types.Alias:
		b.useName(t.Obj())
		b.use(t.Rhs())
	case *types.Named:
		b.useName(t.Obj())
	}
}

func (b *builder) useName(obj types.Object) {
	if b.isLocal(obj) {
		b.used.names[obj.Name()] = true
	}
}

// mayImport applies the rule for internal and vendor folders.
func (b *builder) mayImport(path string) bool {
	for _, private := range []string{"/internal/", "/vendor/"} {
		if i := strings.LastIndex("/"+path+"/", private); i >= 0 && (i == 0 || !strings.HasPrefix(b.path+"/", path[:i-1]+"/")) {
			return false
		}
	}
	return true
}

func (b *builder) mayName(obj types.Object) bool {
	switch {
	case obj.Pkg() == nil:
		return b.pkg.Scope().Lookup(obj.Name()) == nil
	case b.isLocal(obj):
		return true
	}
	return obj.Exported() && b.mayImport(obj.Pkg().Path())
}

// aliasFor returns an alias by which the package can name t, or nil. It looks
// in the package itself, and in those of its dependencies that are outside the
// standard library or imported directly.
func (b *builder) aliasFor(t types.Type) types.Object {
	if b.aliases == nil {
		b.aliases = new(typeutil.Map)
		var paths []string
		for _, imported := range b.pkg.Imports() {
			paths = append(paths, imported.Path())
			if d := b.importer.listed[imported.Path()]; d != nil {
				paths = append(paths, slices.DeleteFunc(slices.Clone(d.Deps), isStandard)...)
			}
		}
		slices.Sort(paths)
		b.addAliases(b.pkg)
		for _, path := range slices.Compact(paths) {
			if !b.mayImport(path) {
				continue
			}
			if pkg, err := b.importer.Import(path); err == nil {
				b.addAliases(pkg)
			}
		}
	}
	obj, _ := b.aliases.At(t).(types.Object)
	return obj
}

func (b *builder) addAliases(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if alias, ok := obj.Type().(*types.Alias); ok && alias.Obj() == obj && b.mayName(obj) && typeParams(alias) == 0 && b.aliases.At(alias) == nil {
			b.aliases.Set(alias, obj)
		}
	}
}

// A speller writes a type as terms. Its methods report whether they could.
type speller struct {
	*builder
	terms idl.GoType
}

func (s *speller) text(text string) bool {
	if last := len(s.terms) - 1; last >= 0 && s.terms[last].Path == "" {
		s.terms[last].Text += text
	} else {
		s.terms = append(s.terms, idl.GoTerm{Text: text})
	}
	return true
}

func (s *speller) name(obj types.Object) bool {
	if obj.Pkg() == nil {
		return s.text(obj.Name())
	}
	s.useName(obj)
	s.terms = append(s.terms, idl.Named(obj.Pkg().Path(), obj.Pkg().Name(), obj.Name())...)
	return true
}

// write spells t as it was written if it can, and otherwise by another name.
func (s *speller) write(t types.Type) bool {
	before := slices.Clone(s.terms)
	if s.literally(t) {
		return true
	}
	s.terms = before
	if alias, ok := t.(*types.Alias); ok {
		return s.write(alias.Rhs())
	}
	if t == types.Typ[types.Invalid] {
		return false
	}
	alias := s.aliasFor(t)
	return alias != nil && s.name(alias)
}

func (s *speller) literally(t types.Type) bool {
	switch t := t.(type) {
	case *types.Basic:
		return s.basic(t)
	case *types.Named:
		return s.instance(t.Obj(), t.TypeArgs())
	case *types.Alias:
		return s.instance(t.Obj(), t.TypeArgs())
	case *types.Pointer:
		return s.text("*") && s.write(t.Elem())
	case *types.Slice:
		return s.text("[]") && s.write(t.Elem())
	case *types.Array:
		return s.text("["+strconv.FormatInt(t.Len(), 10)+"]") && s.write(t.Elem())
	case *types.Map:
		return s.text("map[") && s.write(t.Key()) && s.text("]") && s.write(t.Elem())
	case *types.Chan:
		opening := map[types.ChanDir]string{types.SendRecv: "chan (", types.SendOnly: "chan<- (", types.RecvOnly: "<-chan ("}
		return s.text(opening[t.Dir()]) && s.write(t.Elem()) && s.text(")")
	case *types.Signature:
		return s.text("func") && s.signature(t)
	case *types.Struct:
		return s.structType(t)
	case *types.Interface:
		return s.interfaceType(t)
	}
	return false
}

func (s *speller) basic(t *types.Basic) bool {
	if t.Kind() == types.UnsafePointer {
		return s.name(types.Unsafe.Scope().Lookup("Pointer"))
	}
	for _, name := range []string{t.Name(), types.Typ[t.Kind()].Name()} {
		if obj := types.Universe.Lookup(name); obj != nil && s.mayName(obj) {
			return s.name(obj)
		}
	}
	return false
}

func (s *speller) instance(obj types.Object, args *types.TypeList) bool {
	if !s.mayName(obj) || !s.name(obj) {
		return false
	}
	separator := "["
	for arg := range args.Types() {
		if !s.text(separator) || !s.write(arg) {
			return false
		}
		separator = ", "
	}
	return args.Len() == 0 || s.text("]")
}

func (s *speller) signature(sig *types.Signature) bool {
	return s.tuple(sig.Params(), sig.Variadic()) && (sig.Results().Len() == 0 || s.text(" ") && s.tuple(sig.Results(), false))
}

func (s *speller) tuple(tuple *types.Tuple, variadic bool) bool {
	s.text("(")
	for i := range tuple.Len() {
		t := tuple.At(i).Type()
		if i > 0 {
			s.text(", ")
		}
		if slice, ok := t.(*types.Slice); ok && variadic && i == tuple.Len()-1 {
			s.text("...")
			t = slice.Elem()
		}
		if !s.write(t) {
			return false
		}
	}
	return s.text(")")
}

func (s *speller) structType(t *types.Struct) bool {
	s.text("struct{")
	for i := range t.NumFields() {
		v := t.Field(i)
		if i > 0 {
			s.text("; ")
		}
		if !v.Exported() && !s.isLocal(v) {
			return false
		}
		if v.Embedded() && !s.embedded(v.Type()) || !v.Embedded() && (!s.text(v.Name()+" ") || !s.write(v.Type())) {
			return false
		}
		if tag := t.Tag(i); strconv.CanBackquote(tag) && tag != "" {
			s.text(" `" + tag + "`")
		} else if tag != "" {
			s.text(" " + strconv.Quote(tag))
		}
	}
	return s.text("}")
}

// embedded must keep the very name that was written, since it is the field's name too.
func (s *speller) embedded(t types.Type) bool {
	if pointer, ok := t.(*types.Pointer); ok {
		return s.text("*") && s.literally(pointer.Elem())
	}
	return s.literally(t)
}

func (s *speller) interfaceType(t *types.Interface) bool {
	s.text("interface{")
	separator := ""
	for fn := range t.Methods() {
		if !fn.Exported() && !s.isLocal(fn) || !s.text(separator+fn.Name()) || !s.signature(fn.Signature()) {
			return false
		}
		separator = "; "
	}
	return s.text("}")
}
