package gen

import (
	"fmt"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// The code written here appends to the local b with the encoder in the local e.

func (g *generator) encoder(method string, args ...jen.Code) jen.Code {
	return call(dot(g.local("e"), method), args...)
}

// appendWith writes b = fn(e, b, args...).
func (g *generator) appendWith(fn jen.Code, args ...jen.Code) jen.Code {
	return assign(g.local("b"), call(fn, append(list(g.local("e"), g.local("b")), args...)...))
}

func (g *generator) always(field jen.Code) jen.Code {
	return jen.Add(field).Op("|").Add(g.wire("Always"))
}

func (g *generator) encodeFunc(name string, m *idl.Message) {
	g.function("", func() jen.Code {
		return jen.Id(name).Params(
			typed(g.local("e"), star(g.wire("Encoder"))),
			typed(g.local("b"), g.bytes()),
			typed(g.local("field"), g.wire("Field")),
			typed(g.local("v"), star(g.spell(m.Go))),
		).Add(g.bytes())
	}, func() []jen.Code {
		if m.Form == idl.Converted {
			return g.encodeConverted(m)
		}
		b, mark := g.local("b"), g.local("mark")
		body := list(define(jen.List(b, mark), g.encoder("Open", b, g.local("field"))))
		body = append(body, g.encodeFields(m, pointedBy(g.local("v")))...)
		return append(body, jen.Return(g.encoder("Close", b, mark)))
	})
}

func (g *generator) encodeHidden(m *idl.Message, v place, field jen.Code) jen.Code {
	b, mark := g.local("b"), g.local("mark")
	body := list(
		jen.Var().Add(mark, g.wire("Mark")),
		assign(jen.List(b, mark), g.encoder("Open", b, field)),
		g.bindHidden(m, v),
	)
	body = append(body, g.encodeFields(m, pointedBy(g.local("inner")))...)
	return jen.Block(append(body, assign(b, g.encoder("Close", b, mark)))...)
}

// bindHidden points the local inner at v, if anything will use it.
func (g *generator) bindHidden(m *idl.Message, v place) jen.Code {
	if len(m.Fields) == 0 && m.Unknown == nil {
		return assign(jen.Id("_"), v.address())
	}
	return define(g.local("inner"), v.address())
}

func (g *generator) encodeFields(m *idl.Message, v place) []jen.Code {
	if m.Form == idl.Union {
		return list(g.encodeUnion(m, v))
	}
	var body []jen.Code
	if m.Layout != nil {
		body = append(body, g.checkLayout(m, v))
	}
	for _, f := range m.Fields {
		body = append(body, g.encodeField(f, v.field(f.Path))...)
	}
	if m.Unknown != nil {
		body = append(body, g.appendWith(g.wire("AppendUnknown"), v.field(m.Unknown).value(), g.origin(m)))
	}
	return body
}

func (g *generator) encodeUnion(m *idl.Message, v place) jen.Code {
	member := g.local("member")
	var cases []jen.Code
	for _, f := range m.Fields {
		value := variable(member)
		switch f.Type.Kind {
		case idl.Nested, idl.ByteArray, idl.Binary, idl.Text:
			// These may be too large for the stack.
			value = returnedBy(g.member(f.Type, v))
		}
		cases = append(cases, jen.Case(g.spell(f.Type.Go)).Block(g.encode(f.Type, value, g.always(number(f)))))
	}
	cases = append(cases, jen.Default().Block(g.encoder("NoMember", jen.Lit(m.Name), member)))
	return jen.Switch(define(member, v.operand().Assert(jen.Type()))).Block(cases...)
}

// member writes a pointer to a copy of the member of type t that a union holds.
func (g *generator) member(t *idl.Type, union place) jen.Code {
	return call(instance(g.wire("Member"), g.spell(t.Go)), union.value())
}

func number(f *idl.Field) jen.Code { return jen.Lit(int(f.Number)) }

// encodeField writes v unless it is zero.
func (g *generator) encodeField(f *idl.Field, v place) []jen.Code {
	t, b := f.Type, g.local("b")
	code, trim := g.encodeValue(t, v, number(f)), false
	switch t.Kind {
	case idl.Array, idl.ByteArray, idl.Binary, idl.Text:
		// Messages and bytes count as zero whenever they encode as empty.
		if trim = t.Kind == idl.Array && (t.Elem.Kind == idl.Nested && t.Elem.Message.Form != idl.Converted || t.Elem.Kind == idl.Bytes); !trim {
			code = jen.If(jen.Op("!").Add(call(g.wire("IsZero"), v.address()))).Block(code)
		}
	}
	body := list(g.atField(f, code))
	if container := marksEmpty(t); container != "" {
		body = append(body, assign(b, call(g.wire("MarkEmpty"+container), b, number(f), v.value())))
	}
	if !trim && !f.Critical {
		return body
	}
	before := g.local("before" + strconv.Itoa(int(f.Number)))
	body = append(list(define(before, b)), body...)
	if trim {
		body = append(body, assign(b, call(g.wire("OmitEmpty"), b, before)))
	}
	if f.Critical {
		body = append(body, g.appendWith(g.wire("MarkCritical"), before, jen.Lit(f.Marker())))
	}
	return body
}

// encodeValue writes as many occurrences of a field as v needs.
func (g *generator) encodeValue(t *idl.Type, v place, field jen.Code) jen.Code {
	switch t.Kind {
	case idl.Proto:
		return jen.If(g.notNil(v.value())).Block(g.encode(t, v, g.always(field)))
	case idl.Pointer:
		return jen.If(g.notNil(v.value())).Block(g.encode(t.Elem, pointedBy(v.value()), g.always(field)))
	case idl.Slice, idl.Array:
		if packed(t.Elem.Kind) {
			items := v.value()
			if t.Kind == idl.Array {
				items = v.slice()
			}
			return g.appendWith(g.wire("Append"+primitives[t.Elem.Kind]+"s"), field, items)
		}
		i := g.local("i")
		return jen.For(define(i, jen.Range().Add(v.value()))).Block(
			g.atElement(t, i, g.encode(t.Elem, variable(v.operand().Index(i)), g.always(field))))
	case idl.Map:
		entries := call(g.wire("AppendEntries"), g.local("e"), variable(g.local("b")).address(), field, v.value())
		return g.eachEntry(t, entries, func(partType *idl.Type, part place, number int) jen.Code {
			code := g.encode(partType, part, g.always(jen.Lit(number)))
			if number == 1 {
				return code
			}
			return g.atElement(t, dot(g.local("entry"), "Key"), code)
		})
	}
	return g.encode(t, v, field)
}

// eachEntry writes the loop over one of wire's iterators of map entries.
func (g *generator) eachEntry(t *idl.Type, entries jen.Code, handle func(t *idl.Type, part place, number int) jen.Code) jen.Code {
	isKey, entry := g.local("isKey"), g.local("entry")
	return jen.For(define(jen.List(isKey, entry), jen.Range().Add(entries))).Block(
		jen.If(isKey).Block(handle(t.Key, variable(dot(entry, "Key")), 1)).
			Else().Block(handle(t.Elem, variable(dot(entry, "Value")), 2)))
}

// encode writes v, which is of a single kind.
func (g *generator) encode(t *idl.Type, v place, field jen.Code) jen.Code {
	switch t.Kind {
	case idl.Bool, idl.Int, idl.Uint, idl.Duration, idl.Float:
		b, name := g.local("b"), "Append"+primitives[t.Kind]
		if t.Kind == idl.Float {
			name += strconv.Itoa(t.Bits)
		}
		return assign(b, call(g.wire(name), b, field, v.value()))
	case idl.Cause:
		return g.appendWith(g.stub("AppendCause"), field, v.value())
	case idl.String, idl.Bytes, idl.Complex, idl.Any:
		return g.appendWith(g.wire("Append"+primitives[t.Kind]), field, v.value())
	case idl.ByteArray:
		return g.appendWith(g.wire("AppendBytes"), field, v.slice())
	case idl.Binary, idl.Text:
		if isIP(t) {
			return g.appendWith(g.wire("AppendIP"), field, v.value())
		}
		name := t.Marshal
		if t.Go != nil {
			name = t.Go.String() + "." + name
		}
		return g.appendWith(g.wire("AppendMarshaled"), field, jen.Lit(name), v.operand().Dot(t.Marshal))
	case idl.Time:
		value := v.value()
		if !isTime(t) {
			value = call(g.timeType(), value)
		}
		return g.appendWith(g.wire("AppendTime"), field, value)
	case idl.Nested:
		if hidden(t.Message) {
			return g.encodeHidden(t.Message, v, field)
		}
		return g.appendWith(g.global(g.messageFuncs(t.Message).encode), field, v.address())
	case idl.Proto:
		return g.appendWith(g.protomsg("Append"), field, v.value())
	case idl.Nullable:
		target := v
		if t.Elem.Kind != idl.Proto {
			target = pointedBy(v.value())
		}
		return jen.If(g.notNil(v.value())).Block(g.encode(t.Elem, target, field)).
			Else().Block(g.appendWith(g.wire("AppendNil"), field))
	}
	panic(fmt.Sprintf("gen: kind %d where a single kind belongs", t.Kind))
}
