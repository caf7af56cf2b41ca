package gen

import (
	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// marksEmpty returns "Slice" or "Map" for a type that needs wire.EmptyField to be empty and not nil.
func marksEmpty(t *idl.Type) string {
	switch {
	case t.Kind == idl.Map:
		return "Map"
	case t.Kind == idl.Slice && !packed(t.Elem.Kind):
		return "Slice"
	}
	return ""
}

// decodeEmptied reads wire.EmptyField, or returns nil if m has no use for it.
func (g *generator) decodeEmptied(m *idl.Message, v place) jen.Code {
	var cases []jen.Code
	for _, f := range m.Fields {
		switch marksEmpty(f.Type) {
		case "Slice":
			cases = append(cases, jen.Case(number(f)).Block(call(g.wire("EmptySlice"), v.field(f.Path).address())))
		case "Map":
			cases = append(cases, jen.Case(number(f)).Block(g.read("EmptyMap", v.field(f.Path).address())))
		}
	}
	switch {
	case cases == nil:
		return nil
	case m.Unknown == nil:
		return jen.Switch(g.decoder("Emptied")).Block(cases...)
	}
	emptied := g.local("emptied")
	keep := g.read("KeepEmptied", v.field(m.Unknown).address(), emptied, g.origin(m))
	return jen.Switch(define(emptied, g.decoder("Emptied")), emptied).Block(append(cases, jen.Default().Block(keep))...)
}

// isIP reports whether t is net.IP, whose text does not say how long it is.
func isIP(t *idl.Type) bool { return t.Kind == idl.Text && t.Library == "net.IP" }
