package generate

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// A revision is the files of a git commit.
type revision struct {
	name  string
	top   string            // the repository's folder
	blobs map[string]string // object names, by absolute path
}

func openRevision(ctx context.Context, dir, name string) (*revision, error) {
	runner := gotool.Runner{Dir: dir}
	// Ask for the relative way to the top: if dir passes through a link, git's absolute path would not be above it.
	up, err := runner.Run(ctx, "git", "rev-parse", "--show-cdup")
	if err != nil {
		return nil, fmt.Errorf("-against needs a git repository: %w", err)
	}
	tree, err := runner.Run(ctx, "git", "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{tree}")
	if err != nil {
		return nil, fmt.Errorf("-against: git knows no revision %q; in a shallow clone, fetch it first", name)
	}
	listing, err := runner.Run(ctx, "git", "ls-tree", "-r", "-z", "--full-tree", strings.TrimSpace(string(tree)))
	if err != nil {
		return nil, err
	}
	r := &revision{name: name, top: filepath.Join(dir, strings.TrimSpace(string(up))), blobs: map[string]string{}}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		meta, path, _ := strings.Cut(entry, "\t")
		if words := strings.Fields(meta); len(words) == 3 && strings.HasPrefix(words[0], "100") { // a regular file
			r.blobs[filepath.Join(r.top, filepath.FromSlash(path))] = words[2]
		}
	}
	return r, nil
}

func (r *revision) read(ctx context.Context, path string) ([]byte, error) {
	blob, ok := r.blobs[path]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return gotool.Runner{Dir: r.top}.Run(ctx, "git", "cat-file", "blob", blob)
}
