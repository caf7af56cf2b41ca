package gen

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// forms writes a stub.Form for each type with a notation that f's messages hold.
func (g *generator) forms(f idl.File) (forms []jen.Code) {
	var types []*idl.Type
	places := map[string][]jen.Code{}
	key := func(t *idl.Type) string { return fmt.Sprint([]idl.GoTerm(t.Go)) }
	var visit func(t *idl.Type, place string)
	visit = func(t *idl.Type, place string) {
		switch {
		case t == nil:
		case t.Notation == "" || t.Go == nil:
			visit(t.Key, place+".key")
			visit(t.Elem, place)
		default:
			if places[key(t)] == nil {
				types = append(types, t)
			}
			places[key(t)] = append(places[key(t)], jen.Lit(place))
		}
	}
	for _, m := range f.Messages() {
		for _, field := range m.Fields {
			visit(field.Type, fmt.Sprintf("%s.%d", m.Name, field.Number))
		}
	}
	for _, t := range types {
		var args []jen.Code
		form := g.stub(string(t.Notation) + "Form")
		switch {
		case t.Notation == idl.RawJSONNotation:
		case t.Kind == idl.Bytes:
			form = instance(g.stub("BytesJSONForm"), g.spell(t.Go))
		default:
			args = list(jen.Parens(star(g.spell(t.Go))).Dot(t.Marshal), jen.Parens(star(g.spell(t.Go))).Dot(t.Unmarshal))
		}
		forms = append(forms, call(form, append(args, places[key(t)]...)...))
	}
	return forms
}
