package generate

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// An inventory is the user's modules and the code in them that came from .proto files.
type inventory struct {
	modules   modules
	bySource  map[string][]*goFile // ours, by origin's absolute source
	byName    map[string][]*goFile // ours without a source, by origin's name
	byPackage map[string][]*goFile // ours from a Go package, by its import path
	stubsOf   map[string][]*goFile // ours, by the base name of the .proto file
	messages  map[string][]*goFile // anyone's, by the base name of the .proto file
}

// takeInventory looks through the module at root and the rest of its workspace. root may be "".
func (r *run) takeInventory(ctx context.Context, root string) (*inventory, error) {
	if known, ok := r.inventories[root]; ok {
		return known, nil
	}
	inv := &inventory{bySource: map[string][]*goFile{}, byName: map[string][]*goFile{}, byPackage: map[string][]*goFile{}, stubsOf: map[string][]*goFile{}, messages: map[string][]*goFile{}}
	if root != "" {
		var err error
		if inv.modules, err = mainModules(ctx, root); err != nil {
			return nil, err
		}
	}
	for _, m := range inv.modules {
		for _, dir := range generatedFolders(m.Dir) {
			for _, file := range r.folder(dir) {
				inv.add(file)
			}
		}
	}
	r.inventories[root] = inv
	return inv, nil
}

func (inv *inventory) add(file *goFile) {
	if file.protoName != "" {
		base := path.Base(file.protoName)
		inv.messages[base] = append(inv.messages[base], file)
	}
	if file.isStub() && file.origin != nil {
		base := path.Base(file.origin.Name)
		inv.stubsOf[base] = append(inv.stubsOf[base], file)
	}
	switch {
	case !file.ours() || file.origin == nil:
	case file.source() != "":
		inv.bySource[file.source()] = append(inv.bySource[file.source()], file)
	case file.origin.Package != "":
		inv.byPackage[file.origin.Package] = append(inv.byPackage[file.origin.Package], file)
		fallthrough
	default:
		inv.byName[file.origin.Name] = append(inv.byName[file.origin.Name], file)
	}
}

// outputOf returns what rpcgen generated from u before.
func (inv *inventory) outputOf(u *unit) []*goFile {
	return slices.DeleteFunc(slices.Concat(inv.bySource[u.source], inv.byName[u.Path()]), func(file *goFile) bool { return !u.made(file) })
}

// namesakesOf returns the messages of every file with u's base name.
func (inv *inventory) namesakesOf(u *unit) []*goFile { return inv.messages[path.Base(u.Path())] }

// generatedFolders returns the folders of a module that hold a *.pb.go or *.rpc.go.
func generatedFolders(module string) []string {
	var dirs []string
	root := module + string(filepath.Separator) // so that a link to the module is followed
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root: // a folder that cannot be read is in no build
		case entry.IsDir():
			if gotool.Ignores(entry.Name()) || entry.Name() == "node_modules" || gotool.IsModule(path) {
				return filepath.SkipDir
			}
		case strings.HasSuffix(path, messagesSuffix), strings.HasSuffix(path, stubSuffix):
			dirs = append(dirs, filepath.Dir(path))
		}
		return nil
	})
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
