package rpcvet

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// An embedding says that the struct Type embeds Stub, an Unimplemented...Server of protoc-gen-go-grpc's.
type embedding struct {
	Type, Stub, Where string
	// Server is the interface of the gRPC service.
	Server string
	// Methods are those that Type has from Stub.
	Methods []string

	pos token.Pos
}

const mount = modulePath + "contrib/grpcbridge.Mount"

var (
	unimplementedName = regexp.MustCompile(`^(?:Unimplemented|Unsafe)(\w+Server)$`)
	registerName      = regexp.MustCompile(`\.Register(\w+Server|Service)$`)
)

func embeddings(pass *analysis.Pass, ignored ignoredLines) (all []embedding) {
	scope := pass.Pkg.Scope()
	for _, name := range scope.Names() {
		if declared, ok := scope.Lookup(name).(*types.TypeName); ok && !declared.IsAlias() && is[*types.Struct](declared.Type()) {
			for _, field := range embeddedFields(declared.Type(), 4) {
				if e, ok := embeddingOf(declared.Type(), field); ok {
					if e.pos = field.Pos(); field.Pkg() != pass.Pkg {
						e.pos = declared.Pos()
					}
					at := pass.Fset.Position(e.pos)
					if e.Where = where(at); !ignored.has(at) {
						all = append(all, e)
					}
				}
			}
		}
	}
	return all
}

func embeddedFields(t types.Type, depth int) (all []*types.Var) {
	if fields, ok := pointee(t).Underlying().(*types.Struct); ok && depth > 0 {
		for field := range fields.Fields() {
			if field.Embedded() {
				all = append(append(all, field), embeddedFields(field.Type(), depth-1)...)
			}
		}
	}
	return all
}

func embeddingOf(owner types.Type, field *types.Var) (e embedding, ok bool) {
	stub, ok := pointee(field.Type()).(*types.Named)
	if !ok {
		return e, false
	}
	match, pkg := unimplementedName.FindStringSubmatch(stub.Obj().Name()), stub.Obj().Pkg()
	if match == nil || pkg.Complete() && pkg.Scope().Lookup("Register"+match[1]) == nil {
		return e, false
	}
	e = embedding{Type: typeName(owner), Stub: typeName(stub), Server: pkg.Path() + "." + match[1]}
	for method := range types.NewMethodSet(types.NewPointer(owner)).Methods() {
		if typeName(method.Obj().(*types.Func).Signature().Recv().Type()) == e.Stub {
			e.Methods = append(e.Methods, method.Obj().Name())
		}
	}
	return e, true
}

// embeddedLeftovers returns the findings for implementations of a service that embed a stub which only gRPC needs.
func (p *program) embeddedLeftovers(implementations []*origin, methods []string) (findings []finding) {
	for _, implementation := range implementations {
		for _, e := range p.embeddings[implementation.typ] {
			if p.servesGRPC(e) {
				continue
			}
			message := fmt.Sprintf("rpcgen has no use for the embedded %s: remove it, and a missing method is a compile error", label(e.Stub))
			if missing := intersect(methods, e.Methods); len(missing) > 0 {
				message = fmt.Sprintf("the embedded %s hides from the compiler that %s lacks %s: remove it, and return rpc.Unimplemented where that is meant",
					label(e.Stub), label(e.Type), strings.Join(missing, ", "))
			}
			findings = append(findings, finding{what: label(e.Type), leftover: message, where: e.Where, pos: e.pos, culprit: stepID{function: e.Where + " " + e.Stub}})
		}
	}
	return findings
}

// servesGRPC reports whether the type may also be registered with a gRPC server, or with grpcgo.
func (p *program) servesGRPC(e embedding) bool {
	return slices.ContainsFunc(p.grpcServices, func(call site[step]) bool {
		return slices.ContainsFunc(p.evalAny(p.anyCall(call.in), call.at.Args), func(t *origin) bool { return t.typ == e.Type || t.typ == e.Server })
	})
}

// registersWithGRPC reports whether a step of f gives a service to a gRPC server.
func (p *program) registersWithGRPC(f *function, s step) bool {
	name := f.Values[s.Target].Name
	if name == mount {
		return true
	}
	callee := p.functions[name]
	return strings.Contains(name, ".Register") && registerName.MatchString(name) && !registerName.MatchString(f.Name) && (callee == nil || !callee.Generated)
}
