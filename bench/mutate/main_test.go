package main

import (
	"go/ast"
	"go/parser"
	"go/types"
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
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.LoadSyntax}, "./internal/engine")
	if err != nil {
		t.Fatal(err)
	}
	engine := loaded[0]
	check := func(m mutation) error {
		path, mutated, err := m.apply(root)
		if err != nil {
			return err
		}
		files := slices.Clone(engine.Syntax)
		at := slices.IndexFunc(files, func(f *ast.File) bool { return engine.Fset.File(f.Pos()).Name() == path })
		if files[at], err = parser.ParseFile(engine.Fset, path, mutated, 0); err != nil {
			return err
		}
		config := types.Config{Importer: imports(engine.Imports)}
		_, err = config.Check(engine.PkgPath, engine.Fset, files, nil)
		return err
	}
	for _, m := range mutations {
		if err := check(m); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
