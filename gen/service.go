package gen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// A service is a service of the model and the names chosen for it.
type service struct {
	*idl.Service
	variable string // holds the *stub.Service
	methods  []method
}

type method struct {
	*idl.Method
	variable string // holds the *stub.Unary or its like
}

func (m method) streams() bool { return m.In != nil || m.Out != nil }

func (g *generator) service(model *idl.Service) {
	// The .proto files of one Go package are generated apart, so these names
	// depend on nothing but the service and the method.
	s := service{Service: model, variable: g.private(model.GoName + "_service")}
	for _, m := range model.Methods {
		s.methods = append(s.methods, method{m, g.private(model.GoName + "_" + m.GoName)})
		g.nameTuple(m.Request, model.GoName+upperFirst(m.GoName)+"Request")
		g.nameTuple(m.Response, model.GoName+upperFirst(m.GoName)+"Response")
	}
	if s.Declare {
		g.declareInterface(s)
	}
	g.stubs(s)
	g.register(s)
	for _, m := range s.methods {
		if len(m.Results) > 1 {
			g.declareTuple(m.Response, fmt.Sprintf("%s holds the results of %s.%s.", g.tuples[m.Response.Message], s.GoName, m.GoName))
		}
	}
	g.later(func() { g.describe(s) })
}

// isTuple reports whether t is a struct that the generator declares.
func isTuple(t *idl.Type) bool {
	return t != nil && t.Kind == idl.Nested && t.Message.Form == idl.Tuple
}

func isEmpty(t *idl.Type) bool { return isTuple(t) && len(t.Message.Fields) == 0 }

func (g *generator) nameTuple(t *idl.Type, want string) {
	switch {
	case !isTuple(t) || isEmpty(t):
	case t.Message.GoName != "":
		g.tuples[t.Message] = t.Message.GoName
	default:
		g.tuples[t.Message] = g.private(want)
	}
}

func (g *generator) declareTuple(t *idl.Type, doc string) {
	var fields []jen.Code
	for _, f := range t.Message.Fields {
		fields = append(fields, typed(jen.Id(f.Path[0]), g.typeOf(f.Type)))
	}
	g.declare(doc, jen.Type().Id(g.tuples[t.Message]).Struct(fields...))
}

func (g *generator) typeOf(t *idl.Type) jen.Code {
	switch {
	case isEmpty(t):
		return jen.Struct()
	case isTuple(t):
		return g.global(g.tuples[t.Message])
	}
	return g.spell(t.Go)
}

func (g *generator) declareInterface(s service) {
	var methods []jen.Code
	for _, m := range s.methods {
		methods = append(methods, comment(m.Doc).Add(g.withLocals(func() jen.Code {
			return jen.Id(m.GoName).Params(g.parameters(m, true).declared...).Add(g.results(m))
		}, nil)))
	}
	doc := s.Doc
	if doc == "" {
		doc = fmt.Sprintf("%s is the service %s.", s.GoName, s.FullName)
	}
	g.declare(doc, jen.Type().Id(s.GoName).Interface(methods...))
}

// describe declares the values that tell the runtime about s and its methods.
func (g *generator) describe(s service) {
	about := append(list(keyed("Name", jen.Lit(s.FullName)), keyed("Schema", rawString(s.Schema))), g.reflection(s)...)
	g.declare("", jen.Var().Id(s.variable).Op("=").Add(call(g.stub("NewService"), jen.Add(g.stub("ServiceSpec"), onLines("{", "}", about...)))))
	for _, m := range s.methods {
		if isTuple(m.Request) && !isEmpty(m.Request) {
			g.declareTuple(m.Request, "")
		}
		fields := list(keyed("Name", jen.Lit(m.Name)))
		if m.GoName != m.Name {
			fields = append(fields, keyed("GoName", jen.Lit(m.GoName)))
		}
		if m.Idempotent && !m.OneWay {
			fields = append(fields, keyed("Idempotent", g.predeclared("true")))
		}
		var typeArgs []jen.Code
		part := func(key string, t *idl.Type, codec func(*idl.Type) jen.Code) {
			if t != nil {
				typeArgs = append(typeArgs, g.typeOf(t))
				fields = append(fields, keyed(key, codec(t)))
			}
		}
		part("Request", m.Request, g.ownCodec)
		part("In", m.In, g.codec)
		part("Response", m.Response, g.ownCodec)
		part("Out", m.Out, g.codec)
		spec := instance(g.stub(m.shape()+"Spec"), typeArgs...).Add(onLines("{", "}", fields...))
		g.declare("", jen.Var().Id(m.variable).Op("=").Add(call(g.stub("New"+m.shape()), jen.Id(s.variable), spec)))
	}
}

