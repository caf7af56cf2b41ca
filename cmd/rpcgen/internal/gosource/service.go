package gosource

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

func (b *builder) service(obj types.Object, schemaName string) *idl.Service {
	iface, ok := obj.Type().Underlying().(*types.Interface)
	switch {
	case !b.embedsCompile(obj.Type()):
		b.report(obj.Pos(), "service "+obj.Name(), b.invalid())
		return nil
	case !ok:
		b.errorf(b.root.note.marks[verbService], "//rpcgen:service is on %s, which is not an interface; move it to the interface that lists the methods", obj.Name())
		return nil
	case !iface.IsMethodSet():
		b.errorf(obj.Pos(), "service %s is a constraint, which no client can implement; remove its type terms and comparable", obj.Name())
		return nil
	}
	s := &idl.Service{Name: schemaName, GoName: obj.Name(), Doc: b.root.note.text(), Pos: b.fset.Position(obj.Pos())}
	b.generate("service", s.Stubs().All()...)
	taken := map[string]string{}
	for _, fn := range b.inOrder(iface) {
		m := b.method(s, fn)
		if other, ok := taken[m.Name]; ok {
			b.errorf(b.placeOf(fn), "methods %s and %s of %s have the same schema name, %s; change one with //rpcgen:name", other, m.GoName, s.GoName, m.Name)
		}
		taken[m.Name] = m.GoName
		s.Methods = append(s.Methods, m)
	}
	return s
}

// embedsCompile looks for an undefined embedded interface, which go/types treats as empty.
func (b *builder) embedsCompile(t types.Type) bool {
	b.use(t)
	iface, ok := t.Underlying().(*types.Interface)
	if !ok {
		return t.Underlying() != types.Typ[types.Invalid]
	}
	for embedded := range iface.EmbeddedTypes() {
		if !b.embedsCompile(embedded) {
			return false
		}
	}
	return true
}

// inOrder returns the methods as they were written, those of other packages last.
func (b *builder) inOrder(iface *types.Interface) []*types.Func {
	methods := slices.Collect(iface.Methods())
	keys := make(map[*types.Func]noteKey, len(methods))
	for _, fn := range methods {
		key := keyOf(b.fset, fn.Pos(), fn.Name())
		if b.isLocal(fn) {
			key.file = "/" + key.file
		} else if fn.Pkg() != nil {
			key.file = fn.Pkg().Path() + "/" + key.file
		}
		keys[fn] = key
	}
	slices.SortStableFunc(methods, func(x, y *types.Func) int {
		return cmp.Or(cmp.Compare(keys[x].file, keys[y].file), cmp.Compare(keys[x].line, keys[y].line))
	})
	return methods
}

// A methodBuilder builds one method.
type methodBuilder struct {
	*builder
	service *idl.Service
	method  *idl.Method
	fn      *types.Func
	pos     token.Pos
	name    string // "Store.Get"
}

func (b *builder) method(s *idl.Service, fn *types.Func) *idl.Method {
	n, pos := b.noteOf(fn), b.placeOf(fn)
	m := &idl.Method{
		Name: cmp.Or(n.name, schema.Identifier(fn.Name())), GoName: fn.Name(), Doc: n.text(), Pos: b.fset.Position(pos),
		OneWay: n.has(verbOneWay), Idempotent: n.has(verbIdempotent),
	}
	mb := methodBuilder{builder: b, service: s, method: m, fn: fn, pos: pos, name: s.GoName + "." + fn.Name()}
	if !fn.Exported() && !b.isLocal(fn) {
		mb.refuse("is unexported in package %s, so no stub can implement it; export it, or do not embed its interface", fn.Pkg().Name())
		return m
	}
	mb.parameters(fn.Signature())
	mb.results(fn.Signature())
	switch {
	case m.OneWay && (len(m.Results) > 0 || m.Out != nil):
		mb.refuse("is one-way, so nothing comes back; return only an error, or remove //rpcgen:oneway")
	case m.OneWay && m.In != nil:
		mb.refuse("is one-way, so it cannot take a stream; pass a slice, or remove //rpcgen:oneway")
	case m.OneWay && m.Idempotent:
		mb.refuse("is one-way, and so never retried; remove //rpcgen:idempotent or //rpcgen:oneway")
	}
	return m
}

func (b *methodBuilder) refuse(format string, args ...any) {
	b.errorf(b.pos, "method %s %s", b.name, fmt.Sprintf(format, args...))
}

// hasType checks the first parameter or the last result. A type that does not
// compile is reported here, and passes, so that it causes no second error.
func (b *methodBuilder) hasType(v *types.Var, is func(types.Type) bool) bool {
	if v.Type().Underlying() == types.Typ[types.Invalid] {
		b.report(b.pos, "method "+b.name, b.invalid())
		return true
	}
	return is(v.Type())
}

func isContext(t types.Type) bool { return isNamed(t, "context", "Context") }
func isError(t types.Type) bool   { return types.Identical(t, errorType) }

// streamItem returns T if t is iter.Seq2[T, error].
func streamItem(t types.Type) types.Type {
	if !isNamed(t, "iter", "Seq2") {
		return nil
	}
	if args := types.Unalias(t).(*types.Named).TypeArgs(); isError(args.At(1)) {
		return args.At(0)
	}
	return nil
}

