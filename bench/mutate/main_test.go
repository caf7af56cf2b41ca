package main

import (
	"go/ast"
	"go/parser"
	"go/types"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/tools/go/packages"
)

type imports map[string]*packages.Package

func (i imports) Import(path string) (*types.Package, error) { return i[path].Types, nil }

func TestEveryMutationStillCompiles(t *testing.T) {
	root, err := moduleRoot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.LoadSyntax}, "./internal/engine", "./internal/mux", "./internal/call", "./internal/group", "./internal/ledger", "./internal/detour", "./runtime/durable")
	if err != nil {
		t.Fatal(err)
	}
	check := func(s suite, m mutation) error {
		path, mutated, err := m.apply(filepath.Join(root, s.folder))
		if err != nil {
			return err
		}
		pkg := loaded[slices.IndexFunc(loaded, func(p *packages.Package) bool { return slices.Contains(p.GoFiles, path) })]
		files := slices.Clone(pkg.Syntax)
		at := slices.IndexFunc(files, func(f *ast.File) bool { return pkg.Fset.File(f.Pos()).Name() == path })
		if files[at], err = parser.ParseFile(pkg.Fset, path, mutated, 0); err != nil {
			return err
		}
		config := types.Config{Importer: imports(pkg.Imports)}
		_, err = config.Check(pkg.PkgPath, pkg.Fset, files, nil)
		return err
	}
	for _, s := range suites {
		for _, m := range s.mutations {
			if err := check(s, m); err != nil {
				t.Errorf("%s: %v", m.name, err)
			}
		}
	}
}
