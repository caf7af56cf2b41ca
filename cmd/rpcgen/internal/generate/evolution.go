package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

// A scope is the inputs that a run covers. With -against, a service that has vanished from them is a breaking change.
type scope struct {
	dirs    []string
	trees   []string // from patterns such as ./...
	sources []string // .proto files
}

func (s *scope) addPatterns(r *run, patterns []string) {
	for _, pattern := range patterns {
		if dir, ok := strings.CutSuffix(filepath.ToSlash(pattern), "/..."); ok && (strings.HasPrefix(dir, ".") || filepath.IsAbs(dir)) {
			s.trees = append(s.trees, r.input(dir).path)
		}
	}
}

// covers reports whether the run would have matched a package in dir, which may be gone.
func (s *scope) covers(dir string) bool {
	return slices.Contains(s.dirs, dir) || slices.ContainsFunc(s.trees, func(tree string) bool {
		return gotool.Within(tree, dir) && gotool.ModuleRoot(dir) == gotool.ModuleRoot(tree) &&
			!slices.ContainsFunc(strings.Split(relative(tree, dir), "/"), func(name string) bool { return name != "." && gotool.Ignores(name) })
	})
}

var lockPackageLine = regexp.MustCompile(`(?m)^package [\w.]+;`)

// compareLocks reports the breaking changes between the locks of the past
// revision and the new ones, which are listed by folder.
func (r *run) compareLocks(ctx context.Context, locks map[string]*lock.File) error {
	old := map[string]*lock.File{}
	for path := range r.past.blobs {
		if dir := filepath.Dir(path); strings.HasSuffix(path, lockSuffix) && (r.scope.covers(dir) || !exists(path)) {
			data, err := r.past.read(ctx, path)
			if err != nil {
				return err
			}
			if err := textfile.Check(path+" at "+r.past.name, data); err != nil {
				return err
			}
			if strings.Contains(string(data), "by rpcgen") {
				old[dir] = &lock.File{Name: path, Data: data}
			}
		}
	}
	for path := range r.past.blobs {
		if before := old[filepath.Dir(path)]; before != nil && strings.HasSuffix(path, stubSuffix) {
			code, err := r.past.read(ctx, path)
			if err != nil {
				return err
			}
			before.Stubs = append(before.Stubs, code...)
		}
	}
	for dir, before := range old {
		after := locks[dir]
		for _, other := range slices.Sorted(maps.Keys(locks)) {
			// A lock that moved with its package keeps its protobuf package.
			if moved := locks[other]; after == nil && moved != nil && old[other] == nil &&
				slices.Equal(lockPackageLine.Find(moved.Data), lockPackageLine.Find(before.Data)) {
				after = moved
			}
		}
		if after != nil || r.scope.covers(dir) {
			r.breaks = append(r.breaks, diagnostics(lock.Compare(before, after))...)
		}
	}
	return nil
}

// A protoService is a service from a .proto file that gets stubs in this run.
type protoService struct {
	protoreflect.ServiceDescriptor
	job  *protoRun
	unit *unit
	stub string // the file's path
}

// addServices records u's services, and stops changes that the previous stubs cannot follow.
func (p *protoRun) addServices(u *unit, stub string) {
	// A service may have come from a file that is gone, or from a neighbour of u.
	previous := map[string]string{}
	for _, file := range slices.Concat(p.folder(filepath.Dir(stub)), p.outputOf(u)) {
		if file.isStub() && file.origin != nil {
			maps.Copy(previous, file.schemas())
		}
	}
	for i := range u.Services().Len() {
		service := &protoService{ServiceDescriptor: u.Services().Get(i), job: p, unit: u, stub: stub}
		p.services = append(p.services, service)
		if old, ok := previous[string(service.FullName())]; ok && !p.Breaking {
			faults, _ := p.set.Breaks(service.ServiceDescriptor, old, p.earlierDescriptors)
			for _, fault := range faults {
				p.breaks.Addf(fault.Pos, "%s; or, if no peer runs the old version, pass -breaking", fault.Message)
			}
		}
	}
}

// earlierDescriptors returns what the job's messages are in the Go code that this run has yet to replace.
func (p *protoRun) earlierDescriptors() []*descriptorpb.FileDescriptorProto {
	var files []*goFile
	for _, u := range p.units {
		files = append(append(files, p.outputOf(u)...), p.folder(u.dir)...)
	}
	return descriptorsIn(files)
}

// pastDescriptors returns what the job's messages were in the Go code of the past revision, which had the given stub.
func (p *protoRun) pastDescriptors(ctx context.Context, stub string) []*descriptorpb.FileDescriptorProto {
	dirs := map[string]bool{filepath.Dir(filepath.Dir(stub)): true}
	for _, u := range p.units {
		dirs[u.dir] = true
	}
	var files []*goFile
	for _, path := range slices.Sorted(maps.Keys(p.past.blobs)) {
		if dirs[filepath.Dir(path)] && strings.HasSuffix(path, messagesSuffix) {
			text, err := p.past.read(ctx, path)
			p.fail(err)
			files = append(files, newGoFile(path, text))
		}
	}
	return descriptorsIn(files)
}

