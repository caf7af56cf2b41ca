package generate

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestApplyUndoesEverythingWhenAStepFails(t *testing.T) {
	for name, obstacle := range map[string]Change{
		"staging":  {Path: "kept/below.go", New: []byte("x")},
		"removing": {Path: "folder", Old: []byte("x")},
		"renaming": {Path: "folder", New: []byte("x")},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, fstest.MapFS{
				"kept": {Data: []byte("kept")}, "updated": {Data: []byte("old")}, "gone/removed": {Data: []byte("doomed")}, "folder/file": {},
			}); err != nil {
				t.Fatal(err)
			}
			plan := Plan{Changes: []Change{
				{Path: "new/deep/created", New: []byte("new")},
				{Path: "updated", Old: []byte("old"), New: []byte("new")},
				{Path: "gone/removed", Old: []byte("doomed")},
				obstacle,
			}}
			for i := range plan.Changes {
				plan.Changes[i].Path = filepath.Join(dir, plan.Changes[i].Path)
			}
			before := tree(t, dir)
			if err := plan.Apply(); err == nil {
				t.Fatal("Apply succeeded")
			}
			if after := tree(t, dir); !maps.Equal(before, after) {
				t.Fatalf("got %q, want %q", after, before)
			}

			plan.Changes = plan.Changes[:3]
			if err := plan.Apply(); err != nil {
				t.Fatal(err)
			}
			want := map[string]string{".": "", "kept": "kept", "updated": "new", "folder": "", "folder/file": "", "new": "", "new/deep": "", "new/deep/created": "new"}
			if got := tree(t, dir); !maps.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		})
	}
}

// tree returns the files and folders under dir, with the content of the files.
func tree(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		var text []byte
		if err == nil && !entry.IsDir() {
			text, err = os.ReadFile(filepath.Join(dir, name))
		}
		all[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