// shape names the type of package stub that stands for m.
func (m method) shape() string {
	switch {
	case m.OneWay:
		return "OneWay"
	case m.In != nil && m.Out != nil:
		return "BidiStream"
	case m.In != nil:
		return "ClientStream"
	case m.Out != nil:
		return "ServerStream"
	}
	return "Unary"
}

// rawString writes s on its own lines, which keeps the differences between two
// versions of a schema short, if a raw literal can hold it.
func rawString(s string) jen.Code {
	if !strconv.CanBackquote(strings.ReplaceAll(s, "\n", "")) {
		return jen.Lit(s)
	}
	return jen.Op("`" + s + "`")
}

func (g *generator) register(s service) {
	name := s.Stubs().Register
	doc := fmt.Sprintf("%s serves impl on node as %s. The mode says where its methods\n"+
		"run: rpc.OnLoop, rpc.Parallel or rpc.On(loop).", name, s.FullName)
	g.function(doc, func() jen.Code {
		return jen.Id(name).Params(
			typed(g.local("node"), star(g.rpc("Node"))),
			typed(g.local("impl"), g.global(s.GoName)),
			typed(g.local("mode"), g.rpc("Mode")),
			typed(g.local("options"), jen.Op("...").Add(g.rpc("ServiceOption"))),
		).Add(star(g.rpc("Export")))
	}, func() []jen.Code {
		args := list(jen.List(g.local("node"), g.global(s.variable), g.local("mode"), g.local("options")))
		for _, m := range s.methods {
			args = append(args, call(dot(g.global(m.variable), "Handle"), g.handler(m)))
		}
		return list(jen.Return(jen.Add(g.stub("Register"), onLines("(", ")", args...))))
	})
}

// handler writes the function that unpacks a request and calls the implementation.
func (g *generator) handler(m method) jen.Code {
	ctx, req, in := g.local("ctx"), g.local("req"), g.local("in")
	params := list(typed(ctx, g.context()), typed(req, g.typeOf(m.Request)))
	if m.In != nil {
		params = append(params, typed(in, g.stream(g.typeOf(m.In))))
	}
	args := list(ctx)
	for _, p := range m.Params {
		switch {
		case p.Stream:
			args = append(args, in)
		case p.Field == nil:
			args = append(args, req)
		case p.Variadic:
			args = append(args, dot(req, p.Field.Path...).Op("..."))
		default:
			args = append(args, dot(req, p.Field.Path...))
		}
	}
	invoke := call(dot(g.local("impl"), m.GoName), args...)

	fn, errorType := jen.Func().Params(params...), g.predeclared("error")
	switch {
	case m.OneWay:
		return fn.Add(errorType).Block(jen.Return(invoke))
	case m.Out != nil:
		return fn.Add(g.stream(g.typeOf(m.Out))).Block(jen.Return(invoke))
	case len(m.Results) == 0:
		return fn.Params(jen.Struct(), errorType).Block(jen.Return(jen.Struct().Values(), invoke))
	case len(m.Results) == 1:
		return fn.Params(g.typeOf(m.Response), errorType).Block(jen.Return(invoke))
	}
	resp, err := g.local("resp"), g.local("err")
	return fn.Params(typed(resp, g.typeOf(m.Response)), typed(err, errorType)).Block(
		assign(jen.List(g.unpackResults(m)...), invoke),
		jen.Return(resp, err),
	)
}

// unpackResults lists the fields of the local resp, and then the local err.
func (g *generator) unpackResults(m method) []jen.Code {
	var results []jen.Code
	for _, r := range m.Results {
		results = append(results, dot(g.local("resp"), r.Field.Path...))
	}
	return append(results, g.local("err"))
}

func (g *generator) context() jen.Code { return g.qualified("context", "context", "Context") }

func (g *generator) stream(item jen.Code) jen.Code {
	return instance(g.qualified("iter", "iter", "Seq2"), item, g.predeclared("error"))
}
