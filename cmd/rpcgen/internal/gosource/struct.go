package gosource

import (
	"go/types"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
)

const leaveOut = "leave the field out with the tag `rpc:\"-\"`"

// A structBuilder gathers the fields of one struct and of those that it embeds by value.
type structBuilder struct {
	*builder
	message    *idl.Message
	embeddedIn map[*idl.Field][]string
	levels     []level
}

// A level is a struct being gathered, and the way to it.
type level struct {
	typ      types.Type
	path     []string   // the selectors that the generated package may write
	embedded []string   // all the selectors
	base     types.Type // what path leads to; fields of typ are promoted to it
	optional bool       // an embedded struct's optional tag applies to all its fields
}

func (b *builder) fillStruct(m *idl.Message, t types.Type) *fault {
	s := structBuilder{builder: b, message: m, embeddedIn: map[*idl.Field][]string{}}
	if f := s.gather(level{typ: t, base: t}); f != nil {
		return f
	}
	b.guard(m, s.levels)
	nameFields(m.Fields, func(f *idl.Field) []string { return s.embeddedIn[f] })
	return nil
}

// gather reports every fault in the package's own fields, and returns the first of any others.
func (s *structBuilder) gather(at level) *fault {
	s.levels = append(s.levels, at)
	u := at.typ.Underlying().(*types.Struct)
	for i := range u.NumFields() {
		v := u.Field(i)
		said, f := s.tagOf(u, i)
		if f == nil {
			f = s.field(at, v, said)
		} else {
			f.badTag = true
		}
		switch {
		case f == nil:
		case !s.isLocal(v):
			return s.throughField(f, at.typ, v)
		default:
			owner := ""
			if _, anonymous := at.typ.(*types.Struct); !anonymous {
				owner = s.show(at.typ) + "."
			}
			s.report(v.Pos(), "field "+owner+v.Name(), f, leaveOut)
		}
	}
	return nil
}

func (s *structBuilder) field(at level, v *types.Var, tag tag) *fault {
	if tag.skip || v.Name() == "_" {
		s.message.Trimmed = s.message.Trimmed || s.tags[v.Origin()].skip
		return nil
	}
	reachable := v.Exported() || s.isLocal(v)
	path := append(slices.Clip(at.path), v.Name())
	if reachable && at.base != at.typ {
		if found, _, _ := types.LookupFieldOrMethod(at.base, true, s.pkg, v.Name()); found != v {
			return s.hiddenState(at.typ, "a field that another of the same name hides")
		}
	}
	switch {
	case v.Embedded() && tag.name == "" && !tag.critical && s.isPlainStruct(v.Type()):
		s.use(v.Type())
		inner := level{typ: v.Type(), path: path, base: v.Type(), embedded: append(slices.Clip(at.embedded), v.Name())}
		inner.optional = at.optional || tag.optional
		if !reachable {
			inner.path, inner.base = at.path, at.base
		}
		return s.gather(inner)
	case !reachable && isEmpty(v.Type()):
		return nil
	case !reachable:
		return s.hiddenState(at.typ, "unexported fields")
	case isUnknown(v.Type()) && s.message.Unknown != nil:
		return faultf("remove one", "the struct already keeps unknown fields in %s", strings.Join(s.message.Unknown, "."))
	case isUnknown(v.Type()):
		s.message.Unknown = path
		return nil
	case !v.Exported() && tag.name == "" && !embedsStruct(v):
		return faultf("send it with the tag `rpc:\""+snakeCase(v.Name())+"\"`", "it is unexported: dropping it would lose data, and sending it might leak some")
	}
	return s.add(at, v, tag, path)
}

func (s *structBuilder) add(at level, v *types.Var, tag tag, path []string) *fault {
	if tag.name != "" {
		for _, other := range s.message.Fields {
			if other.Name == tag.name {
				return faultf("choose another", "the tag gives it the name %s, which field %s has too", tag.name, other.GoName)
			}
		}
	}
	t, f := s.descend(v.Name(), openInterfaces{anys: s.isForeign(v), causes: s.inMarkedError(at.typ, v)}, v.Type(), s.typeOf)
	if f != nil {
		return f
	}
	field := &idl.Field{
		Name: tag.name, Pinned: tag.name != "", Critical: tag.critical, Type: t,
		Optional: !tag.critical && (tag.optional || at.optional), Foreign: s.isForeign(v),
		GoName: v.Name(), Owner: s.show(at.typ), Path: path, Doc: s.localDoc(v), Pos: s.message.Pos,
	}
	if s.isLocal(v) {
		field.Pos = s.fset.Position(v.Pos())
	}
	if field.Foreign {
		field.Directive = s.directiveName(v)
	}
	s.embeddedIn[field] = at.embedded
	s.message.Fields = append(s.message.Fields, field)
	return nil
}

func (s *structBuilder) hiddenState(t types.Type, what string) *fault {
	return faultf("give it MarshalBinary and UnmarshalBinary, or send it through two functions with `//rpcgen:convert to from`",
		"%s has %s, which only its own package can reach", s.show(t), what)
}

// embedsStruct reports whether v embeds a struct or a pointer to one.
func embedsStruct(v *types.Var) bool {
	t := v.Type().Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	_, ok := t.(*types.Struct)
	return ok && v.Embedded()
}

// isEmpty reports whether t has only one value, like the markers that forbid copying or comparing.
func isEmpty(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Array:
		return u.Len() == 0 || isEmpty(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if !isEmpty(field.Type()) {
				return false
			}
		}
		return true
	}
	return false
}
