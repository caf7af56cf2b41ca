package protofile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser/fastscan"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/idl"
)

// Compile reads the named files and all that they import. A name is what an
// import statement would say, and is looked up under each root in turn; read
// returns the content of a path. The well-known types are built in. Faults in
// the files come as [idl.Diagnostics].
func Compile(ctx context.Context, roots, names []string, read func(path string) ([]byte, error)) (*Set, error) {
	l := &loader{roots: roots, read: read, paths: map[string]string{}}
	compiler := protocompile.Compiler{
		Resolver:       l,
		Reporter:       reporter.NewReporter(l.report, nil),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(ctx, names...)

	// After a failure the compiler's goroutines may still be running.
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.faults) > 0 {
		return nil, l.faults.Err()
	}
	if err != nil {
		return nil, err
	}
	var files []*descriptorpb.FileDescriptorProto
	seen := map[string]bool{}
	for _, file := range compiled {
		if files, err = appendWithImports(files, file, seen); err != nil {
			return nil, err
		}
	}
	set, err := NewSet(files)
	if err != nil {
		return nil, err
	}
	set.paths = l.paths
	return set, nil
}

func appendWithImports(files []*descriptorpb.FileDescriptorProto, file protoreflect.FileDescriptor, seen map[string]bool) ([]*descriptorpb.FileDescriptorProto, error) {
	if seen[file.Path()] {
		return files, nil
	}
	seen[file.Path()] = true
	var err error
	for i := range file.Imports().Len() {
		if files, err = appendWithImports(files, file.Imports().Get(i).FileDescriptor, seen); err != nil {
			return nil, err
		}
	}
	// The compiler holds options as dynamic messages. A round trip gives them
	// the Go types that they have in a request from protoc.
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(protodesc.ToFileDescriptorProto(file))
	if err != nil {
		return nil, err
	}
	plain := &descriptorpb.FileDescriptorProto{}
	return append(files, plain), proto.Unmarshal(data, plain)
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

var laterEdition = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*edition\s*=\s*["'](202[4-9]|20[3-9]\d)["']\s*;`)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A loader finds files for the compiler and collects every fault.
type loader struct {
	roots []string
	read  func(string) ([]byte, error)

	mu     sync.Mutex
	paths  map[string]string
	faults idl.Diagnostics
}

func (l *loader) FindFileByPath(name string) (protocompile.SearchResult, error) {
	if result, err := builtIn.FindFileByPath(name); err == nil {
		return result, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	path, source, err := l.find(name)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	l.paths[name] = path
	// Comments are copied to the output, which must not depend on line endings.
	source = []byte(lineEndings.Replace(string(source)))

	if at := bytes.Index(source, []byte("\n<<<<<<< ")); at >= 0 {
		l.faults.Addf(offsetPosition(path, source, at+1), "unresolved merge conflict: resolve it, then run rpcgen again")
		return protocompile.SearchResult{}, reporter.ErrInvalidSource
	}
	// The compiler would stumble over the newer syntax before it looks at the edition.
	if at := laterEdition.FindSubmatchIndex(source); at != nil {
		l.faults.Addf(offsetPosition(path, source, at[2]-1), `the built-in compiler reads editions up to "2023": use that, or run rpcgen as a plugin of a protoc that reads this one`)
		return protocompile.SearchResult{}, reporter.ErrInvalidSource
	}
	// The compiler would stop at the first import that is missing.
	_, imports := Scan(source)
	for _, imported := range imports {
		if _, _, err := l.find(imported); err != nil {
			l.faults.Addf(offsetPosition(path, source, bytes.Index(source, []byte(imported))-1), "%v", err)
		}
	}
	return protocompile.SearchResult{Source: bytes.NewReader(source)}, nil
}

func (l *loader) find(name string) (path string, source []byte, err error) {
	if !fs.ValidPath(name) || strings.Contains(name, `\`) {
		return "", nil, fmt.Errorf(`cannot import %q: write the path from an import root, with forward slashes and without "." or ".."`, name)
	}
	for _, root := range l.roots {
		path = filepath.Join(root, filepath.FromSlash(name))
		if source, err = l.read(path); !errors.Is(err, fs.ErrNotExist) {
			return path, source, err
		}
	}
	return "", nil, fmt.Errorf("cannot find %q under %s: add -I with the folder that holds it", name, strings.Join(l.roots, ", "))
}

func (l *loader) report(fault reporter.ErrorWithPos) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := fault.GetPosition()
	pos := token.Position{Filename: at.Filename, Line: at.Line, Column: at.Col}
	if path, ok := l.paths[at.Filename]; ok {
		pos.Filename = path
	}
	l.faults.Addf(pos, "%v", fault.Unwrap())
	return nil
}

func offsetPosition(path string, source []byte, offset int) token.Position {
	before := source[:max(offset, 0)]
	return token.Position{
		Filename: path,
		Line:     1 + bytes.Count(before, []byte("\n")),
		Column:   len(before) - bytes.LastIndexByte(before, '\n'),
	}
}
