package reflection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// Files returns the protobuf files that declare the services, with their imports.
// A lock is cut down to the services given and their messages.
func Files(ctx context.Context, services ...*engine.Service) (*protoregistry.Files, error) {
	files, bySource, paths := new(protoregistry.Files), map[string][]string{}, schema.Names{}
	for _, s := range services {
		bySource[s.Source] = append(bySource[s.Source], schema.ShortName(s.Name))
	}
	for _, s := range services {
		var err error
		pkg := string(protoreflect.FullName(s.Name).Parent())
		switch {
		case s.Source != "" && bySource[s.Source] != nil:
			err = addLock(ctx, files, paths.Claim(pkg)+".rpc.proto", schema.CutSource(s.Source, bySource[s.Source]...))
			delete(bySource, s.Source)
		case s.Source != "":
		case s.Protos == nil:
			err = errors.New("its stubs carry no description: run `go tool rpcgen` again")
		default:
			if err = addSet(files, s.Protos()); err == nil {
				err = addService(files, s)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", s.Name, err)
		}
	}
	return files, nil
}

func addLock(ctx context.Context, files *protoregistry.Files, path, source string) error {
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{path: source})}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(ctx, path)
	if err != nil {
		return err
	}
	for imports, i := compiled[0].Imports(), 0; i < imports.Len(); i++ {
		if err := addFile(files, protodesc.ToFileDescriptorProto(imports.Get(i).FileDescriptor)); err != nil {
			return err
		}
	}
	return addFile(files, protodesc.ToFileDescriptorProto(compiled[0]))
}

func addSet(files *protoregistry.Files, encoded []byte) error {
	var set descriptorpb.FileDescriptorSet
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(encoded, &set); err != nil {
		return err
	}
	for _, file := range set.File {
		if err := addFile(files, file); err != nil {
			return err
		}
	}
	return nil
}

func addFile(files *protoregistry.Files, source *descriptorpb.FileDescriptorProto) error {
	if _, err := files.FindFileByPath(source.GetName()); err == nil {
		return nil
	}
	// An import that only options use need not be linked.
	file, err := protodesc.FileOptions{AllowUnresolvable: true}.New(source, files)
	if err != nil {
		return err
	}
	return files.RegisterFile(file)
}

// addService declares a .proto service whose own file is not linked, which
// happens when all its messages are from other files.
func addService(files *protoregistry.Files, s *engine.Service) error {
	name := protoreflect.FullName(s.Name)
	if _, err := files.FindDescriptorByName(name); err == nil {
		return nil
	}
	signatures, err := schema.Decode(s.Schema)
	if err != nil {
		return err
	}
	service := &descriptorpb.ServiceDescriptorProto{Name: new(string(name.Name()))}
	file := &descriptorpb.FileDescriptorProto{Name: new(s.Name + ".proto"), Package: new(string(name.Parent())), Service: []*descriptorpb.ServiceDescriptorProto{service}}
	imported := map[string]bool{}
	refer := func(single, streamed *schema.Message) (*string, *bool) {
		message := cmp.Or(streamed, single).Name
		if d, err := files.FindDescriptorByName(protoreflect.FullName(message)); err == nil && !imported[d.ParentFile().Path()] {
			imported[d.ParentFile().Path()] = true
			file.Dependency = append(file.Dependency, d.ParentFile().Path())
		}
		return new("." + message), new(streamed != nil)
	}
	for _, signature := range signatures {
		method, bodies := &descriptorpb.MethodDescriptorProto{Name: new(signature.Name)}, signature.Bodies
		method.InputType, method.ClientStreaming = refer(bodies[schema.Request], bodies[schema.In])
		method.OutputType, method.ServerStreaming = refer(bodies[schema.Response], bodies[schema.Out])
		service.Method = append(service.Method, method)
	}
	return addFile(files, file)
}

// types holds the protobuf messages of one service, and fetches those that an Any names.
type types struct {
	mu    sync.Mutex
	files protoregistry.Files
	more  func(inAny ...string) []byte
}

func newTypes(set []byte, more func(...string) []byte) (*types, error) {
	t := &types{more: more}
	return t, addSet(&t.files, set)
}

// message returns the descriptor of a message that the service declares, or nil.
func (t *types) message(name string) protoreflect.MessageDescriptor {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, _ := t.files.FindDescriptorByName(protoreflect.FullName(name))
	message, _ := found.(protoreflect.MessageDescriptor)
	return message
}

func (t *types) FindMessageByName(name protoreflect.FullName) (protoreflect.MessageType, error) {
	if t.message(string(name)) == nil && t.more != nil {
		set := t.more(string(name))
		t.mu.Lock()
		err := addSet(&t.files, set)
		t.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
	if message := t.message(string(name)); message != nil {
		return dynamicpb.NewMessageType(message), nil
	}
	return protoregistry.GlobalTypes.FindMessageByName(name)
}

func (t *types) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	return t.FindMessageByName(protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:]))
}

func (t *types) FindExtensionByName(name protoreflect.FullName) (protoreflect.ExtensionType, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return dynamicpb.NewTypes(&t.files).FindExtensionByName(name)
}

func (t *types) FindExtensionByNumber(message protoreflect.FullName, number protoreflect.FieldNumber) (protoreflect.ExtensionType, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return dynamicpb.NewTypes(&t.files).FindExtensionByNumber(message, number)
}
