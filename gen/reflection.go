package gen

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rpcgen/rpcgen/idl"
)

// reflection returns the fields of a stub.ServiceSpec that describe s to tools.
func (g *generator) reflection(s service) (fields []jen.Code) {
	if g.pkg.Lock != "" {
		if g.source == "" {
			g.source = g.private(s.GoName + "_source")
		}
		fields = append(fields, keyed("Source", jen.Id(g.source)))
	}
	var names []jen.Code
	for _, name := range protoNames(s.Service) {
		names = append(names, jen.Lit(name))
	}
	if len(names) > 0 {
		fields = append(fields, keyed("Protos", jen.Add(g.protomsg("Descriptors"), onLines("(", ")", names...))))
	}
	if forms := g.forms(idl.File{Services: []*idl.Service{s.Service}}); forms != nil {
		fields = append(fields, keyed("Forms", jen.Index().Add(g.stub("Form"), onLines("{", "}", forms...))))
	}
	return fields
}

// protoNames lists what .proto files declare of s: its messages, and perhaps itself.
func protoNames(s *idl.Service) (names []string) {
	if s.Declare {
		names = append(names, s.FullName)
	}
	alone := idl.File{Services: []*idl.Service{s}}
	for _, t := range alone.Types() {
		if t.Kind == idl.Proto {
			names = append(names, t.Proto.FullName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// declareSource writes the lock's text as a constant. With go:embed, the package
// would not compile if only its Go files were copied, or if the lock were renamed.
func (g *generator) declareSource() {
	if g.source == "" {
		return
	}
	// The lock's opening comment speaks of the file, and not of this copy.
	_, text, _ := strings.Cut(g.pkg.Lock, "\n\n")
	value := jen.Null()
	for i, piece := range strings.Split(text, "`") {
		if i > 0 {
			value.Op("+").Lit("`").Op("+")
		}
		value.Add(rawString(piece))
	}
	g.declare("", jen.Const().Id(g.source).Op("=").Add(value))
}
