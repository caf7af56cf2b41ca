package gen

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// A search finds the types that lead to a field of some sort.
type search struct {
	wanted func(*idl.Type) bool
	leads  map[*idl.Message]bool
}

func newSearch(messages []*idl.Message, wantedType func(*idl.Type) bool) search {
	s := search{wantedType, map[*idl.Message]bool{}}
	// Messages may form cycles, so repeat until nothing changes. Parents are listed
	// before their children, so going backwards takes few rounds.
	for changed := true; changed; {
		changed = false
		for _, m := range slices.Backward(messages) {
			if !s.leads[m] && slices.ContainsFunc(m.Fields, func(f *idl.Field) bool { return s.finds(f.Type) }) {
				s.leads[m], changed = true, true
			}
		}
	}
	return s
}

func (s search) finds(t *idl.Type) bool {
	return t != nil && (s.wanted(t) || s.leads[t.Message] || s.finds(t.Key) || s.finds(t.Elem))
}

func isAny(t *idl.Type) bool { return t.Kind == idl.Any }

// onPath puts a step of the encoder's path around code, if t can lead to an any.
func (g *generator) onPath(t *idl.Type, push func() jen.Code, code jen.Code) jen.Code {
	if !g.anys.finds(t) {
		return code
	}
	return jen.Add(push()).Line().Add(code).Line().Add(g.encoder("Pop"))
}

func (g *generator) atField(f *idl.Field, code jen.Code) jen.Code {
	if f.Path == nil {
		return code // a wrapper's field does not exist in Go
	}
	return g.onPath(f.Type, func() jen.Code { return g.encoder("Push", jen.Lit(f.Name)) }, code)
}

// atElement is for the element of a slice, array or map that has the given index or key.
func (g *generator) atElement(container *idl.Type, key, code jen.Code) jen.Code {
	push := "PushIndex"
	switch k := container.Key; {
	case k == nil, k.Kind == idl.Int, k.Kind == idl.Uint:
	case k.Kind == idl.String:
		push = "PushKey"
	default:
		return code
	}
	return g.onPath(container.Elem, func() jen.Code { return call(g.wire(push), g.local("e"), key) }, code)
}
