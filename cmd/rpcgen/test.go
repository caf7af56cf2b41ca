package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/overlay"
)

func testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test [go test's arguments]",
		Short: "Run go test so that the simulator controls goroutines too",
		Long: `Test runs go test with edited copies of a few of Go's own files. With them,
package sim also controls goroutines, locks, channels, timers, clocks, map order
and random numbers. Your code and your Go stay as they are, and the first build
takes as long as one with an empty cache.

"test -env" prints the environment variables that do the same for any go
command. Give them to an editor or a debugger.`,
		Example: examples(
			"go tool rpcgen test ./...",
			"go tool rpcgen test -race -run TestElection ./raft -sim.seeds=5000",
			"go tool rpcgen test -env > sim.env",
		),
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
				return cmd.Help()
			}
			dir, args := takeFlag(args, "C")
			own, args := takeFlag(args, "overlay")
			o, flags, err := prepareOverlay(cmd.Context(), dir, own)
			if err != nil {
				return err
			}
			env := []string{"GOROOT=" + o.GOROOT, "GOTOOLCHAIN=local"}
			if len(args) == 1 && strings.TrimLeft(args[0], "-") == "env" {
				flag := "-overlay=" + o.File
				if strings.ContainsAny(flag, " \t") {
					flag = `"` + flag + `"`
				}
				path := "PATH=" + filepath.Join(o.GOROOT, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH")
				_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(append(env, path, "GOFLAGS="+strings.Join(append(flags, flag), " ")), "\n"))
				return err
			}
			test := exec.CommandContext(cmd.Context(), filepath.Join(o.GOROOT, "bin", "go"), append([]string{"test", "-overlay=" + o.File}, args...)...)
			test.Dir, test.Stdin, test.Stdout, test.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
			test.Env = append(test.Environ(), env...)
			test.Cancel = func() error { return test.Process.Signal(os.Interrupt) }
			if err = test.Run(); test.ProcessState != nil && test.ProcessState.ExitCode() > 0 {
				return toldError(test.ProcessState.ExitCode())
			}
			return err
		},
	}
}

// takeFlag returns the value of one of go test's flags, and the other arguments.
func takeFlag(args []string, name string) (value string, rest []string) {
	for i, arg := range args {
		switch flag, value, joined := strings.Cut(arg, "="); {
		case flag == "-args" || flag == "--args":
			return "", args
		case flag != "-"+name && flag != "--"+name:
		case joined:
			return value, slices.Concat(args[:i], args[i+1:])
		case i+1 < len(args):
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
	}
	return "", args
}

// prepareOverlay makes the overlay for the Go that is used in dir. The go command takes only one,
// so the user's own is added to it. The flags are the rest of GOFLAGS.
func prepareOverlay(ctx context.Context, dir, own string) (_ overlay.Overlay, flags []string, _ error) {
	var env struct {
		overlay.Toolchain
		GOFLAGS string
	}
	out, err := gotool.Runner{Dir: dir}.Run(ctx, "go", "env", "-json", "GOROOT", "GOVERSION", "GOMODCACHE", "GOFLAGS")
	if err == nil {
		err = json.Unmarshal(out, &env)
	}
	cache, cacheErr := os.UserCacheDir()
	if err = errors.Join(err, cacheErr); err != nil {
		return overlay.Overlay{}, nil, err
	}
	cache = filepath.Join(cache, "rpcgen", "overlay")
	inherited, flags := takeFlag(strings.Fields(env.GOFLAGS), "overlay")
	if own == "" && !strings.HasPrefix(inherited, cache) {
		own = inherited
	}
	others, err := overlay.Read(dir, own)
	if err != nil {
		return overlay.Overlay{}, nil, err
	}
	o, err := overlay.Make(env.Toolchain, cache, others)
	return o, flags, err
}
