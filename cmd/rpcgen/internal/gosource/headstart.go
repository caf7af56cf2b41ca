package gosource

import (
	"context"
	"go/build"
	"go/token"
	"path/filepath"
	"sync"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// A headStart lists the imports of a package while the go command is still
// finding the package itself. Whatever it misses is listed afterwards.
type headStart struct {
	sync.WaitGroup
	begun        bool
	dependencies []*dependency // after Wait

	// output is hidden while the package is found: the go command would load all
	// that it imports.
	output []string
}

// headStart does nothing unless the patterns are one folder, as they are under go generate.
func (l *loader) headStart(ctx context.Context, tags, patterns []string) *headStart {
	h := &headStart{}
	if len(patterns) != 1 || !build.IsLocalImport(patterns[0]) {
		return h
	}
	dir, err := filepath.Abs(filepath.Join(l.dir, patterns[0]))
	if err != nil {
		return h
	}
	likely := platform{os: build.Default.GOOS, arch: build.Default.GOARCH, cgo: build.Default.CgoEnabled, tags: tags, fixed: build.Default.ReleaseTags}
	s, err := readSource(token.NewFileSet(), listing{dir: dir}, likely)
	if err != nil || len(s.roots) == 0 {
		return h
	}
	h.begun, h.output = true, s.output
	h.Go(func() {
		// The later listing meets any fault again, and reports it.
		h.dependencies, _ = listDependencies(ctx, gotool.Runner{Dir: l.dir}, append(tagsFlag(tags), "-export"), gotool.Imports(s.filesFor(likely)...))
	})
	return h
}
