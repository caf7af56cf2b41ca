package generate

import (
	"cmp"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// inferRoots chooses import roots when the user gave none. A file's name under
// its root ends up in the generated code and must be unique in a program, so
// the choice does not depend on the working folder, and favours long names.
func (p *protoRun) inferRoots() {
	for _, source := range p.sources {
		text, _ := os.ReadFile(source.path) // the compiler reports a file that cannot be read
		pkg, imports := protofile.Scan(text)
		dir := filepath.Dir(source.path)
		root := cmp.Or(importsRoot(source.path, imports), p.recordedRoot(source.path), packageRoot(dir, pkg), gotool.ModuleRoot(dir), dir)
		if !slices.ContainsFunc(p.roots, func(r input) bool { return r.path == root }) {
			p.roots = append(p.roots, input{root, source.typed})
		}
	}
	slices.SortStableFunc(p.roots, func(a, b input) int { return len(b.path) - len(a.path) })
}

// importsRoot returns the nearest folder above a file that holds one of its imports, or "".
func importsRoot(path string, imports []string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(imports, func(name string) bool {
			imported := filepath.Join(dir, filepath.FromSlash(name))
			return imported != path && exists(imported)
		}) {
			return dir
		}
	}
	return ""
}

// packageRoot returns the folder above a/b if dir ends in that and pkg is "a.b", or "".
func packageRoot(dir, pkg string) string {
	name := strings.ReplaceAll(pkg, ".", "/")
	if pkg == "" || !strings.HasSuffix(filepath.ToSlash(dir), "/"+name) || gotool.IsModule(dir) {
		return ""
	}
	return rootOf(dir, name)
}

// recordedRoot returns the root that a file was last generated under, or "".
func (p *protoRun) recordedRoot(path string) string {
	if files := p.bySource[path]; len(files) > 0 {
		return rootOf(path, files[0].origin.Name)
	}
	return ""
}

// rootOf returns the folder under which the file at path has the given name.
func rootOf(path, name string) string {
	for rest := filepath.FromSlash(name); rest != "." && rest != filepath.Dir(rest); rest = filepath.Dir(rest) {
		path = filepath.Dir(path)
	}
	return path
}

// importName returns what an import statement would call the file at path.
func (p *protoRun) importName(path string) (string, error) {
	at := token.Position{Filename: path}
	for i, root := range p.roots {
		if !gotool.Within(root.path, path) {
			continue
		}
		name := relative(root.path, path)
		for _, earlier := range p.roots[:i] {
			if other := filepath.Join(earlier.path, filepath.FromSlash(name)); exists(other) {
				return "", fmt.Errorf("%v: %s has the same import name, %q, and a program can hold only one of them: use a root (-I) that tells them apart", at, other, name)
			}
		}
		return name, nil
	}
	return "", fmt.Errorf("%v: the file is under no import root: add -I %s", at, filepath.Dir(path))
}
