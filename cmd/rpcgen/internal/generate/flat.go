package generate

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// splitFolders gives the files without a go_package a subfolder for each
// protobuf package, where one folder of the tree has several.
func (l *layout) splitFolders() {
	if l.out == "" {
		return
	}
	units := map[string][]*unit{} // by folder under the root
	for _, u := range l.units {
		if u.declared.Path == "" && u.reused == nil && len(l.copiesInModule(u)) == 0 {
			units[path.Dir(u.Path())] = append(units[path.Dir(u.Path())], u)
		}
	}
	earlier := map[string][]*goFile{}
	for _, files := range l.messages {
		for _, file := range files {
			folder := path.Dir(file.protoName)
			if units[folder] != nil && file.ours() && gotool.Within(l.out, file.dir()) && file.embedded().GetOptions().GetGoPackage() == "" {
				earlier[folder] = append(earlier[folder], file)
			}
		}
	}
	for folder := range units {
		splitFolder(filepath.Join(l.out, filepath.FromSlash(folder)), units[folder], earlier[folder])
	}
}

// splitFolder decides for the units whose output is under dir. A protobuf
// package that has been generated stays where it is, since programs import it.
func splitFolder(dir string, units []*unit, earlier []*goFile) {
	split := map[protoreflect.FullName]bool{} // has each package that is settled
	for _, file := range earlier {
		pkg := protoreflect.FullName(file.embedded().GetPackage())
		if file.dir() != dir && file.dir() != filepath.Join(dir, subfolder(pkg)) {
			continue
		}
		if i := slices.IndexFunc(units, func(u *unit) bool { return u.made(file) }); i >= 0 {
			pkg = units[i].Package() // it may have been renamed
		}
		split[pkg] = split[pkg] || file.dir() != dir
	}
	several := len(split) > 0 || slices.ContainsFunc(units, func(u *unit) bool { return u.Package() != units[0].Package() })
	apart := several && !packagesImportEachOther(units)
	for _, u := range units {
		if was, settled := split[u.Package()]; was || !settled && apart {
			u.subfolder = subfolder(u.Package())
		}
	}
}

// subfolder returns a name for pkg that serves as both a folder and a Go package, or "" for no package.
func subfolder(pkg protoreflect.FullName) string {
	name := strings.TrimLeft(strings.ReplaceAll(string(pkg), ".", "_"), "_0123456789")
	if name != "" && gotool.IsReserved(name) {
		return name + "pb"
	}
	return name
}

// packagesImportEachOther reports a cycle among the units' packages, which protobuf allows and Go does not.
func packagesImportEachOther(units []*unit) bool {
	imports := map[string][]string{}
	for _, u := range units {
		imports[string(u.Package())] = nil
	}
	for _, u := range units {
		for i := range u.Imports().Len() {
			if file := u.Imports().Get(i); file.Package() != u.Package() && path.Dir(file.Path()) == path.Dir(u.Path()) {
				imports[string(u.Package())] = append(imports[string(u.Package())], string(file.Package()))
			}
		}
	}
	next := func(pkg string) []string { return imports[pkg] }
	for pkg, direct := range imports {
		if slices.ContainsFunc(direct, func(first string) bool { return route(first, pkg, next, map[string]bool{}) != nil }) {
			return true
		}
	}
	return false
}

// route returns the nodes on a way through a graph, both ends included, or nil. It avoids those seen.
func route(from, to string, next func(string) []string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, node := range next(from) {
		if rest := route(node, to, next, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}
