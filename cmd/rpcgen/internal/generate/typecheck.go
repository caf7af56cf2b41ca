package generate

import (
	"errors"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/idl"
)

// A checker finds what would keep the output of .proto files from compiling.
//
// It type-checks the planned text. Only packages of messages and stubs are
// loaded: the others may not even be in go.mod yet, and go/types passes over
// every use of a package that it could not import.
type checker struct {
	files    func(importPath string) []*goFile // as they will be; none for a package that is not at hand
	outputs  map[string]output                 // by the Go file's path
	packages map[string]bool                   // the import paths to load

	build   build.Context
	fset    *token.FileSet
	syntax  map[string]*ast.File // by path
	checked map[string]*types.Package
	imports map[string][]string
	faults  idl.Diagnostics
}

func newChecker(files func(importPath string) []*goFile) *checker {
	return &checker{files: files, outputs: map[string]output{}, packages: map[string]bool{}}
}

// expect adds a planned file.
func (c *checker) expect(path string, o output) {
	c.outputs[path], c.packages[o.pkg] = o, true
}

func (c *checker) check(tags []string) idl.Diagnostics {
	c.checkCase()
	c.checkBuild(tags)
	for path := range c.outputs {
		if len(c.faults) == 0 && strings.HasSuffix(path, "_protoopaque"+messagesSuffix) { // the other half of the hybrid API
			c.checkBuild(append(slices.Clip(tags), "protoopaque"))
			break
		}
	}
	return c.faults
}

// checkCase finds packages, and files of one package, that the go command refuses on every system.
func (c *checker) checkCase() {
	spellings := map[string][]string{}
	for pkg := range c.packages {
		spellings[strings.ToLower(pkg)] = append(spellings[strings.ToLower(pkg)], pkg)
	}
	for path := range c.outputs {
		spellings[strings.ToLower(path)] = append(spellings[strings.ToLower(path)], path)
	}
	for _, path := range slices.Sorted(maps.Keys(c.outputs)) {
		o := c.outputs[path]
		for _, name := range []string{o.pkg, path} {
			if all := spellings[strings.ToLower(name)]; len(all) > 1 {
				c.faults.Addf(o.position(), "%s and %s differ only in case, which Go refuses: rename one, or choose another Go package with go_package or -M", slices.Max(all), slices.Min(all))
				return
			}
		}
	}
}

func (c *checker) checkBuild(tags []string) {
	c.build = build.Default
	c.build.BuildTags = tags
	c.fset, c.syntax = token.NewFileSet(), map[string]*ast.File{}
	c.checked, c.imports = map[string]*types.Package{}, map[string][]string{}
	planned := map[string]bool{}
	for _, o := range c.outputs {
		planned[o.pkg] = true
	}
	order := slices.Sorted(maps.Keys(planned))
	for _, pkg := range order {
		c.checkPackageClauses(pkg)
		c.checkImports(pkg)
	}
	if len(c.faults) > 0 {
		return
	}
	for _, pkg := range order {
		_, _ = c.Import(pkg) // its faults are in c.faults
	}
}

// built returns the files of a package that the go command would compile, with
// the output last. That way a name that is declared twice is reported there.
func (c *checker) built(importPath string) []*goFile {
	var others, outputs []*goFile
	for _, file := range c.files(importPath) {
		if !gotool.Builds(c.build, file.path, file.text) || file.pkg == "" || strings.HasSuffix(file.path, "_test.go") {
			continue
		}
		if _, ok := c.outputs[file.path]; ok {
			outputs = append(outputs, file)
		} else {
			others = append(others, file)
		}
	}
	return append(others, outputs...)
}

func (c *checker) checkPackageClauses(importPath string) {
	files := c.built(importPath)
	if len(files) == 0 {
		return
	}
	last := files[len(files)-1]
	o, planned := c.outputs[last.path]
	for _, file := range files {
		if planned && file.pkg != last.pkg {
			c.faults.Addf(o.position(), "the generated package %s would share its folder with package %s of %s: end go_package with \";%[2]s\", or choose another folder", last.pkg, file.pkg, file.path)
			return
		}
	}
}

func (c *checker) importsOfPackage(importPath string) []string {
	paths, known := c.imports[importPath]
	if !known {
		for _, file := range c.built(importPath) {
			paths = append(paths, file.imports()...)
		}
		slices.Sort(paths)
		paths = slices.Compact(paths)
		c.imports[importPath] = paths
	}
	return paths
}

// checkImports applies the go command's rules, which go/types does not know.
func (c *checker) checkImports(importPath string) {
	seen := map[string]bool{} // packages that do not lead back
	for _, file := range c.built(importPath) {
		o, planned := c.outputs[file.path]
		if !planned {
			continue
		}
		for _, imported := range file.imports() {
			const fix = "choose other Go packages with go_package or -M"
			if cycle := route(imported, importPath, c.importsOfPackage, seen); cycle != nil {
				c.faults.Addf(o.importPosition(imported), "the Go packages would import each other (%s imports %s): move what they share to a package of its own, or %s", importPath, strings.Join(cycle, " imports "), fix)
				return
			}
			if at := strings.LastIndex(imported+"/", "/internal/"); at >= 0 && !strings.HasPrefix(importPath+"/", imported[:at+1]) {
				c.faults.Addf(o.importPosition(imported), "%s may not import the internal package %s: %s", importPath, imported, fix)
			}
			if c.packages[imported] && slices.ContainsFunc(c.files(imported), func(f *goFile) bool { return f.pkg == "main" && f.protoName != "" }) {
				c.faults.Addf(o.importPosition(imported), "%s is a package main, which %s cannot import: %s", imported, importPath, fix)
			}
		}
	}
}

var errNotLoaded = errors.New("not loaded")

// Import type-checks a package once, and records the faults of the output in it.
func (c *checker) Import(importPath string) (*types.Package, error) {
	pkg, known := c.checked[importPath]
	if !known && c.packages[importPath] {
		c.checked[importPath] = nil // ends a cycle
		pkg = c.typeCheck(importPath)
		c.checked[importPath] = pkg
	}
	if pkg == nil {
		return nil, errNotLoaded
	}
	return pkg, nil
}

func (c *checker) typeCheck(importPath string) *types.Package {
	var files []*ast.File
	planned := false
	for _, file := range c.built(importPath) {
		syntax := file.parse(c.fset)
		_, isOutput := c.outputs[file.path]
		planned = planned || isOutput
		c.syntax[file.path], files = syntax, append(files, syntax)
	}
	if len(files) == 0 {
		return nil
	}
	var errs []typeError
	config := types.Config{Importer: c, FakeImportC: true, IgnoreFuncBodies: !planned, Error: func(err error) {
		if e, ok := errors.AsType[types.Error](err); ok {
			errs = c.appendError(errs, e)
		}
	}}
	pkg, _ := config.Check(importPath, c.fset, files, nil)
	c.explain(errs)
	return pkg
}
