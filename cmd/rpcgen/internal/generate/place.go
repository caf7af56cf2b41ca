package generate

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	gomodule "golang.org/x/mod/module"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// published lists Go packages of widely imported .proto files. Other libraries
// link these too, and protobuf panics at start-up when a program holds two
// copies of a file, so an import of one is never generated.
var published = []string{
	"buf.build/gen/go/",
	"cloud.google.com/go/",
	"github.com/envoyproxy/protoc-gen-validate/",
	"github.com/gogo/protobuf/",
	"github.com/google/gnostic",
	"github.com/grpc-ecosystem/grpc-gateway/",
	"google.golang.org/genproto/",
}

func isPublished(importPath string) bool {
	return slices.ContainsFunc(published, func(prefix string) bool { return strings.HasPrefix(importPath, prefix) })
}

// place decides where the messages and stubs of each unit are, or will be.
func (p *protoRun) place(ctx context.Context) error {
	var foreign []string
	for _, u := range p.units {
		if p.root != "" && !u.embedded && u.importable() && p.modules.dir(u.declared.Path) == "" && !slices.Contains(foreign, u.declared.Path) {
			foreign = append(foreign, u.declared.Path)
		}
	}
	dependencies, err := dependencyDirs(ctx, p.root, foreign)
	if err != nil {
		return err
	}
	if err := p.keepCopies(ctx, dependencies); err != nil {
		return err
	}
	l := layout{protoRun: p, dependencies: dependencies, placed: map[string]*unit{}, firstIn: map[string]*unit{}}
	l.splitFolders()
	// Named files choose first, and imports from the same Go package follow them.
	for _, named := range []bool{true, false} {
		for _, u := range p.units {
			if u.named == named && !u.embedded {
				l.placeMessages(u)
			}
		}
	}
	for _, u := range p.units {
		if u.named && u.Services().Len() > 0 && u.home.Path != "" {
			l.placeStubs(u)
		}
	}
	return nil
}

// keepCopies takes out of dependencies the messages that the module has only because the tool brings
// grpc-go with it, if the module has generated its own. Those stay until it links the others.
func (p *protoRun) keepCopies(ctx context.Context, dependencies map[string]string) error {
	var copied []string
	for _, u := range p.units {
		theirs := u.declared.Path
		brought := strings.HasPrefix(theirs, "google.golang.org/grpc/") || strings.HasPrefix(theirs, "google.golang.org/genproto/googleapis/rpc/")
		if brought && dependencies[theirs] != "" && len(slices.DeleteFunc(p.outputOf(u), (*goFile).isStub)) > 0 {
			copied = append(copied, theirs)
		}
	}
	if len(copied) == 0 {
		return nil
	}
	linked, err := listPackages(ctx, p.root, "-deps", "./...")
	for _, theirs := range copied {
		if !slices.ContainsFunc(linked, func(pkg listedPackage) bool { return pkg.ImportPath == theirs }) {
			delete(dependencies, theirs)
		}
	}
	return err
}

// importable reports whether u's go_package is an import path, and not a
// folder such as "./pb" or missing.
func (u *unit) importable() bool { return gomodule.CheckImportPath(u.declared.Path) == nil }

func (u *unit) declaresFolder() bool {
	return strings.HasPrefix(u.declared.Path, ".") || strings.HasPrefix(u.declared.Path, "/")
}

// goPackageKey is equal for the units that belong in one Go package.
func (u *unit) goPackageKey() string {
	if u.importable() {
		return u.declared.Path
	}
	return path.Join(path.Dir(u.Path()), u.subfolder) + ";" + u.declared.Path
}

type layout struct {
	*protoRun
	dependencies map[string]string // folders, by import path
	placed       map[string]*unit  // the first unit generated, by goPackageKey
	firstIn      map[string]*unit  // the first unit generated, by folder
}

func (l *layout) placeMessages(u *unit) {
	own := l.declaredDir(u)
	if l.reuse(u, l.folder(cmp.Or(own, l.dependencies[u.declared.Path]))) {
		return
	}
	if first := l.placed[u.goPackageKey()]; first != nil && (u.importable() || own == "" || own == first.dir) {
		u.home, u.dir, u.emit = first.home, first.dir, true
		return
	}
	if own != "" && u.importable() && (l.out == "" || gotool.Within(l.out, own)) {
		l.emitInto(u, own)
		return
	}
	if l.reuse(u, l.copiesInModule(u)) {
		return
	}
	_, mapped := l.goPackages[u.Path()]
	earlier := slices.DeleteFunc(l.outputOf(u), (*goFile).isStub)
	switch {
	case !u.named && u.importable() && own == "" && mapped:
		l.refer(u)
	case !u.named && len(earlier) > 0:
		l.emitInto(u, earlier[0].dir())
	case own != "" && u.declaresFolder():
		l.emitInto(u, own)
	case !u.named && u.importable() && own == "" && (l.out == "" || isPublished(u.declared.Path)):
		l.refer(u)
	case l.out != "":
		l.emitInto(u, l.outDir(u))
	default:
		l.refuse(u)
	}
}

