package libraries

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheirTypesTravel(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join("..", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), data, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	// Most of the time would go into optimizing code that runs once.
	flags := os.Getenv("GOFLAGS")
	for _, pattern := range []string{"example.com/app", "k8s.io/...", "github.com/stripe/...", "github.com/google/go-github/..."} {
		flags += " '-gcflags=" + pattern + "=-N -l -dwarf=false'"
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/app", "-replace=github.com/rpcgen/rpcgen=" + root},
		{"tool", "rpcgen"},
		{"tool", "rpcgen", "check"},
		{"test", "-vet=off"},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "GOFLAGS="+flags)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
		}
	}
}
