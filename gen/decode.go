package gen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// The code written here reads the current field of the decoder in the local d.

func (g *generator) decoder(method string, args ...jen.Code) jen.Code {
	return call(dot(g.local("d"), method), args...)
}

// read writes wire.fn(d, args...).
func (g *generator) read(fn string, args ...jen.Code) jen.Code {
	return call(g.wire(fn), append(list(g.local("d")), args...)...)
}

func (g *generator) decodeFunc(name string, m *idl.Message) {
	g.function("", func() jen.Code {
		return jen.Id(name).Params(typed(g.local("d"), star(g.wire("Decoder"))), typed(g.local("v"), star(g.spell(m.Go))))
	}, func() []jen.Code {
		if m.Form == idl.Converted {
			return g.decodeConverted(m)
		}
		return g.decodeMessage(m, pointedBy(g.local("v")))
	})
}

func (g *generator) decodeMessage(m *idl.Message, v place) []jen.Code {
	outer := g.local("outer")
	return slices.Concat(
		list(g.declareNames(m), define(outer, g.decoder("Enter"))),
		g.decodeFields(m, v),
		list(g.decoder("Leave", outer, g.local("names"))),
	)
}

// declareNames declares the local names, from which errors name the fields of m.
func (g *generator) declareNames(m *idl.Message) jen.Code {
	var names []string
	for _, f := range m.Fields {
		names = append(names, f.Marker())
	}
	return jen.Const().Add(assign(g.local("names"), jen.Lit(strings.Join(names, " "))))
}

func (g *generator) decodeFields(m *idl.Message, v place) []jen.Code {
	var before, cases, after []jen.Code
	for _, f := range m.Fields {
		target := v.field(f.Path)
		var body []jen.Code
		switch {
		case m.Form == idl.Union:
			body = g.decodeMember(f.Type, v)
		case f.Type.Kind == idl.Array:
			// The elements go into a slice of the array, which counts them.
			items := g.local("items" + strconv.Itoa(int(f.Number)))
			before = append(before, define(items, target.operand().Index(jen.Op(":").Lit(0))))
			body = list(g.decodeValue(f.Type, variable(items)))
			after = append(after, g.read("CheckArray", number(f), items, target.slice()))
		default:
			body = list(g.decodeValue(f.Type, target))
		}
		cases = append(cases, jen.Case(number(f)).Block(body...))
	}

	if emptied := g.decodeEmptied(m, v); emptied != nil {
		cases = append(cases, jen.Case(g.wire("EmptyField")).Block(emptied))
	}

	var other jen.Code
	switch {
	case m.Form == idl.Union:
		other = g.decoder("NoMember", jen.Lit(m.Name))
	case m.Unknown != nil:
		other = g.read("ReadUnknown", v.field(m.Unknown).address(), g.local("names"), g.origin(m))
	default:
		other = g.decoder("Skip", g.local("names"))
	}
	if len(cases) > 0 {
		other = jen.Switch(g.decoder("Field")).Block(append(cases, jen.Default().Block(other))...)
	}
	return slices.Concat(before, list(jen.For(g.decoder("Next")).Block(other)), after)
}

func (g *generator) decodeMember(t *idl.Type, union place) []jen.Code {
	member := g.local("member")
	return list(
		define(member, g.member(t, union)),
		g.read("ChargeMember", member),
		g.decode(t, pointedBy(member)),
		assign(union.value(), star(member)),
	)
}

// decodeValue adds one occurrence of a field to v.
func (g *generator) decodeValue(t *idl.Type, v place) jen.Code {
	switch t.Kind {
	case idl.Pointer:
		return g.decode(t.Elem, returnedBy(g.read("New", v.address())))
	case idl.Slice, idl.Array:
		if packed(t.Elem.Kind) {
			return g.read("Read"+primitives[t.Elem.Kind]+"s", v.address())
		}
		return g.decode(t.Elem, returnedBy(g.read("Add", v.address())))
	case idl.Map:
		entries := "ReadDistinctEntries"
		switch t.Key.Kind {
		case idl.Bool, idl.Int, idl.Uint, idl.Duration, idl.String:
			entries = "ReadEntries"
		}
		return g.eachEntry(t, g.read(entries, v.address()), func(t *idl.Type, part place, _ int) jen.Code {
			return g.decode(t, part)
		})
	}
	return g.decode(t, v)
}

// decode reads v, which is of a single kind.
func (g *generator) decode(t *idl.Type, v place) jen.Code {
	switch t.Kind {
	case idl.Bool, idl.Int, idl.Uint, idl.Duration, idl.Float, idl.String, idl.Bytes, idl.Complex, idl.Any:
		return g.read("Read"+primitives[t.Kind], v.address())
	case idl.Cause:
		return call(g.stub("ReadCause"), g.local("d"), v.address())
	case idl.ByteArray:
		return g.read("ReadByteArray", v.slice())
	case idl.Binary, idl.Text:
		if isIP(t) {
			return g.read("ReadIP", v.address())
		}
		return g.read("ReadMarshaled", v.operand().Dot(t.Unmarshal))
	case idl.Time:
		address := v.address()
		if !isTime(t) {
			address = call(jen.Parens(star(g.timeType())), address)
		}
		return g.read("ReadTime", address)
	case idl.Nested:
		if hidden(t.Message) {
			return jen.Block(append(list(g.bindHidden(t.Message, v)), g.decodeMessage(t.Message, pointedBy(g.local("inner")))...)...)
		}
		return call(g.global(g.messageFuncs(t.Message).decode), g.local("d"), v.address())
	case idl.Proto:
		return call(g.protomsg("Read"), g.local("d"), g.read("New", v.address()))
	case idl.Nullable:
		var bind jen.Code = jen.Null()
		if v.computed {
			bind, v = define(g.local("p"), v.address()), pointedBy(g.local("p"))
		}
		if t.Elem.Kind != idl.Proto {
			v = returnedBy(g.read("New", v.address()))
		}
		return jen.If(bind, jen.Op("!").Add(g.decoder("Nil"))).Block(g.decode(t.Elem, v))
	}
	panic(fmt.Sprintf("gen: kind %d where a single kind belongs", t.Kind))
}
