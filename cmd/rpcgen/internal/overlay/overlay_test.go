package overlay

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func installed(t *testing.T) Toolchain {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	return Toolchain{GOROOT: strings.TrimSpace(string(root)), GOVERSION: runtime.Version()}
}

func TestEditsKeepEveryLineInItsPlace(t *testing.T) {
	o, err := Make(installed(t), t.TempDir(), map[string]string{"mine.go": ""})
	if err != nil {
		t.Fatal(err)
	}
	replace, err := Read("", o.File)
	if _, kept := replace["mine.go"]; err != nil || !kept {
		t.Fatalf("the user's own replacement is gone: %v", err)
	}
	delete(replace, "mine.go")
	for path, copied := range replace {
		text, _ := os.ReadFile(copied)
		if _, err := parser.ParseFile(token.NewFileSet(), copied, text, 0); err != nil {
			t.Error(err)
		}
		if original, err := os.ReadFile(path); err == nil && strings.Count(string(original), "\n") != strings.Count(string(text), "\n") {
			t.Errorf("%s has another number of lines", path)
		}
	}
}

func TestADownloadedToolchainIsReachedThroughALink(t *testing.T) {
	toolchain, cache := installed(t), t.TempDir()
	toolchain.GOMODCACHE = filepath.Dir(toolchain.GOROOT)
	for range 2 {
		o, err := Make(toolchain, cache, nil)
		if target, _ := os.Readlink(o.GOROOT); err != nil || target != toolchain.GOROOT {
			t.Fatalf("%s leads to %q: %v", o.GOROOT, target, err)
		}
	}
}

func TestAnUnknownGoIsRefused(t *testing.T) {
	for want, toolchain := range map[string]Toolchain{
		"and this is go1.29.0":                   {GOROOT: installed(t).GOROOT, GOVERSION: "go1.29.0"},
		"and this is devel":                      {GOROOT: installed(t).GOROOT, GOVERSION: "devel +abc"},
		"does not know the runtime of go1.26.99": {GOROOT: t.TempDir(), GOVERSION: "go1.26.99"},
	} {
		if _, err := Make(toolchain, t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
