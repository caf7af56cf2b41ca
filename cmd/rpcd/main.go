// Rpcd starts groups of processes, on this machine or through daemons on others,
// and gives them a Lua prompt.
//
// Install it with
//
//	go install github.com/rpcgen/rpcgen/cmd/rpcd@latest
//
// and run `rpcd help` for its commands and flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes, besides those that run passes on. Scripts depend on them.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitRunFailed = 125
	exitNotFound  = 127
	exitSignal    = 128 // plus its number
)

// An exitError is an error with a code other than exitFailed. One without text has been reported.
type exitError struct {
	code int
	text string
}

func (e exitError) Error() string { return e.text }

func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return exitError{exitUsage, fmt.Sprintf("%s\nRun `%s -h` for usage", fmt.Sprintf(format, args...), cmd.CommandPath())}
}

func main() {
	root := &cobra.Command{
		Use:   "rpcd",
		Short: "Rpcd starts groups of processes, here or on other machines, and gives them a Lua prompt.",
		Example: `  rpcd run -n 4 ./worker
  rpcd run -n 2 --restart 5 --app shop --app-key cluster.key ./worker
  rpcd serve --key rpcd.key --allow ada /opt/bin/worker
  rpcd run -n 8 --key ada.key --on 10.0.0.2:7100,10.0.0.3:7100 worker
  rpcd console --key ada.key 10.0.0.2:7000`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageErrorf(cmd, "there is no command %q: the commands are run, serve and console", args[0])
			}
			return cmd.Help()
		},
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(runCommand(), serveCommand(), consoleCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageErrorf(cmd, "%v", err) })
	if err := root.ExecuteContext(untilSignal(context.Background())); err != nil {
		if err.Error() != "" {
			fmt.Fprintln(os.Stderr, "rpcd:", err)
		}
		if exit, ok := errors.AsType[exitError](err); ok {
			os.Exit(exit.code)
		}
		os.Exit(exitFailed)
	}
}

// onInterrupt, if it is set, takes the next Ctrl-C in place of rpcd as a whole.
var onInterrupt atomic.Pointer[context.CancelFunc]

// untilSignal returns a context that ends at a signal, with an exitError as its
// cause. A second signal ends rpcd at once, and so kills its processes.
func untilSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	code := func() int {
		for {
			s := <-signals
			interrupt := onInterrupt.Swap(nil)
			if s != os.Interrupt || interrupt == nil {
				return exitSignal + int(s.(syscall.Signal))
			}
			(*interrupt)()
		}
	}
	go func() {
		cancel(exitError{code: code()})
		os.Exit(code())
	}()
	return ctx
}

// untilInterrupt returns a context that Ctrl-C ends, while rpcd goes on.
func untilInterrupt(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	interrupt := context.CancelFunc(func() { cancel(errors.New("interrupted")) })
	onInterrupt.Store(&interrupt)
	return ctx, func() {
		onInterrupt.Store(nil)
		cancel(nil)
	}
}