func descriptorsIn(files []*goFile) (descriptors []*descriptorpb.FileDescriptorProto) {
	for _, file := range files {
		if file.protoName != "" && file.embedded() != nil {
			descriptors = append(descriptors, file.embedded())
		}
	}
	return descriptors
}

// readSchemas returns the schema of each service in a file of stubs, by full name.
// It finds none in a file that a merge has left conflicts in.
func (f *goFile) readSchemas() map[string]string {
	schemas := map[string]string{}
	if strings.Contains(string(f.text), "\n<<<<<<< ") {
		return schemas
	}
	for node := range ast.Preorder(f.parse(token.NewFileSet())) {
		spec, ok := node.(*ast.CompositeLit)
		if !ok {
			continue
		}
		fields := map[string]string{}
		for _, element := range spec.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				key, _ := pair.Key.(*ast.Ident)
				if value, ok := pair.Value.(*ast.BasicLit); ok && key != nil {
					fields[key.Name], _ = strconv.Unquote(value.Value)
				}
			}
		}
		if fields["Schema"] != "" {
			schemas[fields["Name"]] = fields["Schema"]
		}
	}
	return schemas
}

// compareServices reports the breaking changes to .proto services since the past revision.
func (r *run) compareServices(ctx context.Context) error {
	compared := map[string]bool{} // by .proto file
	for path := range r.past.blobs {
		if !strings.HasSuffix(path, stubSuffix) {
			continue
		}
		if _, planned := r.want[path]; !planned && exists(path) {
			continue
		}
		text, err := r.past.read(ctx, path)
		if err != nil {
			return err
		}
		old := newGoFile(path, text)
		if old.origin == nil {
			continue
		}
		compared[old.source()] = true
		covered := r.want[path] != nil || slices.Contains(r.scope.sources, old.source()) || r.scope.covers(old.dir())
		r.compareSchemas(ctx, old.schemas(), path, cmp.Or(old.source(), path), covered)
	}
	// If the past revision has no stubs, because they are not committed, compile its .proto file.
	for _, service := range r.services {
		source := service.unit.source
		if _, existed := r.past.blobs[source]; !existed || compared[source] || service.unit.embedded && r.past.blobs[service.stub] != "" {
			continue
		}
		compared[source] = true
		schemas, err := r.pastSchemas(ctx, service)
		if err != nil {
			return fmt.Errorf("%s does not compile as it was at %s:\n%s", source, r.past.name, err.Error())
		}
		r.compareSchemas(ctx, schemas, service.stub, source, true)
	}
	return nil
}

// pastSchemas compiles the file or descriptor set of service as it was at the past revision.
func (r *run) pastSchemas(ctx context.Context, service *protoService) (map[string]string, error) {
	read := func(path string) ([]byte, error) {
		data, err := r.past.read(ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			return os.ReadFile(path) // an import from outside the repository
		}
		return data, err
	}
	names := []string{service.unit.Path()}
	if path := service.job.descriptorSet.path; path != "" {
		var err error
		if names, err = namedInSet(path, read); err != nil {
			return nil, err
		}
	}
	set, err := service.job.compileWith(ctx, read, names...)
	if err != nil {
		return nil, err
	}
	schemas := map[string]string{}
	for _, file := range set.Files {
		for i := 0; slices.Contains(names, file.Path()) && i < file.Services().Len(); i++ {
			schemas[string(file.Services().Get(i).FullName())] = protofile.Schema(file.Services().Get(i))
		}
	}
	return schemas, nil
}

// compareSchemas compares the services that a stub file had with their
// successors, which must exist if the run covers the file.
func (r *run) compareSchemas(ctx context.Context, schemas map[string]string, stub, source string, covered bool) {
	for name, old := range schemas {
		var successor *protoService
		for _, s := range r.services {
			if string(s.FullName()) == name && (successor == nil || s.stub == stub) {
				successor = s
			}
		}
		if successor == nil {
			if covered {
				r.breaks.Addf(token.Position{Filename: source}, "service %s is gone, and callers built from %s still use it", name, r.past.name)
			}
			continue
		}
		set := successor.job.set
		faults, removed := set.Breaks(successor.ServiceDescriptor, old, func() []*descriptorpb.FileDescriptorProto {
			return successor.job.pastDescriptors(ctx, stub)
		})
		r.breaks = append(r.breaks, faults...)
		for _, method := range removed {
			r.breaks.Addf(set.Position(successor.ServiceDescriptor), "method %s.%s is gone, and callers built from %s still use it", name, method, r.past.name)
		}
	}
}
