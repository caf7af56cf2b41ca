// Package protoschema describes the services of .proto files in the terms that peers compare.
package protoschema

import (
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// Signatures describes the methods of a service, in their order.
func Signatures(service protoreflect.ServiceDescriptor) []schema.Signature {
	messages := describer{}
	all := make([]schema.Signature, service.Methods().Len())
	for i := range all {
		all[i] = messages.method(service.Methods().Get(i))
	}
	return all
}

// Signature describes one method.
func Signature(method protoreflect.MethodDescriptor) schema.Signature {
	return describer{}.method(method)
}

// Opaque describes a method whose messages are not known. It fits every method of the same shape.
func Opaque(name string, clientStreams, serverStreams bool) schema.Signature {
	return signature(name, clientStreams, serverStreams, unknown, unknown)
}

// Idempotent reports whether the method's options allow a call to be made again.
func Idempotent(method protoreflect.MethodDescriptor) bool {
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

var (
	noRequest = &schema.Message{Name: schema.NoRequest, Kind: schema.Proto}
	unknown   = &schema.Message{Name: "(unknown)", Kind: schema.Proto}
)

func signature(name string, clientStreams, serverStreams bool, input, output *schema.Message) schema.Signature {
	s := schema.Signature{Name: name}
	if s.Bodies[schema.Request] = input; clientStreams {
		s.Bodies[schema.Request], s.Bodies[schema.In] = noRequest, input
	}
	if serverStreams {
		s.Bodies[schema.Out] = output
	} else {
		s.Bodies[schema.Response] = output
	}
	return s
}

type describer map[protoreflect.FullName]*schema.Message

func (d describer) method(m protoreflect.MethodDescriptor) schema.Signature {
	return signature(string(m.Name()), m.IsStreamingClient(), m.IsStreamingServer(), d.describe(m.Input()), d.describe(m.Output()))
}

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
