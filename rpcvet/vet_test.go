package rpcvet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/mod/modfile"
)

var tool = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "tool", "-n", "rpcgen").Output() })

const exitFindings = 5

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rpcgen(t *testing.T) string {
	path, err := tool()
	must(t, err)
	return strings.TrimSpace(string(path))
}

// execute runs a program in dir, and returns its output if it exits with the code.
func execute(t *testing.T, dir string, code int, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v: got %v, want exit code %d\n%s", args, err, code, out)
	}
	return string(out)
}

// newApp copies testdata/app to a module of its own, and generates its stubs.
func newApp(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.CopyFS(dir, os.DirFS("testdata/app")))
	checkout, err := filepath.Abs("..")
	must(t, err)
	text, err := os.ReadFile("../go.mod")
	must(t, err)
	mod, err := modfile.Parse("go.mod", text, nil)
	must(t, err)
	ours := mod.Module.Mod.Path
	must(t, errors.Join(mod.AddModuleStmt("example.com/app"), mod.AddRequire(ours, "v0.0.0"), mod.AddReplace(ours, "", checkout, "")))
	text, err = mod.Format()
	must(t, err)
	sums, err := os.ReadFile("../go.sum")
	must(t, err)
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o600), os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600)))
	execute(t, dir, 0, rpcgen(t), "./api", "./quiet", "shop/shop.proto")
	return dir
}

// wanted returns the pattern of each "// want" comment, by file and line.
func wanted(t *testing.T) map[string]*regexp.Regexp {
	app := os.DirFS("testdata/app")
	files, err := fs.Glob(app, "*/*.go")
	must(t, err)
	patterns := map[string]*regexp.Regexp{}
	for _, file := range files {
		text, err := fs.ReadFile(app, file)
		must(t, err)
		for i, line := range strings.Split(string(text), "\n") {
			if _, pattern, ok := strings.Cut(line, "// want "); ok {
				patterns[fmt.Sprintf("%s:%d", file, i+1)] = regexp.MustCompile(strings.Trim(pattern, "`\r"))
			}
		}
	}
	return patterns
}

var findingLine = regexp.MustCompile(`(?m)^(\S+\.go:\d+):\d+: (.*)$`)

func TestApp(t *testing.T) {
	t.Parallel()
	dir := newApp(t)

	t.Run("findings", func(t *testing.T) {
		want := wanted(t)
		for _, found := range findingLine.FindAllStringSubmatch(execute(t, dir, exitFindings, rpcgen(t), "vet"), -1) {
			place := filepath.ToSlash(found[1])
			if pattern := want[place]; pattern == nil || !pattern.MatchString(found[2]) {
				t.Errorf("%s\nwant %v", found[0], pattern)
			}
			delete(want, place)
		}
		for place, pattern := range want {
			t.Errorf("%s: no finding, want %v", place, pattern)
		}
	})
	t.Run("tests on request", func(t *testing.T) {
		if out := execute(t, dir, exitFindings, rpcgen(t), "vet", "--tests", "./quiet"); !strings.Contains(out, "gate_test.go:11:") {
			t.Error(out)
		}
	})
	t.Run("a pattern that matches nothing", func(t *testing.T) {
		if out := execute(t, dir, 1, rpcgen(t), "vet", "./absent"); !strings.Contains(out, "absent") {
			t.Error(out)
		}
	})
	t.Run("tags and code that does not compile", func(t *testing.T) {
		must(t, os.WriteFile(filepath.Join(dir, "storage", "broken.go"), []byte("//go:build broken\n\npackage storage\n\nvar _ = missing\n"), 0o600))
		execute(t, dir, 0, rpcgen(t), "vet", "./storage")
		if out := execute(t, dir, 1, rpcgen(t), "vet", "-tags", "broken", "./storage"); !strings.Contains(out, "undefined: missing") {
			t.Error(out)
		}
	})
}

// The go command runs a vettool on every dependency, so this module has none: its loop is a stand-in.
func TestVettoolCarriesFactsAcrossPackages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod":               {Data: []byte("module " + strings.TrimSuffix(modulePath, "/") + "\ngo 1.26\n")},
		"runtime/loop/loop.go": {Data: []byte("package loop\ntype Loop struct{}\nfunc (*Loop) Go(func()) {}\n")},
		"queue/queue.go":       {Data: []byte("package queue\nvar Jobs chan int\nfunc Take() { <-Jobs }\n")},
		"app/app.go": {Data: fmt.Appendf(nil, "package app\nimport (%q; %q)\nfunc Start(l *loop.Loop) { l.Go(queue.Take) }\n",
			loopPath, modulePath+"queue")},
	}))
	if out := execute(t, dir, 1, "go", "vet", "-vettool="+rpcgen(t), "./app"); !strings.Contains(out, "runs queue.Take -> a receive from a Go channel at queue.go:3") {
		t.Error(out)
	}
}

func TestOurOwnModuleHasNoFindings(t *testing.T) {
	t.Parallel()
	if out := execute(t, "..", 0, rpcgen(t), "vet"); out != "" {
		t.Error(out)
	}
}
