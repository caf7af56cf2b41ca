package gen

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// guardStructs writes what stops compiling when a struct of the module gains a field or changes a tag.
// The compiler's error ends with the name of the function, which is the advice.
func (g *generator) guardStructs(model *idl.File) {
	var definitions []idl.Definition
	seen := map[string]bool{}
	for _, m := range model.Messages() {
		for _, d := range m.Definitions {
			if key := fmt.Sprint([]idl.GoTerm(d.Go)); !seen[key] {
				seen[key], definitions = true, append(definitions, d)
			}
		}
	}
	if len(definitions) == 0 {
		return
	}
	// These structs are in no signature, so they need no second pass of gofmt.
	defer func(spelled bool) { g.spelledStruct = spelled }(g.spelledStruct)
	g.function("If this does not compile, a struct has changed and these stubs are stale. Run \"go generate\".",
		func() jen.Code { return jen.Id("_").Params() },
		func() (body []jen.Code) {
			stale := g.local("staleStubsRunGoGenerate")
			for _, d := range definitions {
				body = append(body, jen.Block(
					jen.Var().Add(stale).Func().Params(g.spell(d.Struct)),
					call(stale, jen.Add(g.spell(d.Go)).Values())))
			}
			return body
		})
}

// checkLayout writes the check at run time of a struct that guardStructs cannot cover.
func (g *generator) checkLayout(m *idl.Message, v place) jen.Code {
	name, ok := g.layouts[m]
	if !ok {
		name = g.private("layout" + upperFirst(m.Name))
		g.layouts[m] = name
		g.later(func() {
			g.declare("", jen.Var().Id(name).Op("=").Add(g.wire("Layout")).Values(keyed("Fields", jen.Lit(*m.Layout))))
		})
	}
	return call(g.wire("CheckLayout"), g.local("e"), jen.Op("&").Add(g.global(name)), v.address())
}
