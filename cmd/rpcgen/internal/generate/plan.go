package generate

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Plan is what it takes to bring generated files up to date.
type Plan struct {
	Changes []Change // sorted by path
	Notes   []string // things that the user should know; none is a fault
}

// A Change creates, updates or removes one file.
type Change struct {
	Path     string
	Old, New []byte // nil where the file does not exist
}

// write plans a file's content.
func (r *run) write(path string, content []byte) {
	if other := r.want[path]; other != nil && !bytes.Equal(other, content) {
		r.faults.Addf(token.Position{Filename: path}, "two inputs would write this file differently: give them distinct names or Go packages, and each .proto file one import root")
	}
	r.want[path] = content
}

// remove plans a file's removal, unless something else in the run writes it.
func (r *run) remove(path string) {
	if _, ok := r.want[path]; !ok {
		r.want[path] = nil
	}
}

func (r *run) plan() *Plan {
	plan := &Plan{Notes: slices.Compact(slices.Sorted(slices.Values(r.notes)))}
	for _, path := range slices.Sorted(maps.Keys(r.want)) {
		content := r.want[path]
		old, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if content != nil {
				plan.Changes = append(plan.Changes, Change{Path: path, New: content})
			}
		case err != nil:
			r.fail(err)
		case content != nil && bytes.Equal(plainText(old), content):
		case content != nil && strings.HasSuffix(path, ".go") && len(old) > 0 && !newGoFile(path, old).ours():
			r.faults.Addf(token.Position{Filename: path}, "rpcgen needs this name for its output, and did not write this file: rename or delete it")
		default:
			plan.Changes = append(plan.Changes, Change{Path: path, Old: old, New: content})
		}
	}
	return plan
}

// plainText undoes what a checkout or an editor on Windows does to a file.
func plainText(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

// Apply makes all of the changes or, if one fails, none.
func (p *Plan) Apply() error {
	var t transaction
	err := t.run(p.Changes)
	if err == nil {
		return nil
	}
	for _, undo := range slices.Backward(t.undo) {
		if undoErr := undo(); undoErr != nil && !errors.Is(undoErr, fs.ErrNotExist) {
			err = fmt.Errorf("%w; undoing the run failed too: %w", err, undoErr)
		}
	}
	return err
}

type transaction struct{ undo []func() error }

func (t *transaction) run(changes []Change) error {
	// What is likely to fail, for want of space or permission, happens here,
	// before any file is replaced.
	staged := make([]string, len(changes))
	for i, c := range changes {
		if c.New == nil {
			continue
		}
		var err error
		if staged[i], err = t.stage(c); err != nil {
			return fmt.Errorf("write %s: %w", c.Path, err)
		}
	}
	// Removals come first: where letter case does not tell names apart, the old
	// and the new name of a renamed file are one file.
	for _, c := range changes {
		if c.New == nil {
			if err := os.Remove(c.Path); err != nil {
				return err
			}
			t.undo = append(t.undo, c.restore)
		}
	}
	for i, c := range changes {
		if c.New != nil {
			if err := os.Rename(staged[i], c.Path); err != nil {
				return err
			}
			t.undo = append(t.undo, c.restore)
		}
	}
	for _, c := range slices.Backward(changes) {
		if c.New == nil {
			_ = os.Remove(filepath.Dir(c.Path)) // succeeds only if that was its last file
		}
	}
	return nil
}

// stage writes the new content beside its place, under a name that the go command ignores.
func (t *transaction) stage(c Change) (string, error) {
	dir, base := filepath.Split(c.Path)
	if err := t.makeDir(filepath.Clean(dir)); err != nil {
		return "", err
	}
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(c.Path); err == nil {
		mode = info.Mode().Perm()
	}
	staged := filepath.Join(dir, fmt.Sprintf(".%s.%d.tmp", base, os.Getpid()))
	t.undo = append(t.undo, func() error { return os.Remove(staged) })
	return staged, os.WriteFile(staged, c.New, mode)
}

func (t *transaction) makeDir(dir string) error {
	if exists(dir) || dir == filepath.Dir(dir) {
		return nil
	}
	if err := t.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return os.Remove(dir) })
	return nil
}

func (c Change) restore() error {
	if c.Old == nil {
		return os.Remove(c.Path)
	}
	return os.WriteFile(c.Path, c.Old, 0o666)
}
