// Package localtest runs an example's main function as a program, from its tests.
package localtest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const programVariable = "RPCGEN_EXAMPLE_PROGRAM"

// Main is the body of a TestMain. In the processes of a [Command], and in spawned ones,
// it runs main instead of the tests.
func Main(m *testing.M, main func()) {
	if os.Getenv(programVariable) != "" || os.Getenv("RPCD_PIPES") != "" {
		main()
		return
	}
	m.Run()
}

// Command returns a command that runs the example. The test fails if a file is left
// behind, or on a data race in any process.
func Command(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	dir, stderr := t.TempDir(), new(strings.Builder)
	t.Cleanup(func() {
		cancel()
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("files left behind: %v, %v", left, err)
		}
		if t.Failed() || strings.Contains(stderr.String(), "DATA RACE") {
			t.Errorf("standard error:\n%s", stderr)
		}
	})

	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), programVariable+"=1", "TMPDIR="+dir, "TMP="+dir)
	cmd.Stderr = stderr
	return cmd
}

// Output runs the example to its end, and returns what it printed.
func Output(t *testing.T, args ...string) string {
	t.Helper()
	output, err := Command(t, args...).Output()
	if err != nil {
		t.Fatalf("%v, after printing:\n%s", err, output)
	}
	return string(output)
}
