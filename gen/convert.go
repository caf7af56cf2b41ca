package gen

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// isCustomized reports whether a directive or an unusual marshaler decides how t is sent; see wire.Customized.
func isCustomized(t *idl.Type) bool {
	return t.Format != "" || t.Message != nil && (t.Message.Form == idl.Converted || t.Message.Trimmed)
}

// encodeConverted writes the body of the function that encodes the local v through m's function.
func (g *generator) encodeConverted(m *idl.Message) []jen.Code {
	e, b, v, field := g.local("e"), g.local("b"), g.local("v"), g.local("field")
	value, mark := g.local("value"), g.local("mark")
	return slices.Concat(
		list(
			jen.If(call(g.wire("IsZero"), v)).Block(jen.Return(call(g.wire("AppendZero"), e, b, field))),
			define(value, call(g.wire("Convert"), e, jen.Lit(m.ConvertTo), g.global(m.ConvertTo), v)),
			define(jen.List(b, mark), g.encoder("Open", b, g.always(field))),
		),
		g.encodeFields(m, pointedBy(value)),
		list(jen.Return(g.encoder("Close", b, mark))),
	)
}

func (g *generator) decodeConverted(m *idl.Message) []jen.Code {
	value := g.local("value")
	return slices.Concat(
		list(
			jen.If(g.decoder("Nil")).Block(jen.Return()),
			jen.Var().Add(value, star(g.spell(m.Fields[0].Type.Go))),
			g.read("New", variable(value).address()),
		),
		g.decodeMessage(m, pointedBy(value)),
		list(g.read("ConvertBack", g.global(m.ConvertFrom), value, g.local("v"))),
	)
}
