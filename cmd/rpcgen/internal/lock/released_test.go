package lock_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
)

// The files in testdata/released are the goldens' locks as the first release wrote them. They never change.
func TestReleasedLocksKeepEveryLine(t *testing.T) {
	names, err := filepath.Glob("testdata/released/*.lock")
	if err != nil || len(names) == 0 {
		t.Fatal("found no locks:", err)
	}
	for _, name := range names {
		golden := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(name), ".lock"), "-", "/")
		t.Run(golden, func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			packages, err := gosource.Load(t.Context(), gosource.Config{Dir: "../../../../testdata/golden/" + golden}, ".")
			if err != nil {
				t.Fatal(err)
			}
			released := &lock.File{Name: name, Data: data}
			current := apply(t, packages[0], released, false)
			if err := lock.Compare(released, current); err != nil {
				t.Error(err)
			}
			// The goldens may grow, and a line may gain a note.
			rest := string(current.Data)
			for line := range strings.Lines(string(data)) {
				var kept bool
				if _, rest, kept = strings.Cut(rest, strings.TrimSpace(line)); !kept {
					t.Fatalf("lost %q in\n%s", line, current.Data)
				}
			}
		})
	}
}
