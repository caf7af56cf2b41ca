package model_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

const childMode = "MODEL_TEST_CHILD"

// The suite that must fail runs in a child process, which is this test again.
func TestSuiteRun(t *testing.T) {
	if mode := os.Getenv(childMode); mode != "" {
		t.Run("it's (odd)", func(t *testing.T) { runFailingSuite(t, mode) })
		return
	}
	child := func(mode, pattern string) string {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", pattern)
		cmd.Env = append(os.Environ(), childMode+"="+mode)
		out, err := cmd.CombinedOutput()
		if err == nil {
			t.Fatalf("the suite passed:\n%s", out)
		}
		return string(out)
	}
	out := child("drop the error", "^TestSuiteRun$")
	rerun := regexp.MustCompile(`rerun: go (?:tool rpcgen )?test (?:-\S+ )*-run '([^']*)'\n`).FindStringSubmatch(out)
	if rerun == nil || !strings.Contains(out, "covered 11 of 12 transitions") {
		t.Fatal(out)
	}
	if out = child("drop the error", rerun[1]); strings.Count(out, "=== RUN") != 3 || !strings.Contains(out, "call Echo(0) = -1") {
		t.Errorf("the rerun is not the one failing test:\n%s", out)
	}
	if out = child("forget to run", "^TestSuiteRun$"); !strings.Contains(out, "did not run its test") {
		t.Error(out)
	}
}

// runFailingSuite has twelve tests, of which the first fails.
func runFailingSuite(t *testing.T, mode string) {
	m := model.New(0)
	echo := model.Controllable(m, "Echo", func(_ *model.Step, _ *int, n int) (int, error) { return n, nil }).
		Over(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	suiteOf(t, m, model.Following(echo)).Run(t, func(t *testing.T, test *model.Test) {
		t.Parallel()
		h := &model.Harness{Quiet: 1}
		echo.Bind(h, func(_ context.Context, n int) (int, error) {
			if n == 0 {
				return -1, nil
			}
			return n, nil
		})
		if mode != "forget to run" {
			_ = test.Run(t.Context(), h)
		}
	})
}
