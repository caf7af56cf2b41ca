package reflection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// Declarations are the protobuf files that declare some services, with their imports.
type Declarations struct {
	*protoregistry.Files

	services map[protoreflect.FullName]bool
	// locks has for each lock the new names of its messages whose own were taken.
	locks map[string]map[string]string
}

// Declare returns the files that declare the given services and their messages. If two
// locks have the same package and message name, the later message gets a numeric suffix.
func Declare(ctx context.Context, services ...*desc.Service) (*Declarations, error) {
	return declare(ctx, new(protoregistry.Files), services)
}

func declare(ctx context.Context, files *protoregistry.Files, services []*desc.Service) (*Declarations, error) {
	d := &Declarations{Files: files, services: map[protoreflect.FullName]bool{}, locks: map[string]map[string]string{}}
	bySource := map[string][]string{}
	for _, s := range services {
		d.services[protoreflect.FullName(s.Name)] = true
		bySource[s.Source] = append(bySource[s.Source], schema.ShortName(s.Name))
	}
	// Those from .proto files come first and keep their names, which an Any may hold.
	for _, s := range slices.SortedStableFunc(slices.Values(services), func(a, b *desc.Service) int { return min(len(a.Source), 1) - min(len(b.Source), 1) }) {
		var err error
		pkg := string(protoreflect.FullName(s.Name).Parent())
		switch {
		case s.Source != "" && d.locks[s.Source] == nil:
			var file *descriptorpb.FileDescriptorProto
			if file, err = compileLock(ctx, d.Files, d.freePath(pkg), schema.CutSource(s.Source, bySource[s.Source]...)); err == nil {
				if files == protoregistry.GlobalFiles {
					file.SourceCodeInfo = nil // generated code does not publish comments either
				}
				d.locks[s.Source] = d.makeRoom(file)
				err = addFile(d.Files, file)
			}
		case s.Source != "":
		case s.Protos == nil:
			err = errors.New("its stubs carry no description: run `go tool rpcgen` again")
		default:
			if err = addSet(d.Files, s.Protos()); err == nil {
				err = addService(d.Files, s)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", s.Name, err)
		}
	}
	return d, nil
}

// freePath returns a path for a lock of the package.
func (d *Declarations) freePath(pkg string) string {
	for tried := (schema.Names{}); ; {
		path := tried.Claim(pkg) + ".rpc.proto"
		if _, err := d.FindFileByPath(path); err != nil {
			return path
		}
	}
}

// MessageName returns what a message of s's lock is called in Files.
func (d *Declarations) MessageName(s *desc.Service, name string) protoreflect.FullName {
	return protoreflect.FullName(s.Name).Parent().Append(protoreflect.Name(cmp.Or(d.locks[s.Source][name], name)))
}

// makeRoom renames those of a lock's messages whose names are taken. That is safe, because message names are not sent.
func (d *Declarations) makeRoom(file *descriptorpb.FileDescriptorProto) map[string]string {
	renamed, own, prefix := map[string]string{}, schema.Names{}, "."+file.GetPackage()+"."
	taken := func(name string) bool {
		full := protoreflect.FullName(prefix[1:] + name)
		_, err := d.FindDescriptorByName(full)
		return err == nil || d.services[full]
	}
	for _, m := range file.MessageType {
		own[m.GetName()] = true
	}
	for _, m := range file.MessageType {
		for old := m.GetName(); taken(m.GetName()); m.Name = new(renamed[old]) {
			renamed[old] = own.Claim(old)
		}
	}
	follow := func(reference *string) {
		if reference == nil || !strings.HasPrefix(*reference, prefix) {
			return
		}
		if outer, _, _ := strings.Cut((*reference)[len(prefix):], "."); renamed[outer] != "" {
			*reference = prefix + renamed[outer] + (*reference)[len(prefix)+len(outer):]
		}
	}
	for messages := slices.Clone(file.MessageType); len(messages) > 0; messages = append(messages[1:], messages[0].NestedType...) {
		for _, field := range messages[0].Field {
			follow(field.TypeName)
		}
	}
	for _, service := range file.Service {
		for _, method := range service.Method {
			follow(method.InputType)
			follow(method.OutputType)
		}
	}
	return renamed
}

// compileLock adds the lock's imports to files.
func compileLock(ctx context.Context, files *protoregistry.Files, path, source string) (*descriptorpb.FileDescriptorProto, error) {
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{path: source})}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(ctx, path)
	if err != nil {
		return nil, err
	}
	for imports, i := compiled[0].Imports(), 0; i < imports.Len(); i++ {
		if err := addFile(files, protodesc.ToFileDescriptorProto(imports.Get(i).FileDescriptor)); err != nil {
			return nil, err
		}
	}
	return protodesc.ToFileDescriptorProto(compiled[0]), nil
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
func addService(files *protoregistry.Files, s *desc.Service) error {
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
	// asking guards asked. It is held across a call, so it must let other fibers run.
	asking loop.Mutex
	asked  map[protoreflect.FullName]time.Time
}

func newTypes(set []byte, more func(...string) []byte) (*types, error) {
	t := &types{more: more, asked: map[protoreflect.FullName]time.Time{}}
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
		if err := t.fetch(name); err != nil {
			return nil, err
		}
	}
	if message := t.message(string(name)); message != nil {
		return dynamicpb.NewMessageType(message), nil
	}
	return protoregistry.GlobalTypes.FindMessageByName(name)
}

// askAgainAfter spaces the questions for one name, since each is a round trip.
// One is not enough, because it can fail and a Cache keeps the service.
const askAgainAfter = 10 * time.Second

// fetch asks for the named message, unless it has just done so.
func (t *types) fetch(name protoreflect.FullName) error {
	if err := t.asking.Lock(context.Background()); err != nil {
		return err
	}
	defer t.asking.Unlock()
	if at, asked := t.asked[name]; asked && time.Since(at) < askAgainAfter {
		return nil
	}
	set := t.more(string(name))
	t.asked[name] = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	return addSet(&t.files, set)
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
