package protofile

import (
	"bytes"
	"context"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser/fastscan"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Sources say where .proto files are. The well-known types are built in.
type Sources struct {
	// Roots are folders and descriptor sets, in which a name is looked up in turn.
	Roots []string
	// Read returns the content of a path.
	Read func(path string) ([]byte, error)
	// Locate, which may be nil, is asked for a name that no root has. It returns
	// the path of a file for [Descriptors], or "". Calls do not overlap.
	Locate func(name string) (path string, err error)
}

// Compile reads the named files and all that they import. A name is what an
// import statement would say. Faults in the files come as idl.Diagnostics.
func (s Sources) Compile(ctx context.Context, names []string) (*Set, error) {
	l := &loader{Sources: s, places: places{}, held: map[string]map[string]*descriptorpb.FileDescriptorProto{}}
	compiler := protocompile.Compiler{
		Resolver:       l,
		Reporter:       reporter.NewReporter(l.report, nil),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(ctx, names...)

	// After a failure the compiler's goroutines may still be running.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Locate = nil
	if len(l.faults) > 0 {
		return nil, l.faults.Err()
	}
	if err != nil {
		return nil, err
	}
	var files []*descriptorpb.FileDescriptorProto
	for _, file := range WithImports(compiled...) {
		// The compiler holds options as dynamic messages. A round trip gives them
		// the Go types that they have in a request from protoc.
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(protodesc.ToFileDescriptorProto(file))
		if err != nil {
			return nil, err
		}
		plain := &descriptorpb.FileDescriptorProto{}
		if err := proto.Unmarshal(data, plain); err != nil {
			return nil, err
		}
		files = append(files, plain)
	}
	set, err := NewSet(files)
	if err != nil {
		return nil, err
	}
	set.places = l.places
	return set, nil
}

// WithImports returns files and all that they import, once each, and each after its imports.
func WithImports[F protoreflect.FileDescriptor](files ...F) (all []protoreflect.FileDescriptor) {
	seen := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		all = append(all, file)
	}
	for _, file := range files {
		add(file)
	}
	return all
}

// builtIn has the files that ship with protoc. They win over copies under a
// root, because their Go packages are those of the protobuf module.
var builtIn = protocompile.WithStandardImports(protocompile.CompositeResolver{})

// BuiltIn reports whether the named file needs no source: the well-known types
// and the other files that come with protoc.
func BuiltIn(name string) bool {
	_, err := builtIn.FindFileByPath(name)
	return err == nil
}

// Scan returns the package of a .proto file and the names that it imports, other than the built-in ones.
func Scan(source []byte) (pkg string, imports []string) {
	// Syntax errors are left for Compile to report.
	scanned, _ := fastscan.Scan("", bytes.NewReader(source))
	for _, imported := range scanned.Imports {
		if !BuiltIn(imported.Path) {
			imports = append(imports, imported.Path)
		}
	}
	return scanned.PackageName, imports
}
