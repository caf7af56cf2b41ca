// Rpcgen generates RPC stubs from annotated Go interfaces and from .proto files.
//
// Add it to a module with
//
//	go get -tool github.com/rpcgen/rpcgen/cmd/rpcgen
//
// and run `go tool rpcgen help` for its commands and flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/generate"
)

// Exit codes. Scripts depend on them.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitStale    = 3
	exitBreaking = 4
	exitFindings = 5
	exitPartial  = 6
	exitCall     = 64  // plus the rpc.Code
	exitPipe     = 141 // as shells report SIGPIPE
)

// An exitError is an error with a code other than exitFailed.
type exitError struct {
	code int
	error
}

// A toldError is the exit code of another program, which has said what went wrong.
type toldError int

func (e toldError) Error() string { return fmt.Sprint("exit status ", int(e)) }

func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf("%s\nRun `go tool %s -h` for usage", fmt.Sprintf(format, args...), cmd.CommandPath())}
}

// exactArgs is cobra.ExactArgs with our exit code, and with names for what is missing.
func exactArgs(n int, names string) cobra.PositionalArgs { return rangeArgs(n, n, names) }

func rangeArgs(least, most int, names string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageErrorf(cmd, "%s takes %s", cmd.Name(), names)
		}
		return nil
	}
}

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

func main() {
	serveGoVet(os.Args[1:])
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	context.AfterFunc(ctx, stop) // a second signal kills

	root := generateCommand()
	root.AddCommand(checkCommand(), keygenCommand(), versionCommand())
	root.AddCommand(initCommand(), completionCommand())
	root.AddCommand(vetCommand(), testCommand())
	root.AddCommand(listCommand(), describeCommand(), callCommand(), pingCommand())
	root.SetHelpCommand(helpCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageErrorf(cmd, "%v", err) })
	root.SetArgs(doubleDashes(os.Args[1:]))
	if err := root.ExecuteContext(ctx); err != nil {
		os.Exit(report(err))
	}
}

// report prints err and returns the exit code for it.
func report(err error) int {
	if outputClosed.Err() != nil {
		return exitPipe
	}
	if exit, ok := errors.AsType[toldError](err); ok {
		return int(exit)
	}
	if rejection, ok := errors.AsType[*generate.Rejection](err); ok {
		fmt.Fprintln(os.Stderr, shortenPaths(rejection.Error()))
		if rejection.Breaking {
			return exitBreaking
		}
		return exitFailed
	}
	fmt.Fprintln(os.Stderr, "rpcgen:", shortenPaths(err.Error()))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailed
}

// shortenPaths makes the paths in text relative, where they are under the working folder.
func shortenPaths(text string) string {
	dir, err := os.Getwd()
	if err != nil || dir == filepath.Dir(dir) {
		return text
	}
	under := regexp.MustCompile(`(?m)(^|[ ("])` + regexp.QuoteMeta(dir+string(filepath.Separator)))
	return under.ReplaceAllString(text, "$1")
}

var longFlag = regexp.MustCompile(`^-[a-z][a-z_-]+(=|$)`)

// doubleDashes lets long flags have one dash, as they do in the go command.
func doubleDashes(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" || args[0] == "test" { // its flags are the go command's
			break
		}
		if longFlag.MatchString(arg) {
			args[i] = "-" + arg
		}
	}
	return args
}

// examples indents the lines of an example for the help text.
func examples(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }
