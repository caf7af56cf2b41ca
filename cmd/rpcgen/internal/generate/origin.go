package generate

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// An origin is a line in the header of each Go file that comes from a .proto
// file. It marks the file as ours, and lets a run on Go packages repeat the run
// that wrote it. Committed files hold it, so its fields keep their meaning.
//
// Paths lead from the Go file's folder. One that was given as an absolute path
// outside the module is left out, because it would differ between machines.
type origin struct {
	Name    string `json:"name"`              // as imported
	Source  string `json:"source,omitempty"`  // a .proto file or a descriptor set
	Package string `json:"package,omitempty"` // in place of Source, the Go package with the descriptor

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
	case u.embedded && !file.isStub():
		return false
	case file.source() != "":
		return file.source() == u.source && (!file.fromSet() || file.origin.Name == u.Path())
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
	if !u.embedded && p.portable(p.rootOf(u.Path())) {
		o.Source = relative(dir, u.source)
	}
	return o
}

// stubOrigin returns the line for u's stubs in dir, with the flags that matter to u.
func (p *protoRun) stubOrigin(u *unit, dir string) origin {
	o := p.origin(u, dir)
	used, mapped := map[input]bool{}, map[string]string{}
	for _, file := range protofile.WithImports(u) {
		name := file.Path()
		if !protofile.BuiltIn(name) {
			used[p.rootOf(name)] = true
		}
		if pkg, ok := p.goPackages[name]; ok {
			mapped[name] = pkg
		}
	}
	if p.importPath != "" || p.descriptorSet.path != "" { // a later run repeats the whole job, so all its flags matter
		for _, root := range p.roots {
			used[root] = true
		}
		mapped = p.goPackages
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
	o.Roots, o.GoPackages, o.Package = roots, mapped, p.importPath
	if p.out != "" {
		o.Out = relative(dir, p.out)
	}
	return o
}

// rootOf returns the import root that the named file was found under or in. It is zero if there is none.
func (p *protoRun) rootOf(name string) input {
	path := p.set.Path(name)
	if i := slices.IndexFunc(p.roots, func(root input) bool { return root.path == path || root.path == rootOf(path, name) }); i >= 0 {
		return p.roots[i]
	}
	return input{}
}