// declaredDir returns the folder in the module that u's go_package names, or "".
func (l *layout) declaredDir(u *unit) string {
	if u.importable() {
		return l.modules.dir(u.declared.Path)
	}
	if dir := filepath.Join(cmp.Or(l.out, filepath.Dir(u.source)), filepath.FromSlash(u.declared.Path)); u.declaresFolder() && l.modules.importPath(dir) != "" {
		return dir
	}
	return ""
}

// outDir returns u's folder under -out, which mirrors its folder under its import root.
func (l *layout) outDir(u *unit) string {
	if l.root == "" && u.importable() {
		return filepath.Join(l.out, filepath.FromSlash(u.declared.Path)) // as protoc has it
	}
	dir := filepath.Join(l.out, filepath.FromSlash(path.Dir(u.Path())), u.subfolder)
	name := u.packageName(dir)
	taken := slices.ContainsFunc(l.folder(dir), func(file *goFile) bool {
		return file.pkg != "" && file.pkg != name && file.unconditional() && !u.made(file) && !file.orphaned()
	})
	if first := l.firstIn[dir]; taken || first != nil && first.goPackageKey() != u.goPackageKey() {
		return filepath.Join(dir, name)
	}
	return dir
}

func (u *unit) packageName(dir string) string {
	return cmp.Or(u.declared.Name, protofile.ParseGoPackage(filepath.Base(dir)).Name)
}

func (l *layout) emitInto(u *unit, dir string) {
	importPath := l.modules.importPath(dir)
	if l.root == "" && u.importable() {
		importPath = u.declared.Path
	}
	if importPath == "" {
		l.faults.Addf(l.set.Position(u), "%s is in no module, so nothing gives its import path: run `go mod init`, or set go_package to a full import path", dir)
		return
	}
	if err := gomodule.CheckImportPath(importPath); err != nil {
		l.faults.Addf(l.set.Position(u), "%v: choose another folder with go_package or -out", err)
		return
	}
	u.home, u.dir, u.emit = protofile.GoPackage{Path: importPath, Name: u.packageName(dir)}, dir, true
	l.placed[u.goPackageKey()] = cmp.Or(l.placed[u.goPackageKey()], u)
	l.firstIn[dir] = cmp.Or(l.firstIn[dir], u)
	for _, file := range l.namesakesOf(u) {
		if file.protoName == u.Path() && file.dir() != dir && !u.made(file) && !file.orphaned() {
			l.notef("%s and %s are both registered as %q, so a program that links both will panic: use an import root (-I) that tells them apart", u.source, file.path, u.Path())
		}
	}
}

// refer leaves u's messages to the module that its go_package names.
func (l *layout) refer(u *unit) {
	u.home = u.declared
	if l.root != "" {
		l.notef("run `go mod tidy`: the generated code needs %s", u.declared.Path)
	}
}

func (l *layout) refuse(u *unit) {
	example := "example.com/app"
	if inModule := l.modules.importPath(l.root); inModule != "" {
		example = inModule
	}
	stem, _, _ := strings.Cut(path.Base(u.Path()), ".")
	example = path.Join(example, stem+"pb")
	cause := "go_package " + u.declared.Path + " is outside the module"
	switch {
	case u.declared.Path == "":
		cause = "the file has no go_package"
	case l.root == "":
		cause = "there is no go.mod here or above"
	}
	l.faults.Addf(l.set.Position(u), "%s: pass -out with a folder for the generated code (-out gen), write option go_package = %q, or pass -M %s=%[2]s", cause, example, u.Path())
}

func (l *layout) placeStubs(u *unit) {
	switch {
	case u.emit, l.modules.editable(u.dir) && (l.out == "" || gotool.Within(l.out, u.dir)):
		u.stubDir = u.dir
	case l.out != "":
		u.stubDir = l.outDir(u)
	default:
		l.faults.Addf(l.set.Position(u), "the messages come from %s, which is outside the module: pass -out with a folder for the stubs (-out gen)", u.home.Path)
	}
}
