package generate

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// A module is a Go module that the user works on.
type module struct{ Path, Dir string }

// modules are the main module, or those of a workspace.
type modules []module

func mainModules(ctx context.Context, dir string) (modules, error) {
	return gotool.ListJSON[module](ctx, gotool.Runner{Dir: dir}, "-m", "-json=Path,Dir")
}

// editable reports whether dir holds the user's own code, and not a dependency.
func (ms modules) editable(dir string) bool {
	return ms.importPath(dir) != "" && !gotool.Within(filepath.Join(gotool.ModuleRoot(dir), "vendor"), dir)
}

// importPath returns the import path of dir, or "" if it is in none of the modules.
func (ms modules) importPath(dir string) string {
	root := gotool.ModuleRoot(dir)
	for _, m := range ms {
		if m.Dir == root {
			return path.Join(m.Path, relative(m.Dir, dir))
		}
	}
	return ""
}

// dir returns the folder for an import path, which need not exist, or "" if it
// is in none of the modules.
func (ms modules) dir(importPath string) string {
	for _, m := range ms {
		if rest, ok := strings.CutPrefix(importPath+"/", m.Path+"/"); ok {
			if dir := filepath.Join(m.Dir, filepath.FromSlash(rest)); gotool.ModuleRoot(dir) == m.Dir {
				return dir
			}
		}
	}
	return ""
}

// dependencyDirs returns the folders of those packages that the module at root can import.
func dependencyDirs(ctx context.Context, root string, importPaths []string) (map[string]string, error) {
	if len(importPaths) == 0 {
		return nil, nil
	}
	listed, err := listPackages(ctx, root, "-find", importPaths...)
	dirs := map[string]string{}
	for _, pkg := range listed {
		dirs[pkg.ImportPath] = pkg.Dir
	}
	return dirs, err
}

// A listedPackage is a Go package. One that the module cannot import has no Dir.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
}

// listPackages runs go list in dir, with the mode -find or -deps.
func listPackages(ctx context.Context, dir, mode string, patterns ...string) ([]listedPackage, error) {
	flags := []string{"-e", mode, "-json=ImportPath,Dir,GoFiles"}
	runner := gotool.Runner{Dir: dir}
	goflags, err := runner.Run(ctx, "go", "env", "GOFLAGS")
	if err != nil {
		return nil, err
	}
	if bytes.Contains(goflags, []byte("-mod=mod")) {
		flags = append(flags, "-mod=readonly") // or asking would fetch the packages and edit go.mod
	}
	return gotool.ListJSON[listedPackage](ctx, runner, slices.Concat(flags, []string{"--"}, patterns)...)
}

// messages returns the package's files that were generated from .proto files.
func (pkg listedPackage) messages() ([]*goFile, error) {
	var files []*goFile
	for _, name := range pkg.GoFiles {
		if !strings.HasSuffix(name, messagesSuffix) {
			continue
		}
		name = filepath.Join(pkg.Dir, name)
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if file := newGoFile(name, text); file.protoName != "" {
			files = append(files, file)
		}
	}
	return files, nil
}
