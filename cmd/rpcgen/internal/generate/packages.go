package generate

import (
	"bytes"
	"context"
	"errors"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
	"github.com/rpcgen/rpcgen/gen"
	"github.com/rpcgen/rpcgen/idl"
)

// retiredSuffix ends the name of a lock whose package has nothing marked any
// more. Stored messages and running peers may still depend on its numbers, and
// the marks may come back, so it is set aside and not deleted.
const retiredSuffix = ".retired"

// goSource plans the output of the Go packages that patterns match.
func (r *run) goSource(ctx context.Context, patterns []string) {
	packages, err := gosource.Load(ctx, gosource.Config{Dir: r.Dir, Tags: r.Tags}, patterns...)
	r.fail(err)
	r.scope.addPatterns(r, patterns)
	locks := map[string]*lock.File{}
	var fromProto []*goFile
	found := false
	for _, pkg := range r.withoutDependencies(ctx, packages) {
		r.scope.dirs = append(r.scope.dirs, pkg.Dir)
		for _, file := range r.folder(pkg.Dir) {
			switch {
			case !file.ours():
			case file.origin == nil, file.orphaned():
				r.remove(file.path)
			default:
				fromProto = append(fromProto, file)
			}
		}
		found = found || len(pkg.Files) > 0
		if locks[pkg.Dir], err = r.goPackage(pkg); err != nil {
			r.fail(err)
		}
	}
	r.repeatProtoRuns(ctx, fromProto)
	if !found && len(r.want) == 0 && len(fromProto) == 0 {
		r.notef("nothing to generate: write //rpcgen:service above an interface, or name a .proto file")
	}
	if r.past != nil && len(r.faults) == 0 && len(r.breaks) == 0 {
		r.fail(r.compareLocks(ctx, locks))
	}
}

// withoutDependencies drops the packages that are not the user's to change.
func (r *run) withoutDependencies(ctx context.Context, packages []*idl.Package) []*idl.Package {
	own := modules{{Dir: gotool.ModuleRoot(r.Dir)}}
	foreign := func(pkg *idl.Package) bool { return !own.editable(pkg.Dir) }
	if slices.ContainsFunc(packages, foreign) { // only then is it worth asking about a workspace
		var err error
		own, err = mainModules(ctx, r.Dir)
		r.fail(err)
	}
	for _, pkg := range packages {
		if len(pkg.Files) > 0 && foreign(pkg) {
			r.faults.Addf(token.Position{}, "%s belongs to a dependency: run rpcgen in its own module", pkg.Path)
		}
	}
	return slices.DeleteFunc(packages, foreign)
}

// goPackage plans a package's lock and stubs, and returns the new lock.
func (r *run) goPackage(pkg *idl.Package) (*lock.File, error) {
	previous, err := lock.Find(pkg.Dir)
	if err != nil {
		return nil, err
	}
	if previous == nil && len(pkg.Files) > 0 {
		if previous, err = findRetired(pkg.Dir); err != nil {
			return nil, err
		}
	}
	next, err := lock.Apply(pkg, previous, r.Breaking)
	if err != nil {
		if _, other := lock.Apply(pkg, previous, true); other == nil {
			r.breaks = append(r.breaks, diagnostics(err)...)
			return nil, nil
		}
		return nil, err
	}
	if next == nil {
		r.retire(previous)
		return nil, nil
	}
	files, err := gen.Generate(pkg)
	if err != nil {
		return nil, err
	}
	if previous != nil {
		r.remove(previous.Name)
	}
	r.write(next.Name, next.Data)
	for _, file := range files {
		path := filepath.Join(pkg.Dir, file.Name)
		r.write(path, file.Data)
		if old, err := os.ReadFile(path); previous == nil && err == nil && !bytes.Equal(plainText(old), file.Data) {
			r.notef("%s was missing, so field numbers start afresh: if peers or stored messages rely on the old ones, restore it and run again", next.Name)
		}
	}
	return next, nil
}

func (r *run) retire(old *lock.File) {
	if old == nil {
		return
	}
	r.remove(old.Name)
	if !r.Breaking {
		r.write(old.Name+retiredSuffix, plainText(old.Data))
		r.notef("%s keeps the field numbers in case the //rpcgen: marks come back: delete it when no peer or stored message needs them", old.Name+retiredSuffix)
	}
}

func findRetired(dir string) (*lock.File, error) {
	names, err := fs.Glob(os.DirFS(dir), "*"+lockSuffix+retiredSuffix)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	if len(names) > 1 {
		return nil, errors.New(dir + " has several retired locks: delete all but the newest")
	}
	path := filepath.Join(dir, names[0])
	data, err := os.ReadFile(path)
	return &lock.File{Name: path, Data: data}, err
}

// repeatProtoRuns plans again the runs that wrote the stubs among files.
func (r *run) repeatProtoRuns(ctx context.Context, files []*goFile) {
	var jobs []protoJob
	for _, file := range files {
		if !file.isStub() || r.want[file.path] != nil {
			continue
		}
		if len(file.origin.Roots) == 0 && file.origin.Package == "" {
			r.notef("passed over %s, which does not say where %s is: it came from protoc, buf or an absolute path", file.path, file.origin.Name)
			continue
		}
		job := protoJob{dir: file.dir(), out: file.resolve(file.origin.Out), goPackages: file.origin.GoPackages, importPath: file.origin.Package}
		source := input{file.source(), file.origin.Source}
		if file.fromSet() {
			job.descriptorSet = source
		}
		for _, root := range file.origin.Roots {
			job.roots = append(job.roots, input{file.resolve(root), root})
		}
		i := slices.IndexFunc(jobs, job.sameSettings)
		if i < 0 {
			i, jobs = len(jobs), append(jobs, job)
		}
		if isProto(source.path) {
			jobs[i].sources = append(jobs[i].sources, source)
		}
	}
	for _, job := range jobs {
		r.fail(r.protoFiles(ctx, job))
	}
}
