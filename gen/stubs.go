package gen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// A style is one of the four ways to call a service.
type style uint8

const (
	blocking style = iota
	async
	future
	broadcast
)

// A stub is the generated type for one style of one service.
type stub struct {
	style             style
	name, constructor string
	purpose           string // ends the sentence "NAME calls SERVICE ..."
	field             string // holds the destination
}

func (g *generator) stubs(s service) {
	names := s.Stubs()
	for _, st := range []stub{
		{style: blocking, name: names.Client, constructor: names.NewClient,
			purpose: "and waits for the answer.\nOn a fiber, the loop runs other work meanwhile."},
		{style: async, name: names.Async, constructor: names.NewAsync,
			purpose: "without waiting.\nA call's callback runs once: on the calling fiber's loop, or on the node's if a\ngoroutine made the call. A nil callback drops the outcome."},
		{style: future, name: names.Future, constructor: names.NewFuture,
			purpose: "without waiting, and returns futures."},
		{style: broadcast, name: names.Broadcast, constructor: names.NewBroadcast,
			purpose: "on every member of a group, without waiting."},
	} {
		g.stubType(s, st)
	}
}

func (g *generator) stubType(s service, st stub) {
	destination, destinationType := "target", g.rpc("Target")
	if st.style == broadcast {
		destination = "group"
	}
	members := scope{}
	for _, m := range s.methods {
		members.reserve(m.GoName)
	}
	st.field = members.claim(destination)

	doc := fmt.Sprintf("%s calls [%s] %s", st.name, s.GoName, st.purpose)
	if st.style == blocking && s.Doc != "" {
		doc += "\n\n" + s.Doc
	}
	g.declare(doc, jen.Type().Id(st.name).Struct(typed(jen.Id(st.field), destinationType)))
	if st.style == blocking {
		g.declare("", jen.Var().Id("_").Id(s.GoName).Op("=").Op("&").Id(st.name).Values())
	}
	g.function(fmt.Sprintf("%s returns a stub that calls %s.", st.constructor, destination), func() jen.Code {
		return jen.Id(st.constructor).Params(typed(g.local(destination), destinationType)).Op("*").Id(st.name)
	}, func() []jen.Code {
		return list(jen.Return(jen.Op("&").Add(g.global(st.name)).Values(g.local(destination))))
	})
	for _, m := range s.methods {
		if st.style == blocking || !m.streams() {
			g.stubMethod(s, st, m)
		}
	}
}

func (g *generator) stubMethod(s service, st stub, m method) {
	var params parameters
	takesCallback := st.style == async && !m.OneWay
	g.function(cmp.Or(m.Doc, fmt.Sprintf("%s calls [%s.%[1]s].", m.GoName, s.GoName)), func() jen.Code {
		params = g.parameters(m, !takesCallback)
		signature := jen.Params(typed(g.local("s"), star(jen.Id(st.name)))).Id(m.GoName)
		switch {
		case takesCallback:
			return signature.Params(append(params.declared, typed(g.local("done"), g.callbackType(m)))...)
		case st.style == blocking || m.OneWay:
			return signature.Params(params.declared...).Add(g.results(m))
		case st.style == future:
			return signature.Params(params.declared...).Add(star(instance(g.rpc("Future"), g.typeOf(m.Response))))
		}
		return signature.Params(params.declared...).Add(star(instance(g.rpc("Replies"), g.typeOf(m.Response))))
	}, func() []jen.Code {
		invoke := func(verb string, more ...jen.Code) jen.Code {
			args := list(params.context, dot(g.local("s"), st.field), g.request(m, params))
			return call(dot(g.global(m.variable), verb), slices.Concat(args, params.stream, more)...)
		}
		switch {
		case st.style == broadcast:
			return list(jen.Return(invoke("Broadcast")))
		case m.OneWay:
			return list(jen.Return(invoke("Send")))
		case st.style == future:
			return list(jen.Return(invoke("Future")))
		case st.style == async:
			setup, callback := g.callback(m)
			return append(setup, invoke("Async", callback))
		case m.Out != nil || len(m.Results) == 1:
			return list(jen.Return(invoke("Call")))
		case len(m.Results) == 0:
			return list(jen.Return(call(g.stub("ErrorOnly"), invoke("Call"))))
		}
		return list(define(jen.List(g.local("resp"), g.local("err")), invoke("Call")), jen.Return(g.unpackResults(m)...))
	})
}

