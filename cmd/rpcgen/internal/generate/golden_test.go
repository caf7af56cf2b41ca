package generate_test

import (
	"bytes"
	"flag"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
	"github.com/rpcgen/rpcgen/gen"
)

var update = flag.Bool("update", false, "rewrite the goldens")

const goldens = "../../../../testdata/golden"

func TestGoldens(t *testing.T) {
	pkgs, err := gosource.Load(t.Context(), gosource.Config{Dir: goldens}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, pkg := range pkgs {
		if len(pkg.Files) == 0 {
			continue
		}
		previous, err := lock.Find(pkg.Dir)
		if err != nil {
			t.Fatal(err)
		}
		locked, err := lock.Apply(pkg, previous, *update)
		if err != nil {
			t.Fatal(err)
		}
		compare(t, locked.Name, locked.Data)
		files, err := gen.Generate(pkg)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range files {
			compare(t, filepath.Join(pkg.Dir, f.Name), f.Data)
			if formatted, err := format.Source(f.Data); err != nil || !bytes.Equal(formatted, f.Data) {
				t.Errorf("gofmt would change %s (error: %v)", f.Name, err)
			}
			compared++
		}
	}
	if compared == 0 {
		t.Fatal("found no goldens")
	}

	vet := exec.CommandContext(t.Context(), "go", "vet", "./...")
	vet.Dir = goldens
	if output, err := vet.CombinedOutput(); err != nil {
		t.Errorf("go vet: %v\n%s", err, output)
	}
}

func compare(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// Git on Windows may have converted the line ends.
	if !bytes.Equal(got, bytes.ReplaceAll(want, []byte("\r\n"), []byte("\n"))) {
		t.Errorf("%s differs from what is generated; run go test ./cmd/rpcgen/internal/generate -update and review the change", path)
	}
}
