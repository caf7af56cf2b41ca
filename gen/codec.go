package gen

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A funcPair names the two functions that encode and decode something.
type funcPair struct{ encode, decode string }

// A bodyKey identifies a type that travels as a whole message.
type bodyKey struct {
	message *idl.Message
	proto   string
	pointer string // its spelling, since a named pointer is a type of its own
}

// codec writes the wire.Codec of a body.
func (g *generator) codec(t *idl.Type) jen.Code { return g.bodyCodec(t, false) }

// ownCodec is codec for a request or response. No other message refers to one,
// so its fields are written in the codec's own functions.
func (g *generator) ownCodec(t *idl.Type) jen.Code { return g.bodyCodec(t, t.Kind == idl.Nested) }

func (g *generator) bodyCodec(t *idl.Type, inline bool) jen.Code {
	switch {
	case isEmpty(t):
		return call(g.wire("Empty"))
	case t.Kind == idl.Proto:
		return call(instance(g.protomsg("Codec"), g.spell(t.Proto.Struct)))
	}
	inner, key := t, bodyKey{}
	if t.Kind == idl.Nullable {
		inner, key.pointer = t.Elem, fmt.Sprint([]idl.GoTerm(t.Go))
	}
	var name string
	if inner.Kind == idl.Proto {
		key.proto = inner.Proto.FullName
		name = schema.ShortName(inner.Proto.FullName)
	} else {
		key.message, name = inner.Message, inner.Message.Name
	}
	if t.Kind == idl.Nullable {
		name += "Pointer"
	}
	byPointer := t.Kind == idl.Nested && t.HoldsLock
	funcs, ok := g.bodies[key]
	if !ok {
		funcs = g.nameFuncs("marshal", "unmarshal", name)
		g.bodies[key] = funcs
		g.later(func() {
			g.marshalFunc(funcs.encode, t, inline, byPointer)
			g.unmarshalFunc(funcs.decode, t, inline, byPointer)
		})
	}
	codec := call(g.wire("NewCodec"), g.global(funcs.encode), g.global(funcs.decode))
	if byPointer {
		return call(g.wire("ByValue"), codec)
	}
	return codec
}

func (g *generator) nameFuncs(encode, decode, name string) funcPair {
	return funcPair{g.private(encode + upperFirst(name)), g.private(decode + upperFirst(name))}
}

// bodyValue returns the type of the local v in a body's functions, and the
// place of the body in it.
func (g *generator) bodyValue(t *idl.Type, byPointer bool) (jen.Code, place) {
	if byPointer {
		return star(g.typeOf(t)), pointedBy(g.local("v"))
	}
	return g.typeOf(t), variable(g.local("v"))
}

func (g *generator) bytes() jen.Code { return jen.Index().Add(g.predeclared("byte")) }

func (g *generator) marshalFunc(name string, t *idl.Type, inline, byPointer bool) {
	var v place
	g.function("", func() jen.Code {
		var typ jen.Code
		typ, v = g.bodyValue(t, byPointer)
		return jen.Id(name).
			Params(typed(g.local("b"), g.bytes()), typed(v.code, typ), typed(g.local("o"), g.wire("Options"))).
			Params(typed(jen.Id("_"), g.bytes()), typed(g.local("err"), g.predeclared("error")))
	}, func() []jen.Code {
		body := list(
			define(g.local("e"), call(g.wire("NewEncoder"), g.local("b"), g.local("o"))),
			jen.Defer().Add(g.encoder("Recover", variable(g.local("err")).address())),
		)
		if inline {
			body = append(body, g.encodeFields(t.Message, v)...)
		} else {
			body = append(body, g.encode(t, v, jen.Lit(0)))
		}
		return append(body, jen.Return(g.encoder("Finish", g.local("b"))))
	})
}

func (g *generator) unmarshalFunc(name string, t *idl.Type, inline, byPointer bool) {
	var v place
	g.function("", func() jen.Code {
		var typ jen.Code
		typ, v = g.bodyValue(t, byPointer)
		return jen.Id(name).
			Params(typed(g.local("b"), g.bytes()), typed(g.local("o"), g.wire("Options"))).
			Params(typed(v.code, typ), typed(g.local("err"), g.predeclared("error")))
	}, func() []jen.Code {
		body := list(define(g.local("d"), call(g.wire("NewDecoder"), g.local("b"), g.local("o"))))
		if byPointer {
			body = append(body, g.read("New", variable(v.code).address()))
		}
		var names jen.Code = jen.Lit("")
		if inline {
			names = g.local("names")
			body = slices.Concat(list(g.declareNames(t.Message)), body, g.decodeFields(t.Message, v))
		} else {
			body = append(body, g.decode(t, v))
		}
		err := g.local("err")
		return append(body, assign(err, g.read("Finish", variable(v.code).address(), names)), jen.Return(v.code, err))
	})
}

// messageFuncs names the functions that encode and decode m as a field of
// another message, and sees that they get written.
func (g *generator) messageFuncs(m *idl.Message) funcPair {
	funcs, ok := g.nested[m]
	if !ok {
		funcs = g.nameFuncs("encode", "decode", m.Name)
		g.nested[m] = funcs
		g.later(func() {
			g.encodeFunc(funcs.encode, m)
			g.decodeFunc(funcs.decode, m)
		})
	}
	return funcs
}

// origin writes a name for m that no message with other field numbers has.
func (g *generator) origin(m *idl.Message) jen.Code { return jen.Lit(g.pkg.Path + "." + m.Name) }

// hidden reports whether the generated package cannot name the type of m. No
// function can take it, so its fields are handled where it is used.
func hidden(m *idl.Message) bool { return m.Go == nil }

// isTime reports whether t is time.Time itself, which needs no conversion.
func isTime(t *idl.Type) bool {
	return len(t.Go) == 1 && t.Go[0].Path == "time" && t.Go[0].Text == "Time"
}

func (g *generator) timeType() jen.Code { return g.qualified("time", "time", "Time") }

// primitives has the suffix of the wire functions for the kinds that need no
// more than one call each way. Their packed lists add an s.
var primitives = map[idl.Kind]string{
	idl.Bool: "Bool", idl.Int: "Int", idl.Uint: "Int", idl.Duration: "Int", idl.Float: "Float",
	idl.String: "String", idl.Bytes: "Bytes", idl.Complex: "Complex", idl.Any: "Any",
}

func packed(k idl.Kind) bool {
	return k == idl.Bool || k == idl.Int || k == idl.Uint || k == idl.Duration || k == idl.Float
}
