package protofile

import (
	"path"
	"regexp"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/protoschema"
)

// Stubs returns the model of the named file's services: a package with one
// file, which lies under that of the messages and has no Dir yet.
func (b *Binding) Stubs(name string) (*idl.Package, error) {
	source := b.plugin.FilesByPath[name]
	m := modeler{Binding: b, bodies: map[*protogen.Message]*idl.Type{}}
	file := &idl.File{Name: strings.TrimSuffix(path.Base(name), ".proto") + ".rpc.go"}
	taken := map[string]protoreflect.Descriptor{}
	for _, s := range source.Services {
		service := m.service(s)
		m.claim(taken, s.Desc, append([]string{service.GoName}, service.Stubs().All()...)...)
		file.Services = append(file.Services, service)
	}
	if source.GoPackageName == "main" {
		m.faults.Addf(b.set.Position(source.Desc), "the messages are in package main, which the stubs cannot import: choose another go_package")
	}
	if err := m.faults.Err(); err != nil {
		return nil, err
	}
	pkg := string(source.GoPackageName) + "rpc"
	return &idl.Package{Name: pkg, Path: path.Join(importPath(source.GoImportPath), pkg), Files: []*idl.File{file}}, nil
}

// A modeler builds the model of one file.
type modeler struct {
	*Binding
	bodies map[*protogen.Message]*idl.Type
	empty  *idl.Type
	faults idl.Diagnostics
}

// claim reserves Go names for d.
func (m *modeler) claim(taken map[string]protoreflect.Descriptor, d protoreflect.Descriptor, names ...string) {
	for _, name := range names {
		if other, ok := taken[name]; ok {
			m.faults.Addf(m.set.Position(d), "%s and %s both need the Go name %s: rename one of them", other.Name(), d.Name(), name)
			return
		}
		taken[name] = d
	}
}

func (m *modeler) service(s *protogen.Service) *idl.Service {
	service := &idl.Service{
		Name:     string(s.Desc.Name()),
		FullName: string(s.Desc.FullName()),
		Schema:   Schema(s.Desc),
		GoName:   s.GoName,
		Doc:      doc(s.Comments, s.Desc.Options().(*descriptorpb.ServiceOptions).GetDeprecated()),
		Pos:      m.set.Position(s.Desc),
		Declare:  true,
	}
	taken := map[string]protoreflect.Descriptor{}
	for _, method := range s.Methods {
		m.claim(taken, method.Desc, method.GoName)
		service.Methods = append(service.Methods, m.method(method))
	}
	return service
}

var methodDirective = regexp.MustCompile(`(?m)^rpcgen:(oneway|idempotent)$`)

func (m *modeler) method(source *protogen.Method) *idl.Method {
	options := source.Desc.Options().(*descriptorpb.MethodOptions)
	method := &idl.Method{
		Name:       string(source.Desc.Name()),
		GoName:     source.GoName,
		Doc:        doc(source.Comments, options.GetDeprecated()),
		Pos:        m.set.Position(source.Desc),
		Idempotent: protoschema.Idempotent(source.Desc),
		Context:    "ctx",
	}
	if directive := methodDirective.FindString(method.Doc); directive != "" {
		m.faults.Addf(method.Pos, "//%s has no effect in a .proto file: remove it; option idempotency_level marks an idempotent method, and only a Go interface can have a one-way one", directive)
	}
	input, output := m.body(source.Input), m.body(source.Output)
	if source.Desc.IsStreamingClient() {
		if m.empty == nil {
			m.empty = &idl.Type{Kind: idl.Nested, Message: &idl.Message{Name: "Empty", Form: idl.Tuple}}
		}
		method.Request, method.In = m.empty, input
		method.Params = []*idl.Param{{Name: "reqs", Go: input.Go, Stream: true}}
	} else {
		method.Request = input
		method.Params = []*idl.Param{{Name: "req", Go: input.Go}}
	}
	if source.Desc.IsStreamingServer() {
		method.Out = output
	} else {
		method.Response = output
		method.Results = []*idl.Param{{Go: output.Go}}
	}
	return method
}

func (m *modeler) body(message *protogen.Message) *idl.Type {
	if m.bodies[message] == nil {
		file := m.plugin.FilesByPath[message.Desc.ParentFile().Path()]
		named := idl.Named(importPath(file.GoImportPath), string(file.GoPackageName), message.GoIdent.GoName)
		m.bodies[message] = &idl.Type{
			Kind:  idl.Proto,
			Go:    append(idl.GoType{{Text: "*"}}, named...),
			Proto: &idl.ProtoMessage{FullName: string(message.Desc.FullName()), File: file.Desc.Path(), Struct: named},
		}
	}
	return m.bodies[message]
}

func doc(comments protogen.CommentSet, deprecated bool) string {
	comment := comments.Leading
	if comment == "" {
		comment = comments.Trailing
	}
	var text strings.Builder
	for line := range strings.Lines(string(comment)) {
		text.WriteString(strings.TrimRight(strings.TrimPrefix(line, " "), " \t\r\n") + "\n")
	}
	if deprecated {
		text.WriteString("\nDeprecated: The .proto file marks this as deprecated.")
	}
	return strings.TrimSpace(text.String())
}
