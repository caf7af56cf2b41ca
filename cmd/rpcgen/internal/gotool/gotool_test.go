package gotool

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func module(t *testing.T, files fstest.MapFS) string {
	t.Helper()
	dir := t.TempDir()
	files["go.mod"] = &fstest.MapFile{Data: []byte("module example.com/app\n")}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAFolderNamedGoModStartsNoModule(t *testing.T) {
	dir := module(t, fstest.MapFS{"inner/go.mod/notes.txt": {}})
	if got := ModuleRoot(filepath.Join(dir, "inner", "not", "made")); got != dir {
		t.Errorf("got %s, want %s", got, dir)
	}
}

func TestListLeavesOutHiddenFiles(t *testing.T) {
	source := &fstest.MapFile{Data: []byte("package app\n")}
	dir := module(t, fstest.MapFS{"a.go": source, "b.go": source})
	r := Runner{Dir: dir, Env: []string{"GOWORK=off"}, Hidden: []string{filepath.Join(dir, "b.go")}}
	listed, err := ListJSON[struct{ GoFiles []string }](t.Context(), r, "-json=GoFiles")
	if err != nil || len(listed) != 1 || !slices.Equal(listed[0].GoFiles, []string{"a.go"}) {
		t.Errorf("got %v, %v, want a.go alone", listed, err)
	}
	if _, err := r.List(t.Context(), "./absent"); err == nil || !strings.HasPrefix(err.Error(), "go list: ") || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v, want the go command's complaint", err)
	}
}