func (b *methodBuilder) parameters(sig *types.Signature) {
	m := b.method
	vars := slices.Collect(sig.Params().Variables())
	if len(vars) > 0 && b.hasType(vars[0], isContext) {
		m.Context, vars = writtenName(vars[0]), vars[1:]
	} else {
		b.refuse("must take a context.Context first; start its parameters with ctx context.Context")
		vars = slices.DeleteFunc(vars, func(v *types.Var) bool { return isContext(v.Type()) })
	}
	var fields []*idl.Field
	for i, v := range vars {
		p := &idl.Param{Name: writtenName(v)}
		m.Params = append(m.Params, p)
		subject := "parameter " + cmp.Or(usefulName(v), strconv.Itoa(i+2))
		if item := streamItem(v.Type()); item != nil {
			if m.In != nil {
				b.refuse("takes more than one stream; send the items of both as one stream of a struct or union")
			}
			m.In = b.resolve(subject, cmp.Or(usefulName(v), "in"), item, b.body)
			p.Stream, p.Go = true, m.In.Go
			continue
		}
		p.Field = b.field(v, subject, "arg"+strconv.Itoa(len(fields)+1))
		p.Go = p.Field.Type.Go
		if slice, ok := v.Type().(*types.Slice); ok && sig.Variadic() && i == len(vars)-1 {
			p.Variadic, p.Go = true, b.spell(slice.Elem())
		}
		fields = append(fields, p.Field)
	}
	m.Request = b.tuple("Request", fields)
}

func (b *methodBuilder) results(sig *types.Signature) {
	m := b.method
	vars := slices.Collect(sig.Results().Variables())
	if i := slices.IndexFunc(vars, func(v *types.Var) bool { return streamItem(v.Type()) != nil }); i >= 0 {
		if len(vars) > 1 {
			b.refuse("returns a stream and more; return the iter.Seq2 alone, which carries the error too")
		}
		m.Out = b.resolve("result stream", "out", streamItem(vars[i].Type()), b.body)
		return
	}
	if last := len(vars) - 1; last >= 0 && b.hasType(vars[last], isError) {
		vars = vars[:last]
	} else {
		b.refuse("must return an error last, because any call can fail; end its results with error, or return an iter.Seq2[T, error]")
		vars = slices.DeleteFunc(vars, func(v *types.Var) bool { return isError(v.Type()) })
	}
	var fields []*idl.Field
	for i, v := range vars {
		fallback := "result"
		if i > 0 {
			fallback += strconv.Itoa(i + 1)
		}
		f := b.field(v, "result "+cmp.Or(usefulName(v), strconv.Itoa(i+1)), fallback)
		fields = append(fields, f)
		m.Results = append(m.Results, &idl.Param{Name: writtenName(v), Go: f.Type.Go, Field: f})
	}
	if m.OneWay {
		return
	}
	m.Response = b.tuple("Response", fields)
	switch response := m.Response.Message; {
	case len(fields) == 1:
		only := fields[0].Type
		fields[0].Path = nil
		response.Form, response.Go = idl.Wrapper, only.Go
		m.Response.Go = only.Go
	case len(fields) > 1:
		response.GoName = b.service.GoName + upperFirst(m.GoName) + "Result"
		b.generate("the results of "+m.GoName+" in service", response.GoName)
	}
}

// writtenName returns a variable's name in the source; the compiler makes up others.
func writtenName(v *types.Var) string {
	if !token.IsIdentifier(v.Name()) {
		return ""
	}
	return v.Name()
}

func usefulName(v *types.Var) string {
	if v.Name() == "_" {
		return ""
	}
	return writtenName(v)
}

func (b *methodBuilder) field(v *types.Var, subject, fallback string) *idl.Field {
	name := cmp.Or(usefulName(v), fallback)
	t := b.resolve(subject, name, v.Type(), func(t types.Type) (*idl.Type, *fault) {
		built, f := b.typeOf(t)
		if f == nil && built.HoldsLock {
			f = faultf("use a pointer", "%s holds a lock, which a stub must not copy", b.show(t))
		}
		return built, f
	})
	return &idl.Field{GoName: name, Pos: b.method.Pos, Type: t}
}

// resolve builds the type of a parameter or result, and reports what is wrong with it.
func (b *methodBuilder) resolve(subject, step string, t types.Type, build buildFunc) *idl.Type {
	built, f := b.descend(b.name+"."+step, openInterfaces{}, t, build)
	if f == nil && built.Go == nil {
		f = b.hidden(t)
	}
	if f == nil {
		return built
	}
	if f.inside != "" {
		subject += ", field " + step
	}
	var fixes []string
	if b.isForeign(b.fn) {
		f, fixes = f.inModule(b.moduleOf(b.fn)), []string{"declare the method in an interface of your own, with other types"}
	}
	b.report(b.pos, "method "+b.name+", "+subject, f, fixes...)
	return &idl.Type{}
}

func (b *methodBuilder) tuple(suffix string, fields []*idl.Field) *idl.Type {
	nameFields(fields, notEmbedded)
	goNames := schema.Names{}
	for _, f := range fields {
		name := upperFirst(strings.TrimLeft(f.GoName, "_"))
		if !token.IsExported(name) {
			name = "X" + name
		}
		f.Path = []string{goNames.Claim(name)}
	}
	message := &idl.Message{Form: idl.Tuple, Fields: fields, Pos: b.method.Pos}
	b.proposals = append(b.proposals, proposal{
		message: message, rank: rankMethod,
		key:  b.service.Name + " " + b.method.Name + " " + suffix,
		name: upperFirst(b.service.Name) + upperFirst(b.method.Name) + suffix,
	})
	return &idl.Type{Kind: idl.Nested, Message: message}
}
