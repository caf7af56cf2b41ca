// Package generate drives the generator. It runs the front ends, the lock and
// the emitter to make a [Plan], and changes files only when the whole plan is sound.
package generate

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
)

// Options are the settings of a run.
type Options struct {
	Dir      string   // absolute; where relative paths and package patterns start
	Tags     []string // build tags
	Breaking bool     // accept changes that running peers cannot follow
	Against  string   // a git revision to compare with too, or ""

	ImportRoots []string          // where .proto files are looked up
	Out         string            // the folder for a .proto file's output, or ""
	GoPackages  map[string]string // replaces go_package, by the name of the .proto file
}

// A Rejection lists the faults in a run's input.
type Rejection struct {
	Faults idl.Diagnostics

	// Breaking says that every fault is a breaking change, in input that is otherwise sound.
	Breaking bool
}

func (r *Rejection) Error() string { return r.Faults.Error() }

// Prepare works out what generating from args would change, and changes
// nothing. Each of args is a Go package pattern, a .proto file, a glob of
// such files or a descriptor set. Faults in the input come as a [*Rejection].
func Prepare(ctx context.Context, options Options, args []string) (*Plan, error) {
	r := &run{Options: options, want: map[string][]byte{}, folders: map[string][]*goFile{}, inventories: map[string]*inventory{}}
	r.checker, r.homes, r.planned = newChecker(r.plannedFiles), map[string]string{}, map[string][]*goFile{}
	patterns, jobs, err := r.splitArguments(ctx, args)
	if err != nil {
		return nil, err
	}
	if options.Against != "" {
		if r.past, err = openRevision(ctx, options.Dir, options.Against); err != nil {
			return nil, err
		}
	}
	for _, job := range jobs {
		r.fail(r.protoFiles(ctx, job))
	}
	if len(patterns) > 0 {
		r.goSource(ctx, patterns)
	}
	if len(r.faults) == 0 {
		r.checkOutput()
	}
	if r.past != nil && len(r.faults) == 0 {
		r.fail(r.compareServices(ctx))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plan := r.plan()
	var all idl.Diagnostics
	if errors.As(append(r.faults, r.breaks...).Err(), &all) {
		return nil, &Rejection{Faults: all, Breaking: len(r.faults) == 0}
	}
	return plan, nil
}

// ErrNoProtos says that options for .proto files were given, and no input uses them.
var ErrNoProtos = errors.New("-I, -M and -out apply to .proto files, descriptor sets and Go packages with protobuf services, and none is named")

// A run gathers the output and the faults of all the inputs.
type run struct {
	Options
	past *revision // for Options.Against

	want   map[string][]byte // by path; nil for a file that must go
	notes  []string
	faults idl.Diagnostics
	breaks idl.Diagnostics

	folders     map[string][]*goFile  // caches folder
	inventories map[string]*inventory // by module root
	homes       map[string]string     // the folders of messages and stubs, by import path
	planned     map[string][]*goFile  // caches plannedFiles
	checker     *checker
	services    []*protoService
	scope       scope
}

// An input is a file or folder that the user named.
type input struct {
	path  string // absolute
	typed string
}

func (r *run) input(typed string) input {
	if filepath.IsAbs(typed) {
		return input{filepath.Clean(typed), typed}
	}
	return input{filepath.Join(r.Dir, typed), typed}
}

func isProto(path string) bool { return strings.EqualFold(filepath.Ext(path), ".proto") }

// splitArguments returns the patterns of Go source, and the jobs for all other inputs.
func (r *run) splitArguments(ctx context.Context, args []string) (patterns []string, jobs []protoJob, err error) {
	flags := protoJob{goPackages: r.GoPackages, dir: r.Dir}
	for _, root := range r.ImportRoots {
		flags.roots = append(flags.roots, r.input(root))
	}
	if r.Out != "" {
		flags.out = r.input(r.Out).path
	}
	var protos []input
	for _, arg := range args {
		switch in := r.input(arg); {
		case isProto(arg):
			found, err := r.findProtos(arg)
			r.fail(err)
			protos = append(protos, found...)
		case isSet(in.path):
			job := flags
			job.descriptorSet, job.roots = in, slices.Concat([]input{in}, flags.roots)
			jobs = append(jobs, job)
		case slices.Contains([]string{".binpb", ".pb", ".protoset", ".desc"}, filepath.Ext(arg)) && !exists(in.path):
			r.fail(fmt.Errorf("%s: no such file", arg))
		case !holds(in.path, "*.go") && holds(in.path, "*.proto") && !holds(in.path, "*"+lockSuffix):
			r.fail(fmt.Errorf("%s is not a Go package: name its .proto files, as in %s", arg, filepath.Join(arg, "*.proto")))
		default:
			more, only := r.packageJobs(ctx, arg, flags)
			if jobs = append(jobs, more...); !only {
				patterns = append(patterns, arg)
			}
		}
	}
	if len(protos) > 0 {
		flags.sources = protos
		jobs = slices.Insert(jobs, 0, flags)
	}
	if len(jobs) == 0 && len(r.faults) == 0 && (len(flags.roots) > 0 || len(r.GoPackages) > 0 || r.Out != "") {
		return nil, nil, ErrNoProtos
	}
	return patterns, jobs, nil
}

// checkOutput reports output of .proto files that would not compile.
func (r *run) checkOutput() {
	for pkg := range r.homes {
		r.checker.packages[pkg] = true
	}
	r.faults = append(r.faults, r.checker.check(r.Tags)...)
}

func holds(dir, glob string) bool {
	names, _ := fs.Glob(os.DirFS(dir), glob)
	return len(names) > 0
}

// findProtos expands globs itself, because go generate and Windows shells do not.
func (r *run) findProtos(arg string) ([]input, error) {
	candidates := []input{r.input(arg)}
	for _, root := range r.ImportRoots { // as in protoc, a file may be named from an import root
		candidates = append(candidates, r.input(filepath.Join(root, arg)))
	}
	for _, candidate := range candidates {
		paths := []string{candidate.path}
		if !exists(candidate.path) {
			paths, _ = filepath.Glob(candidate.path) // a malformed glob matches nothing
		}
		var found []input
		for _, path := range paths {
			// A lock is output. It becomes input only when it is named outright.
			if path == candidate.path || !strings.HasSuffix(path, lockSuffix) {
				found = append(found, input{path, candidate.typed})
			}
		}
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, fmt.Errorf("%s: no such file", arg)
}

// fail records err, if any, so that the run can go on and report the rest.
func (r *run) fail(err error) { r.faults = append(r.faults, diagnostics(err)...) }

func (r *run) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func diagnostics(err error) idl.Diagnostics {
	var list idl.Diagnostics
	if err != nil && !errors.As(err, &list) {
		list.Addf(token.Position{}, "%v", err)
	}
	return list
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// relative returns the way from dir to path with forward slashes, or "" if there is none.
func relative(dir, path string) string {
	rel, _ := filepath.Rel(dir, path)
	return filepath.ToSlash(rel)
}
