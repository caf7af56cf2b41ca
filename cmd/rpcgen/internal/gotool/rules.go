package gotool

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Ignores reports whether the go command passes over a file or folder of this name.
func Ignores(name string) bool {
	return name[0] == '.' || name[0] == '_' || name == "testdata" || name == "vendor"
}

// IsReserved reports whether name has a meaning of its own as a package or its folder.
func IsReserved(name string) bool {
	return token.IsKeyword(name) || Ignores(name) || slices.Contains([]string{"main", "init", "internal", "documentation"}, name)
}

// Builds reports whether a file with the given path and text is built in context.
func Builds(context build.Context, path string, text []byte) bool {
	context.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	match, err := context.MatchFile(filepath.Split(path))
	return match && err == nil
}

// IsModule reports whether dir has a go.mod file.
func IsModule(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil && !info.IsDir()
}

// ModuleRoot returns the nearest folder with a go.mod file, from dir upwards, or "".
func ModuleRoot(dir string) string {
	for !IsModule(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Within reports whether path is dir or lies under it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Imports returns the paths that files import, with any repeats.
func Imports(files ...*ast.File) []string {
	var paths []string
	for _, f := range files {
		for _, spec := range f.Imports {
			paths = append(paths, ImportPath(spec))
		}
	}
	return paths
}

// ImportPath returns the path that spec imports.
func ImportPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return path
}

// Declared returns the names that a file declares in its package, and where.
func Declared(file *ast.File) map[string]token.Pos {
	names := map[string]token.Pos{}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv.NumFields() == 0 {
				names[decl.Name.Name] = decl.Name.Pos()
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					names[spec.Name.Name] = spec.Name.Pos()
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						names[name.Name] = name.Pos()
					}
				}
			}
		}
	}
	return names
}
