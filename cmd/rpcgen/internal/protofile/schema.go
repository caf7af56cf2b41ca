package protofile

import (
	"go/token"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// Schema returns the description of a service that peers compare, followed by
// the oneofs and defaults that [Set.Breaks] also checks.
func Schema(service protoreflect.ServiceDescriptor) string {
	return schema.Encode(signatures(service)) + encodeDeclarations(service)
}

var noRequest = &schema.Message{Name: schema.NoRequest, Kind: schema.Proto}

func signatures(service protoreflect.ServiceDescriptor) []schema.Signature {
	messages := describer{}
	all := make([]schema.Signature, service.Methods().Len())
	for i := range all {
		method := service.Methods().Get(i)
		input, output := schema.Request, schema.Response
		if method.IsStreamingClient() {
			input = schema.In
			all[i].Bodies[schema.Request] = noRequest
		}
		if method.IsStreamingServer() {
			output = schema.Out
		}
		all[i].Name = string(method.Name())
		all[i].Bodies[input] = messages.describe(method.Input())
		all[i].Bodies[output] = messages.describe(method.Output())
	}
	return all
}

type describer map[protoreflect.FullName]*schema.Message

func (d describer) describe(source protoreflect.MessageDescriptor) *schema.Message {
	if message, ok := d[source.FullName()]; ok {
		return message
	}
	message := &schema.Message{Name: string(source.FullName()), Kind: schema.Proto}
	d[source.FullName()] = message
	for i := range source.Fields().Len() {
		f := source.Fields().Get(i)
		field := &schema.Field{Name: string(f.Name()), Number: int32(f.Number()), Label: schema.Single, Type: schema.Type(f.Kind().String())}
		switch {
		case f.IsMap():
			field.Label = schema.Map
		case f.IsList():
			field.Label = schema.Repeated
		}
		switch {
		case f.Enum() != nil:
			field.Type, field.Enum = schema.Int32, d.enum(f.Enum())
		case f.Message() != nil:
			field.Message = d.describe(f.Message())
		}
		message.Fields = append(message.Fields, field)
	}
	return message
}

func (d describer) enum(source protoreflect.EnumDescriptor) *schema.Message {
	if d[source.FullName()] == nil {
		enum := &schema.Message{Name: string(source.FullName()), Kind: schema.Enum}
		for i := range source.Values().Len() {
			v := source.Values().Get(i)
			enum.Fields = append(enum.Fields, &schema.Field{Name: string(v.Name()), Number: int32(v.Number()), Label: schema.Single, Type: schema.Int32})
		}
		d[source.FullName()] = enum
	}
	return d[source.FullName()]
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
	now := signatures(service)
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
