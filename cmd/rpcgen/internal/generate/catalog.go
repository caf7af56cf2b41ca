package generate

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// A catalog finds .proto files that have no source under a root, in the Go code
// that was generated from them.
type catalog struct {
	root      string // of the module, or ""
	inventory *inventory
	mapped    map[string]string // the flag -M

	byName   map[string]*goFile // the files of the packages that were added, and of their imports
	packages map[string]string  // the import paths of those, by folder
	required map[string][]importable
}

// An importable is a Go file and the import path of its package.
type importable struct{ path, pkg string }

func newCatalog(root string, inv *inventory, mapped map[string]string) *catalog {
	return &catalog{root: root, inventory: inv, mapped: mapped, byName: map[string]*goFile{}, packages: map[string]string{}}
}

// add takes in a package and all that it imports, and returns its own messages.
// A program links those very files, so they win over any others of their names.
func (c *catalog) add(ctx context.Context, importPath string) ([]*goFile, error) {
	listed, err := listPackages(ctx, c.root, "-deps", importPath)
	if err != nil {
		return nil, err
	}
	var files []*goFile
	for _, pkg := range listed { // the package itself is the last
		if files, err = pkg.messages(); err != nil {
			return nil, err
		}
		for _, file := range files {
			c.packages[pkg.Dir] = pkg.ImportPath
			if c.byName[file.protoName] == nil {
				c.byName[file.protoName] = file
			}
		}
	}
	return files, nil
}

// locate returns the path of a file with the named descriptor, or "".
func (c *catalog) locate(ctx context.Context, name string) (string, error) {
	if c.root == "" {
		return "", nil
	}
	for _, file := range c.inventory.messages[path.Base(name)] {
		if file.protoName != name || !file.ours() || c.byName[name] != nil {
			continue
		}
		// Our own output may be stale, so only its source counts.
		if file.fromSet() {
			return file.source(), nil
		}
		return "", nil
	}
	if c.byName[name] == nil {
		pkg, err := c.packageOf(ctx, name)
		if pkg == "" {
			return "", err
		}
		if _, err := c.add(ctx, pkg); err != nil || c.byName[name] == nil {
			return "", err
		}
	}
	return c.byName[name].path, nil
}

// packageOf searches the module, and then those that it requires, for the named file's Go package.
func (c *catalog) packageOf(ctx context.Context, name string) (string, error) {
	if mapped, ok := c.mapped[name]; ok {
		return protofile.ParseGoPackage(mapped).Path, nil
	}
	holders := map[string]*goFile{} // by import path
	for _, file := range c.inventory.messages[path.Base(name)] {
		if file.protoName == name {
			holders[c.inventory.modules.importPath(file.dir())] = file
		}
	}
	if len(holders) == 0 {
		if err := c.indexRequired(ctx); err != nil {
			return "", err
		}
		for _, candidate := range c.required[strings.TrimSuffix(path.Base(name), ".proto")+messagesSuffix] {
			text, err := os.ReadFile(candidate.path)
			if err != nil {
				return "", err
			}
			if file := newGoFile(candidate.path, text); file.protoName == name {
				holders[candidate.pkg] = file
			}
		}
	}
	all := slices.Sorted(maps.Keys(holders))
	// A copy of a file still names the original in its go_package.
	originals := slices.DeleteFunc(slices.Clone(all), func(pkg string) bool {
		return protofile.ParseGoPackage(holders[pkg].embedded().GetOptions().GetGoPackage()).Path != pkg
	})
	switch {
	case len(all) == 0:
		return "", nil
	case len(all) == 1:
		return all[0], nil
	case len(originals) == 1:
		return originals[0], nil
	}
	return "", fmt.Errorf("several Go packages have %q (%s): choose one, as in -M %[1]s=%[3]s", name, strings.Join(all, ", "), all[0])
}

// indexRequired lists, by base name, the *.pb.go that the module may import from those in its go.mod.
func (c *catalog) indexRequired(ctx context.Context) error {
	if c.required != nil {
		return nil
	}
	c.required = map[string][]importable{}
	required, err := requiredModules(ctx, c.root)
	for _, m := range required {
		// A module that is not downloaded, or a folder that cannot be read, has nothing to offer.
		_ = fs.WalkDir(os.DirFS(m.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil, name == ".":
			case entry.IsDir() && (gotool.Ignores(entry.Name()) || entry.Name() == "internal"):
				return fs.SkipDir
			case strings.HasSuffix(name, messagesSuffix):
				c.required[entry.Name()] = append(c.required[entry.Name()], importable{filepath.Join(m.Dir, name), path.Join(m.Path, path.Dir(name))})
			}
			return nil
		})
	}
	return err
}

// requiredModules returns the modules in the go.mod at root. Asking for "all" could need the network.
func requiredModules(ctx context.Context, root string) (modules, error) {
	if vendor := filepath.Join(root, "vendor"); exists(filepath.Join(vendor, "modules.txt")) {
		return modules{{Dir: vendor}}, nil
	}
	name := filepath.Join(root, "go.mod")
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err := modfile.ParseLax(name, text, nil)
	if err != nil || len(file.Require) == 0 {
		return nil, err
	}
	args := []string{"-m", "-e", "-mod=readonly", "-json=Path,Dir", "--"}
	for _, require := range file.Require {
		args = append(args, require.Mod.Path)
	}
	return gotool.ListJSON[module](ctx, gotool.Runner{Dir: root}, args...)
}
