// Package overlay makes the edited copies of Go's standard library with which the simulator controls goroutines.
//
// The edits are only mechanism. What they ask the simulator is described in runtime/sim/internal/hooks.
package overlay

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// known lists the releases that the edits are tested with.
var known = []string{"go1.26", "go1.27", "go1.28"}

// added has the new files of the standard library, with ".txt" after their names.
//
//go:embed added
var added embed.FS

// A Toolchain is an installed Go, as go env describes it.
type Toolchain struct{ GOROOT, GOVERSION, GOMODCACHE string }

// An Overlay is a file for go's -overlay flag, and the GOROOT that it is for.
type Overlay struct{ File, GOROOT string }

type index struct{ Replace map[string]string }

// Read returns the replacements of an overlay file, which may be named from dir. An empty name has none.
func Read(dir, name string) (map[string]string, error) {
	if name == "" {
		return nil, nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	var i index
	data, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(data, &i)
	}
	if err != nil {
		return nil, fmt.Errorf("-overlay=%s: %w", name, err)
	}
	return i.Replace, nil
}

// Make returns the overlay for a toolchain, and writes it under cache unless it is there.
// It also has the replacements in others.
func Make(t Toolchain, cache string, others map[string]string) (Overlay, error) {
	release, _, _ := strings.Cut(t.GOVERSION, " ")
	if !slices.Contains(known, version.Lang(release)) {
		return Overlay{}, fmt.Errorf("the simulator's overlay is for %s, and this is %s; set GOTOOLCHAIN to one of those, or upgrade rpcgen", strings.Join(known, ", "), t.GOVERSION)
	}
	files, err := edited(os.DirFS(filepath.Join(t.GOROOT, "src")))
	if err != nil {
		return Overlay{}, fmt.Errorf("the simulator's overlay does not know the runtime of %s: %w", t.GOVERSION, err)
	}
	dir := filepath.Join(cache, fmt.Sprintf("%s-%.8x", version.Lang(release), sha256.Sum256(fmt.Append(nil, t, files, others))))
	o := Overlay{File: filepath.Join(dir, "overlay.json"), GOROOT: t.GOROOT}
	// The go command replaces no file in the module cache, where it keeps the toolchains that it downloads.
	linked := t.GOMODCACHE != "" && strings.HasPrefix(t.GOROOT, filepath.Clean(t.GOMODCACHE)+string(filepath.Separator))
	if linked {
		o.GOROOT = filepath.Join(dir, "goroot")
	}
	replace := map[string]string{}
	maps.Copy(replace, others)
	contents := map[string]string{}
	for name, text := range files {
		flat := strings.ReplaceAll(name, "/", "-")
		replace[filepath.Join(o.GOROOT, "src", name)], contents[flat] = filepath.Join(dir, flat), text
	}
	listed, _ := json.MarshalIndent(index{replace}, "", "\t") // strings cannot fail
	contents[filepath.Base(o.File)] = string(listed)
	if err := write(dir, contents); err != nil || !linked {
		return o, err
	}
	if err := os.Symlink(t.GOROOT, o.GOROOT); err != nil && !os.IsExist(err) {
		return o, err
	}
	return o, nil
}

// edited returns the new and the changed files, by their paths in src.
func edited(src fs.FS) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range edits {
		if err := e.apply(src, files); err != nil {
			return nil, err
		}
	}
	return files, fs.WalkDir(added, "added", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := added.ReadFile(path)
		files[strings.TrimSuffix(strings.TrimPrefix(path, "added/"), ".txt")] = string(text)
		return err
	})
}

func (e edit) apply(src fs.FS, files map[string]string) error {
	old, found := regexp.MustCompile(e.old), false
	for pattern := range strings.FieldsSeq(e.files) {
		names, _ := fs.Glob(src, pattern) // only a bad pattern fails
		for _, name := range names {
			text, ok := files[name]
			if !ok {
				data, err := fs.ReadFile(src, name)
				if err != nil {
					return err
				}
				text = string(data)
			}
			if !strings.HasSuffix(name, "_test.go") && old.MatchString(text) {
				files[name], found = old.ReplaceAllString(text, e.new), true
			}
		}
	}
	if !found {
		return fmt.Errorf("%s has nothing like %#q", e.files, e.old)
	}
	return nil
}

// write replaces each file that differs in one step, because other commands may be reading it.
func write(dir string, contents map[string]string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if present, _ := os.ReadFile(path); string(present) == text {
			continue
		}
		temporary := fmt.Sprint(path, ".", os.Getpid())
		if err := os.WriteFile(temporary, []byte(text), 0o666); err != nil {
			return err
		}
		if err := os.Rename(temporary, path); err != nil {
			return err
		}
	}
	return nil
}