// parameters are those of a stub, by the part that they play in a call.
type parameters struct {
	declared []jen.Code
	context  jen.Code
	values   []jen.Code // those that make up the request
	stream   []jen.Code // at most one
}

func isNamed(name string) bool { return name != "" && name != "_" }

// named returns the local for a parameter, which may lack a name of its own.
func (g *generator) named(name, fallback string) jen.Code {
	if isNamed(name) {
		return g.param(name)
	}
	return g.local(fallback)
}

// parameters declares those of m. If nothing follows them, one may be variadic.
func (g *generator) parameters(m method, last bool) parameters {
	params := parameters{context: g.named(m.Context, "ctx")}
	params.declared = list(typed(params.context, g.context()))
	for i, p := range m.Params {
		name, typ := g.named(p.Name, "arg"+strconv.Itoa(i+1)), g.spell(p.Go)
		switch {
		case p.Stream:
			typ = g.stream(typ)
		case p.Variadic && last:
			typ = jen.Op("...").Add(typ)
		case p.Variadic:
			typ = jen.Index().Add(typ)
		}
		params.declared = append(params.declared, typed(name, typ))
		if p.Stream {
			params.stream = list(name)
		} else {
			params.values = append(params.values, name)
		}
	}
	return params
}

func (g *generator) request(m method, params parameters) jen.Code {
	if !isTuple(m.Request) {
		return params.values[0]
	}
	return jen.Add(g.typeOf(m.Request)).Values(params.values...)
}

// results writes the results of m as its interface has them.
func (g *generator) results(m method) jen.Code {
	if m.Out != nil {
		return g.stream(g.typeOf(m.Out))
	}
	return jen.Params(g.outcome(m, g.param, func() jen.Code { return g.local("err") })...)
}

func (g *generator) callbackType(m method) jen.Code {
	names := scope{}
	name := func(want string) jen.Code { return jen.Id(names.claim(want)) }
	return jen.Func().Params(g.outcome(m, name, func() jen.Code { return name("err") })...)
}

// outcome lists the results of m and the error, with names if the user gave any.
func (g *generator) outcome(m method, resultName func(string) jen.Code, errorName func() jen.Code) []jen.Code {
	withNames := slices.ContainsFunc(m.Results, func(r *idl.Param) bool { return isNamed(r.Name) })
	var outcome []jen.Code
	for _, r := range m.Results {
		switch {
		case isNamed(r.Name):
			outcome = append(outcome, typed(resultName(r.Name), g.spell(r.Go)))
		case withNames:
			outcome = append(outcome, typed(jen.Id("_"), g.spell(r.Go)))
		default:
			outcome = append(outcome, g.spell(r.Go))
		}
	}
	if withNames {
		return append(outcome, typed(errorName(), g.predeclared("error")))
	}
	return append(outcome, g.predeclared("error"))
}

// callback adapts the local done to the runtime's func(Resp, error), keeping nil.
func (g *generator) callback(m method) (setup []jen.Code, callback jen.Code) {
	done := g.local("done")
	switch len(m.Results) {
	case 0:
		return nil, call(g.stub("ErrorCallback"), done)
	case 1:
		return nil, done
	}
	unpack, resp, errorType := g.local("unpack"), g.typeOf(m.Response), g.predeclared("error")
	return list(
		jen.Var().Add(unpack).Func().Params(resp, errorType),
		jen.If(g.notNil(done)).Block(assign(unpack,
			jen.Func().Params(typed(g.local("resp"), resp), typed(g.local("err"), errorType)).Block(call(done, g.unpackResults(m)...)))),
	), unpack
}
