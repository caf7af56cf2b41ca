package grpcgo

import (
	"cmp"
	"reflect"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

// describeService returns the description of a service that impl serves, and its methods by name.
func describeService(sd *grpc.ServiceDesc, impl any) (*desc.Service, map[string]*method) {
	descriptor, registered := registeredService(sd.ServiceName), true
	if descriptor == nil {
		descriptor, registered = embeddedService(sd.ServiceName, impl), false
	}
	outlines := outlinesOf(sd, descriptor)
	signatures := make([]schema.Signature, len(outlines))
	for i, o := range outlines {
		signatures[i] = o.signature()
	}
	service := &desc.Service{Name: sd.ServiceName, Schema: schema.Encode(signatures)}
	switch {
	case registered:
		service.Protos = protomsg.Descriptors(sd.ServiceName)
	case descriptor != nil:
		service.Protos = unregisteredProtos(descriptor.ParentFile(), signatures)
	}
	methods := map[string]*method{}
	for _, o := range outlines {
		methods[o.name] = newMethod(service, o, true)
	}
	return service, methods
}

// outlinesOf returns the methods in the order of the descriptor, which may be nil.
func outlinesOf(sd *grpc.ServiceDesc, descriptor protoreflect.ServiceDescriptor) (all []outline) {
	for _, m := range sd.Methods {
		all = append(all, outline{name: m.MethodName})
	}
	for _, s := range sd.Streams {
		all = append(all, outline{name: s.StreamName, shape: shape{s.ClientStreams, s.ServerStreams}})
	}
	if descriptor == nil {
		return all
	}
	for i, o := range all {
		if d := descriptor.Methods().ByName(protoreflect.Name(o.name)); d != nil && shapeOf(d) == o.shape {
			all[i].descriptor = d
		}
	}
	index := func(o outline) int {
		if o.descriptor == nil {
			return len(all)
		}
		return o.descriptor.Index()
	}
	slices.SortStableFunc(all, func(a, b outline) int { return cmp.Compare(index(a), index(b)) })
	return all
}

// A selfDescribing message has its file's descriptor in it. gogo/protobuf's messages are, and keep a registry of their own.
type selfDescribing interface {
	protoadapt.MessageV1
	Descriptor() ([]byte, []int)
}

// embeddedService looks for a service in the files of the messages that impl's methods take. It may return nil.
func embeddedService(name string, impl any) protoreflect.ServiceDescriptor {
	if impl == nil {
		return nil
	}
	for m := range reflect.TypeOf(impl).Methods() {
		for parameter := range m.Type.Ins() {
			if parameter.Kind() != reflect.Pointer || !parameter.Implements(reflect.TypeFor[selfDescribing]()) {
				continue
			}
			if s := serviceInFileOf(reflect.New(parameter.Elem()).Interface().(selfDescribing), protoreflect.FullName(name)); s != nil {
				return s
			}
		}
	}
	return nil
}

func serviceInFileOf(m selfDescribing, name protoreflect.FullName) protoreflect.ServiceDescriptor {
	// Package protobuf panics on an old message that it cannot make sense of. The service then goes without a descriptor.
	defer func() { _ = recover() }()
	if s := protoadapt.MessageV2Of(m).ProtoReflect().Descriptor().ParentFile().Services().ByName(name.Name()); s != nil && s.FullName() == name {
		return s
	}
	return nil
}

// unregisteredProtos is a desc.Service's Protos: the registered files that the messages need, and then file.
func unregisteredProtos(file protoreflect.FileDescriptor, signatures []schema.Signature) func(...string) []byte {
	var names []string
	for _, s := range signatures {
		for _, m := range schema.Reachable(s.Bodies[:]...) {
			names = append(names, m.Name)
		}
	}
	return func(inAny ...string) []byte {
		last := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}}
		// Only a missing required field could fail, and that is allowed.
		set, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.MarshalAppend(protomsg.Descriptors(names...)(inAny...), last)
		return set
	}
}
