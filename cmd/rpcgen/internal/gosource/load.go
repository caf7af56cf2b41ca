package gosource

import (
	"context"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/idl"
)

// Config says how to find packages. The rest comes from the go command's environment.
type Config struct {
	Dir  string   // where patterns are resolved; "" is the current directory
	Tags []string // build tags, as for go build
}

// Load returns the model of each package that the patterns match, as for go
// build. It covers all marked declarations, including those that the current
// platform or tags exclude. The result lacks field numbers until a lock is applied.
//
// Faults in the source come as an [idl.Diagnostics], beside the packages that have none.
func Load(ctx context.Context, config Config, patterns ...string) ([]*idl.Package, error) {
	l := &loader{dir: config.Dir, fset: token.NewFileSet(), importers: map[string]*importer{}}
	ctx, cancel := context.WithCancel(ctx)
	early := l.headStart(ctx, config.Tags, patterns)
	defer early.Wait()
	defer cancel()
	listed, err := l.list(ctx, config.Tags, patterns, early.output)
	if err != nil && early.begun {
		// Under -mod=mod, two runs of the go command may clash over go.mod.
		early.Wait()
		listed, err = l.list(ctx, config.Tags, patterns, nil)
	}
	if err != nil {
		return nil, err
	}
	var diagnostics idl.Diagnostics
	var sources []*source
	var imports []string
	for _, p := range listed {
		s, err := readSource(l.fset, p, l.host)
		if err != nil {
			diagnostics.Addf(token.Position{}, "%v", err)
			continue
		}
		sources = append(sources, s)
		if p.problem != "" { // a generated file may be the cause: its opening may be broken, or name another package
			l.unreadable = append(l.unreadable, s.output...)
		}
		if len(s.roots) > 0 {
			imports = append(imports, gotool.Imports(s.filesFor(l.host)...)...)
		}
	}
	early.Wait()
	l.importer(l.host).add(early.dependencies)
	// One run of the go command serves all the packages.
	if err := l.importer(l.host).list(ctx, imports); err != nil {
		return nil, err
	}
	var packages []*idl.Package
	for _, s := range sources {
		p, err := l.model(ctx, s)
		if err != nil {
			return nil, err
		}
		diagnostics = append(diagnostics, s.diagnostics...)
		if len(s.diagnostics) == 0 {
			packages = append(packages, p)
		}
	}
	return packages, diagnostics.Err()
}

// A loader holds what the packages of one Load share.
type loader struct {
	dir       string
	fset      *token.FileSet
	host      platform
	importers map[string]*importer // by platform

	// unreadable lists generated files that would stop the go command from
	// even listing their package.
	unreadable []string
}

// A listing is what the go command says of a package that a pattern matched.
type listing struct{ dir, path, name, module, problem string }

const listFormat = `{{.Dir}}	{{.ImportPath}}	{{.Name}}	{{with .Error}}{{printf "%q" .Err}}{{end}}	` +
	`{{with context}}{{.GOOS}}	{{.GOARCH}}	{{.CgoEnabled}}	{{join .BuildTags ","}}	{{join .ToolTags ","}}	{{join .ReleaseTags ","}}{{end}}	` +
	`{{with .Module}}{{.Path}}{{end}}`

// list finds the packages, and learns the platform that the go command builds for.
func (l *loader) list(ctx context.Context, tags, patterns, hidden []string) ([]listing, error) {
	args := append(tagsFlag(tags), "-e", "-buildvcs=false", "-find", "-f", listFormat, "--")
	for _, pattern := range patterns {
		if strings.HasSuffix(pattern, ".go") && isFile(l.dir, pattern) {
			pattern = directoryPattern(pattern)
		}
		args = append(args, pattern)
	}
	out, err := gotool.Runner{Dir: l.dir, Hidden: hidden}.List(ctx, args...)
	if err != nil {
		return nil, err
	}
	var listed []listing
	for line := range strings.Lines(string(out)) {
		f := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if len(f) != 11 {
			return nil, fmt.Errorf("go list printed %q", line)
		}
		problem, _ := strconv.Unquote(f[3]) // empty when there is none
		listed = append(listed, listing{dir: f[0], path: f[1], name: f[2], module: f[10], problem: problem})
		l.host = platform{os: f[4], arch: f[5], cgo: f[6] == "true", tags: commaList(f[7]), fixed: commaList(f[8] + "," + f[9])}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("no Go package matches %s", strings.Join(patterns, " "))
	}
	return listed, nil
}

// tagsFlag leaves the tags to the go command's environment if there are none.
func tagsFlag(tags []string) []string {
	if len(tags) == 0 {
		return nil
	}
	return []string{"-tags=" + strings.Join(tags, ",")}
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func isFile(dir, name string) bool {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// directoryPattern returns the pattern for the package of a file, since output is per package.
func directoryPattern(file string) string {
	if filepath.IsAbs(file) {
		return filepath.Dir(file)
	}
	return "./" + filepath.ToSlash(filepath.Dir(file))
}
