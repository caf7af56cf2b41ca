// Package rerun says how to run one test again.
package rerun

import (
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
)

// Pattern returns the value of -run that matches only the test of this name. It has no quote, so a shell can take it between two.
func Pattern(test string) string {
	levels := strings.Split(test, "/")
	for i, name := range levels {
		levels[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "'", `\x27`) + "$"
	}
	return strings.Join(levels, "/")
}

// Command returns the command that builds tests as this one was built.
func Command() string {
	command := "go test"
	if hooks.Present() {
		command = "go tool rpcgen test"
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			// Without these the test may be missing, or its data race unseen. File names decide where goroutines give way.
			switch s.Key {
			case "-tags":
				command += " -tags=" + s.Value
			case "-race", "-trimpath":
				command += " " + s.Key
			}
		}
	}
	return command
}
