package keys

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// Only a crash of the machine shows a missing sync, so this test reads the system calls.
func TestAWriteSyncsTheFileAndThenItsFolder(t *testing.T) {
	const child = "KEYS_TEST_WRITE"
	if name := os.Getenv(child); name != "" {
		if err := errors.Join(New().Create(name), Revoke("worker", name)); err != nil {
			t.Fatal(err)
		}
		return
	}
	if err := exec.CommandContext(t.Context(), "strace", "true").Run(); err != nil {
		t.Skip("strace does not work here:", err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	folder := filepath.Join(t.TempDir(), "secrets")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"bare.key", filepath.Join(folder, "full.key")} {
		cmd := exec.CommandContext(t.Context(), "strace", "-f", "-y", "-e", "trace=fsync", self, "-test.run", t.Name())
		cmd.Dir, cmd.Env = folder, append(os.Environ(), child+"="+name)
		calls, err := cmd.CombinedOutput()
		if err != nil || !regexp.MustCompile(`(?s)(\.key>.*/secrets>.*){2}`).Match(calls) {
			t.Errorf("%s: %v\n%s", name, err, calls)
		}
	}
}
