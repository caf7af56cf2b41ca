package main

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"

	"github.com/rpcgen/rpcgen/rpcvet"
)

const ownModule = "github.com/rpcgen/rpcgen"

type vetFinding struct {
	at      token.Position
	message string
}

// A vetUnit is a package to analyze. The drivers in x/tools would also analyze the standard
// library and the runtime's dependencies, which is most of the work and changes no finding.
type vetUnit struct {
	*packages.Package
	named   bool
	imports map[string]*vetUnit

	done     chan struct{}
	fact     analysis.Fact
	findings []vetFinding
	err      error
}

// vetPackages returns the findings in those of the packages that compile.
func vetPackages(ctx context.Context, patterns []string, tags string, tests bool) (findings []vetFinding, _ error) {
	config := &packages.Config{Context: ctx, Tests: tests, Mode: packages.NeedName | packages.NeedCompiledGoFiles |
		packages.NeedImports | packages.NeedDeps | packages.NeedExportFile | packages.NeedModule}
	if tags != "" {
		config.BuildFlags = []string{"-tags=" + tags}
	}
	named, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	if len(named) == 0 {
		return nil, fmt.Errorf("no package matches %s", strings.Join(patterns, " "))
	}
	var failures []error
	for pkg := range packages.Postorder(named) {
		for _, err := range pkg.Errors {
			failures = append(failures, errors.New(strings.TrimPrefix(err.Error(), "-: ")))
		}
	}

	// Syntax trees are short-lived garbage, and collecting them eagerly is much of the work.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	units := vetUnits(named)
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for _, unit := range units {
		running.Go(func() {
			defer close(unit.done)
			for _, imported := range unit.imports {
				<-imported.done
			}
			turns <- struct{}{}
			defer func() { <-turns }()
			if unit.ExportFile != "" && ctx.Err() == nil {
				unit.err = unit.analyze()
			}
		})
	}
	running.Wait()
	for _, unit := range units {
		failures = append(failures, unit.err)
		if unit.named {
			findings = append(findings, unit.findings...)
		}
	}
	return findings, errors.Join(append(failures, ctx.Err())...)
}

// vetUnits returns the named packages and those of their dependencies that can matter.
func vetUnits(named []*packages.Package) (all []*vetUnit) {
	units := map[*packages.Package]*vetUnit{}
	add := func(pkg *packages.Package, named bool) *vetUnit {
		if units[pkg] == nil {
			units[pkg] = &vetUnit{Package: pkg, named: named, imports: map[string]*vetUnit{}, done: make(chan struct{})}
			all = append(all, units[pkg])
		}
		return units[pkg]
	}
	for _, pkg := range named {
		add(pkg, true)
	}
	isOurs := func(pkg *packages.Package) bool { return pkg.Module != nil && pkg.Module.Path == ownModule }
	for i := 0; i != len(all); i++ { // add lengthens the list
		unit := all[i]
		for path, imported := range unit.Imports {
			if imported.Module != nil && (unit.named || !isOurs(unit.Package) || isOurs(imported)) {
				unit.imports[path] = add(imported, false)
			}
		}
	}
	return all
}

func (u *vetUnit) analyze() (err error) {
	pass := &analysis.Pass{Analyzer: rpcvet.Analyzer, Fset: token.NewFileSet(), TypesInfo: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{}, Scopes: map[ast.Node]*types.Scope{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{},
	}}
	for _, name := range u.CompiledGoFiles {
		file, err := parser.ParseFile(pass.Fset, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pass.Files = append(pass.Files, file)
	}
	config := types.Config{Importer: importer.ForCompiler(pass.Fset, "gc", func(path string) (io.ReadCloser, error) {
		if u.Imports[path] == nil {
			return nil, os.ErrNotExist
		}
		return os.Open(u.Imports[path].ExportFile)
	})}
	if u.Module != nil {
		pass.Module = &analysis.Module{Path: u.Module.Path, Version: u.Module.Version}
		if u.Module.GoVersion != "" {
			config.GoVersion = "go" + u.Module.GoVersion
		}
	}
	if pass.Pkg, err = config.Check(u.PkgPath, pass.Fset, pass.Files, pass.TypesInfo); err != nil {
		return err
	}
	pass.Report = func(d analysis.Diagnostic) {
		u.findings = append(u.findings, vetFinding{pass.Fset.Position(d.Pos), d.Message})
	}
	pass.ExportPackageFact = func(fact analysis.Fact) { u.fact = fact }
	pass.ImportPackageFact = func(pkg *types.Package, fact analysis.Fact) bool {
		imported := u.imports[pkg.Path()]
		if imported == nil || imported.fact == nil {
			return false
		}
		reflect.ValueOf(fact).Elem().Set(reflect.ValueOf(imported.fact).Elem())
		return true
	}
	_, err = rpcvet.Analyzer.Run(pass)
	return err
}
