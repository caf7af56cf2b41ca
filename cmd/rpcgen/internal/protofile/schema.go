package protofile

import (
	"go/token"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/protoschema"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// Schema returns the description of a service that peers compare, followed by
// the oneofs and defaults that [Set.Breaks] also checks.
func Schema(service protoreflect.ServiceDescriptor) string {
	return schema.Encode(protoschema.Signatures(service)) + encodeDeclarations(service)
}

// Breaks reports how service would misread or drop the data of a peer that
// has the previous schema, and returns the methods that it no longer has.
// If that schema does not record oneofs and defaults, it calls earlier for the
// descriptors that went with it.
func (s *Set) Breaks(service protoreflect.ServiceDescriptor, previous string, earlier func() []*descriptorpb.FileDescriptorProto) (faults idl.Diagnostics, removed []string) {
	before, err := schema.Decode(previous)
	if err != nil {
		faults.Addf(s.Position(service), "cannot read the previous schema of %s: %v", service.FullName(), err)
		return faults, nil
	}
	now := protoschema.Signatures(service)
	var comparison schema.Comparison
	for _, old := range before {
		method := service.Methods().ByName(protoreflect.Name(old.Name))
		if method == nil {
			removed = append(removed, old.Name)
			continue
		}
		current := &now[method.Index()]
		if old.Shape() != current.Shape() {
			faults.Addf(s.Position(method), "method %s was %s and is now %s: add a method with a new name instead", old.Name, old.Shape(), current.Shape())
			continue
		}
		for part, body := range old.Bodies {
			comparison.Add(old.Name+"."+schema.Part(part).String(), body, current.Bodies[part])
		}
	}
	declared := recordedIn(previous)
	if declared == nil {
		declared = declaredIn(linkLoosely(append(earlier(), s.builtIn()...)))
	}
	for pair := range comparison.Pairs() {
		scope, fix := protoreflect.FullName(pair.B.Name), "keep the old field, and add one with a new name and number"
		if pair.B.Kind == schema.Enum {
			scope, fix = scope.Parent(), "keep its number" // values are declared beside their enum
		}
		at := func(f *schema.Field) token.Position {
			field, err := s.registry.FindDescriptorByName(scope.Append(protoreflect.Name(f.Name)))
			if err != nil {
				field = service
			}
			return s.Position(field)
		}
		for _, c := range pair.Conflicts {
			faults.Addf(at(c.B), "%s: %s", pair.Describe(c, "before", "now"), fix)
		}
		for _, c := range redeclarations(pair, declared, declaredIn(&s.registry)) {
			faults.Addf(at(c.field), "field %s %s: %s", pair.Path(c.field), c.cause, c.fix)
		}
	}
	return faults, removed
}
