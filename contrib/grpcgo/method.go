package grpcgo

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/protoschema"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A shape says which sides of a method send streams.
type shape struct{ clientStreams, serverStreams bool }

func shapeOf(m protoreflect.MethodDescriptor) shape {
	return shape{m.IsStreamingClient(), m.IsStreamingServer()}
}

// An outline is what is known of a method before it joins a service.
type outline struct {
	name string
	shape
	descriptor protoreflect.MethodDescriptor // nil if the program has none
}

func (o outline) signature() schema.Signature {
	if o.descriptor == nil {
		return protoschema.Opaque(o.name, o.clientStreams, o.serverStreams)
	}
	return protoschema.Signature(o.descriptor)
}

// A method is described as rpcgen's stubs for the same .proto file would describe it.
type method struct {
	*desc.Method
	shape
	path          string // "/package.Service/Method"
	input, output message
}

// newMethod takes a service whose schema has the outline's signature. Retries lets the descriptor make the method idempotent.
func newMethod(service *desc.Service, o outline, retries bool) *method {
	spec := desc.MethodSpec{Service: service, Name: o.name}
	inputRole, outputRole := call.Request, call.Response
	if o.serverStreams {
		spec.Shape, outputRole = desc.ServerStream, call.ResponseItem
	}
	if o.clientStreams {
		spec.Shape, inputRole = desc.ClientStream, call.RequestItem
	}
	if o.clientStreams && o.serverStreams {
		spec.Shape = desc.BidiStream
	}
	var input, output protoreflect.MessageDescriptor
	if d := o.descriptor; d != nil {
		input, output, spec.Idempotent = known(d.Input()), known(d.Output()), retries && protoschema.Idempotent(d)
	}
	m := &method{Method: desc.NewMethod(spec), shape: o.shape, path: "/" + service.Name + "/" + o.name}
	m.input.describe(inputRole, m.Method, input)
	m.output.describe(outputRole, m.Method, output)
	if o.clientStreams {
		call.Describe(new(call.Message[struct{}]), call.Request, m.Method, wire.Empty())
	}
	return m
}

// known returns nil for a message whose file is not registered.
func known(d protoreflect.MessageDescriptor) protoreflect.MessageDescriptor {
	if d.IsPlaceholder() {
		return nil
	}
	return d
}

// registeredService returns nil if the program has no descriptor of that name.
func registeredService(name string) protoreflect.ServiceDescriptor {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	service, _ := found.(protoreflect.ServiceDescriptor)
	return service
}

type methodKey struct {
	path string
	shape
	retries bool
}

// calledMethods has the methods that clients have called. All share them, because a connection remembers each one that it has carried.
var calledMethods sync.Map // methodKey to *method

// calledMethod returns the method that a client names. A descriptor overrules the shape: proxies call every method as a stream.
// It returns nil for a malformed name.
func calledMethod(key methodKey) *method {
	if m, ok := calledMethods.Load(key); ok {
		return m.(*method)
	}
	path := strings.TrimPrefix(key.path, "/")
	at := strings.LastIndexByte(path, '/')
	if at < 0 || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' }) {
		return nil
	}
	o := outline{name: path[at+1:], shape: key.shape}
	if service := registeredService(path[:at]); service != nil {
		if o.descriptor = service.Methods().ByName(protoreflect.Name(o.name)); o.descriptor != nil {
			o.shape = shapeOf(o.descriptor)
		}
	}
	service := &desc.Service{Name: path[:at], Schema: schema.Encode([]schema.Signature{o.signature()})}
	m, _ := calledMethods.LoadOrStore(key, newMethod(service, o, key.retries))
	return m.(*method)
}
