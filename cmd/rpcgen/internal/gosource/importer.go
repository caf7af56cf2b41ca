package gosource

import (
	"bufio"
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// An importer supplies the dependencies of packages on one platform. It reads
// the compiler's export data where there is some, and otherwise source: a
// dependency may fail to compile because its own stubs are stale.
type importer struct {
	*loader
	platform platform
	listed   map[string]*dependency
	packages map[string]*types.Package
}

// A dependency is what go list says of an imported package.
type dependency struct {
	Dir, ImportPath, Name, Export string
	GoFiles, CgoFiles, Deps       []string
	ImportMap                     map[string]string
	Module                        *struct{ Path string }
	Error                         *struct{ Err string }

	checking bool
	syntax   []*ast.File
	notes    *source
}

func (l *loader) importer(p platform) *importer {
	if l.importers[p.String()] == nil {
		l.importers[p.String()] = &importer{
			loader: l, platform: p,
			listed:   map[string]*dependency{},
			packages: map[string]*types.Package{"unsafe": types.Unsafe},
		}
	}
	return l.importers[p.String()]
}

// list makes the packages at paths, and all that they import, ready to import.
func (im *importer) list(ctx context.Context, paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return im.listed[path] != nil })
	flags := []string{"-tags=" + strings.Join(im.platform.tags, ",")}
	var env []string
	if p := im.platform; p.os == im.host.os && p.arch == im.host.arch && p.cgo == im.host.cgo {
		flags = append(flags, "-export")
	} else {
		// Reading declarations is far quicker than compiling for another platform.
		env = []string{"GOOS=" + p.os, "GOARCH=" + p.arch, "CGO_ENABLED=0"}
		if p.cgo {
			env[2] = "CGO_ENABLED=1"
		}
	}
	dependencies, err := listDependencies(ctx, gotool.Runner{Dir: im.dir, Env: env, Hidden: im.unreadable}, flags, paths)
	im.add(dependencies)
	return err
}

func (im *importer) add(dependencies []*dependency) {
	for _, d := range dependencies {
		if im.listed[d.ImportPath] == nil {
			im.listed[d.ImportPath] = d
		}
	}
}

// listDependencies asks the go command about the packages at paths, and all that they import.
func listDependencies(ctx context.Context, runner gotool.Runner, flags, paths []string) ([]*dependency, error) {
	paths = slices.DeleteFunc(slices.Sorted(slices.Values(paths)), func(path string) bool {
		return path == "C" || path == "" || strings.Contains(path, "...")
	})
	if len(paths) == 0 {
		return nil, nil
	}
	args := []string{"-e", "-buildvcs=false", "-deps", "-json=Dir,ImportPath,Name,Export,GoFiles,CgoFiles,Deps,ImportMap,Module,Error", "--"}
	return gotool.ListJSON[*dependency](ctx, runner, slices.Concat(flags, args, slices.Compact(paths))...)
}

// Import returns the whole of a listed package.
func (im *importer) Import(path string) (*types.Package, error) {
	if p := im.packages[path]; p != nil && p.Complete() {
		return p, nil
	}
	d := im.listed[path]
	switch {
	case d == nil:
		return nil, errors.New("no such package")
	case d.Export != "":
		return im.readExport(d)
	case len(d.GoFiles)+len(d.CgoFiles) == 0 && d.Error != nil:
		return nil, errors.New(strings.Join(strings.Fields(d.Error.Err), " "))
	case d.checking:
		return nil, errors.New("import cycle")
	}
	d.checking = true
	im.packages[path], _ = im.check(path, d.Name, im.syntaxOf(d), d.ImportMap)
	return im.packages[path], nil
}

func (im *importer) readExport(d *dependency) (*types.Package, error) {
	f, err := os.Open(d.Export)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := gcexportdata.NewReader(bufio.NewReader(f)) //nolint:staticcheck // needed until Go 1.28, and harmless after
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(r, im.fset, im.packages, d.ImportPath)
}

// syntaxOf parses a dependency as far as it can. Faults that matter show up as invalid types.
func (im *importer) syntaxOf(d *dependency) []*ast.File {
	if d.syntax == nil {
		// Generated files go last, so that a stale declaration loses to a written one.
		var written, generated []*ast.File
		for _, name := range slices.Concat(d.GoFiles, d.CgoFiles) {
			f, _ := parser.ParseFile(im.fset, filepath.Join(d.Dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
			if f != nil && strings.HasSuffix(name, outputSuffix) {
				generated = append(generated, f)
			} else if f != nil {
				written = append(written, f)
			}
		}
		d.syntax = append(written, generated...)
	}
	return d.syntax
}

// sourceOf returns the syntax, comments and directives of an imported package.
func (im *importer) sourceOf(path string) *source {
	d := im.listed[path]
	if d == nil {
		return &source{}
	}
	if d.notes == nil {
		d.notes = &source{fset: im.fset, notes: notes{}}
		for _, syntax := range im.syntaxOf(d) {
			f := &file{name: im.fset.File(syntax.FileStart).Name(), syntax: syntax}
			f.index()
			d.notes.files = append(d.notes.files, f)
			d.notes.readDirectives(f)
		}
	}
	return d.notes
}

// check type-checks the declarations of a package, and carries on past errors.
func (im *importer) check(path, name string, files []*ast.File, importMap map[string]string) (*types.Package, []types.Error) {
	var faults []types.Error
	config := types.Config{
		IgnoreFuncBodies: true,
		FakeImportC:      true,
		Sizes:            types.SizesFor("gc", im.platform.arch),
		Importer:         mappedImporter{im, importMap},
		Error: func(err error) {
			if fault, ok := errors.AsType[types.Error](err); ok && !fault.Soft {
				faults = append(faults, fault)
			}
		},
	}
	pkg := types.NewPackage(path, name)
	_ = types.NewChecker(&config, im.fset, pkg, nil).Files(files) // the errors are in faults
	return pkg, faults
}

// A mappedImporter follows the standard library's imports into its vendor folder.
type mappedImporter struct {
	importer *importer
	paths    map[string]string
}

func (m mappedImporter) Import(path string) (*types.Package, error) {
	if mapped, ok := m.paths[path]; ok {
		path = mapped
	}
	return m.importer.Import(path)
}
