package generate

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/idl/protofile"
)

// An origin is a line in the header of each Go file that comes from a .proto
// file. It marks the file as ours, and lets a run on Go packages repeat the run
// that wrote it. Committed files hold it, so its fields keep their meaning.
//
// Paths lead from the Go file's folder. One that was given as an absolute path
// outside the module is left out, because it would differ between machines.
type origin struct {
	Name   string `json:"name"` // as imported
	Source string `json:"source,omitempty"`

	// Only stubs have these, and only if all their paths can be recorded.
	Roots      []string          `json:"roots,omitempty"`
	Out        string            `json:"out,omitempty"`
	GoPackages map[string]string `json:"map,omitempty"`
}

// stamp adds o to generated code.
func (o origin) stamp(code []byte) []byte {
	line, _ := json.Marshal(o) // strings always marshal
	end := doNotEditLine.FindIndex(code)[1]
	return bytes.Join([][]byte{code[:end], []byte(originPrefix), line, []byte("\n"), code[end:]}, nil)
}

// made reports whether rpcgen generated file from u.
func (u *unit) made(file *goFile) bool {
	switch {
	case !file.ours() || file.origin == nil:
		return false
	case file.source() != "":
		return file.source() == u.source
	case file.origin.Name != u.Path():
		return false
	case !file.isStub():
		return file.sharesDeclaration(u)
	}
	// Another folder may have a file of the same name, but not with the same services.
	for name := range file.schemas() {
		if service := u.Services().ByName(protoreflect.FullName(name).Name()); service != nil && string(service.FullName()) == name {
			return true
		}
	}
	return false
}

// portable reports whether the way to an input is the same on every machine.
func (p *protoRun) portable(in input) bool {
	return !filepath.IsAbs(in.typed) || p.modules.importPath(in.path) != ""
}

// origin returns the line for u's messages in dir. It holds no flags, because
// runs with different flags may share the file.
func (p *protoRun) origin(u *unit, dir string) origin {
	o := origin{Name: u.Path()}
	if p.portable(p.rootOf(u.Path())) {
		o.Source = relative(dir, u.source)
	}
	return o
}

// stubOrigin returns the line for u's stubs in dir, with the flags that matter to u.
func (p *protoRun) stubOrigin(u *unit, dir string) origin {
	o := p.origin(u, dir)
	used, mapped := map[input]bool{}, map[string]string{}
	for name := range reachable(u.FileDescriptor, map[string]bool{}) {
		if !protofile.BuiltIn(name) {
			used[p.rootOf(name)] = true
		}
		if pkg, ok := p.goPackages[name]; ok {
			mapped[name] = pkg
		}
	}
	var roots []string
	for _, root := range p.roots {
		if used[root] && !p.portable(root) {
			return o
		}
		if used[root] {
			roots = append(roots, relative(dir, root.path))
		}
	}
	o.Roots, o.GoPackages = roots, mapped
	if p.out != "" {
		o.Out = relative(dir, p.out)
	}
	return o
}

// rootOf returns the import root that the named file was found under.
func (p *protoRun) rootOf(name string) input {
	dir := rootOf(p.set.Path(name), name)
	return p.roots[slices.IndexFunc(p.roots, func(root input) bool { return root.path == dir })]
}

// reachable adds to seen the names of file and of all that it imports.
func reachable(file protoreflect.FileDescriptor, seen map[string]bool) map[string]bool {
	if !seen[file.Path()] {
		seen[file.Path()] = true
		for i := range file.Imports().Len() {
			reachable(file.Imports().Get(i).FileDescriptor, seen)
		}
	}
	return seen
}
