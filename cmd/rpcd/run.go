package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/hostfile"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const defaultApp = "main"

// A runner is the run command's flags.
type runner struct {
	job                             spawn.Job
	app, appKeyPath, keyPath, hosts string
	join                            []string
	keepGoing, raw, console         bool
}

func runCommand() *cobra.Command {
	var r runner
	cmd := &cobra.Command{
		Use:   "run [flags] PROGRAM [ARGUMENT...]",
		Short: "Run processes as one application, and wait for them",
		Long: `Run starts processes of PROGRAM, hands them an application to join and a new key
for it, and prints their output behind their names. On this machine PROGRAM is an
executable or the folder of a Go program. With --on or --hosts it is a name that
those daemons list. Whatever follows PROGRAM is passed to it as it is.

When one process fails, or at Ctrl-C, run stops them all. Its exit code is that of
the first to fail; or 125 if rpcd itself failed, 127 if there is no such program,
and 128 plus the number of a signal. With --restart, a process has failed only once
its restarts are used up. It gets them back by running for a minute.

Runs with the same --app and --app-key are one application, if they are on the same
machine or use the same daemon, or if --join names a member. Added processes take
indexes that are not in use, and each run stops only its own.`,
		Example: `  rpcd run -n 4 ./worker --verbose
  rpcd run -n 3 --console ./examples/ticker
  rpcd run -n 8 --restart 5 --key ada.key --hosts daemons.txt worker
  rpcd run -n 2 --app shop --app-key cluster.key --join 10.0.0.2:41733 ./worker`,
		RunE: func(cmd *cobra.Command, args []string) error {
			remote := cmd.Flags().Changed("on") || cmd.Flags().Changed("hosts")
			switch {
			case len(args) == 0:
				return usageErrorf(cmd, "run takes the program to run")
			case cmd.Flags().Changed("count") && r.job.Count < 1:
				return usageErrorf(cmd, "-n must be at least 1")
			case r.job.Grace <= 0:
				return usageErrorf(cmd, "--grace must be more than zero")
			case r.job.Backoff <= 0:
				return usageErrorf(cmd, "--backoff must be more than zero")
			case cmd.Flags().Changed("backoff") && !cmd.Flags().Changed("restart"):
				return usageErrorf(cmd, "--backoff goes with --restart")
			case cmd.Flags().Changed("join") && (len(r.join) == 0 || r.appKeyPath == ""):
				return usageErrorf(cmd, "--join needs a member's address, and the application's key in --app-key")
			case remote && len(r.job.Daemons) == 0 && r.hosts == "":
				return usageErrorf(cmd, "--on or --hosts is empty")
			case remote != (r.keyPath != ""):
				return usageErrorf(cmd, "--key, for calling daemons, goes with --on or --hosts; the processes' own key is --app-key")
			}
			r.job.Program, r.job.Args = args[0], args[1:]
			return exitOf(cmd.Context(), r.run(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.IntVarP(&r.job.Count, "count", "n", 0, "start `N` processes (default one for each machine)")
	flags.StringSliceVar(&r.job.Daemons, "on", nil, "the `ADDRESSES` of the daemons to use, in place of this machine")
	flags.StringVar(&r.hosts, "hosts", "", "a `FILE` of such addresses, one to a line")
	flags.StringVar(&r.keyPath, "key", "", "the `FILE` of the key that the daemons allow")
	flags.StringVar(&r.app, "app", defaultApp, "the `NAME` of the application")
	flags.StringVar(&r.appKeyPath, "app-key", "", "the `FILE` of the key to hand the processes (default a new one)")
	flags.StringSliceVar(&r.join, "join", nil, "add to the application that has a member at this `ADDRESS`")
	flags.StringVar(&r.job.Host, "listen", "", "the `IP` address of this machine for the processes to listen at (default loopback, or one that other members reach)")
	flags.IntVar(&r.job.Restarts, "restart", 0, "restart a process that fails, up to `N` times in a row")
	flags.DurationVar(&r.job.Backoff, "backoff", time.Second, "the wait before the first restart; it doubles, up to 30s")
	flags.StringArrayVarP(&r.job.Env, "env", "e", nil, "set `NAME=VALUE` for the processes, or with only NAME, pass it on")
	flags.DurationVar(&r.job.Grace, "grace", 5*time.Second, "the time from asking a process to end to killing it")
	flags.BoolVarP(&r.keepGoing, "keep-going", "k", false, "let the others run on when one fails")
	flags.BoolVar(&r.raw, "raw", false, "print output without names")
	flags.BoolVar(&r.console, "console", false, "open a Lua prompt as the identity \"console\"; leaving it stops the processes")
	return cmd
}

// exitOf gives err the code that run ends with.
func exitOf(ctx context.Context, err error) error {
	_, coded := errors.AsType[exitError](err)
	switch {
	case err == nil || coded:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case rpc.CodeOf(err) == rpc.InvalidArgument:
		return exitError{exitUsage, err.Error()}
	case rpc.CodeOf(err) == rpc.NotFound:
		return exitError{exitNotFound, err.Error()}
	}
	return exitError{exitRunFailed, err.Error()}
}

func (r *runner) run(ctx context.Context) (err error) {
	appKey := rpc.NewKey()
	if r.appKeyPath != "" {
		if appKey, err = rpc.LoadKey(r.appKeyPath); err != nil {
			return err
		}
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if r.job.Node != nil {
		defer r.job.Node.Close()
	}

	var stdout, stderr io.Writer = os.Stdout, os.Stderr
	var repl *console
	if r.console {
		if repl, err = openOwnConsole(appKey, true); err != nil {
			return err
		}
		defer repl.close()
		stdout, stderr, r.job.Output = repl.out, repl.errors, repl.show
	}
	var lost error
	if r.raw {
		r.job.Output = func(line spawn.Line) {
			to := stdout
			if line.Stderr {
				to = stderr
			}
			if _, err := io.WriteString(to, line.Text); err != nil {
				lost = fmt.Errorf("output was lost: %w", err)
			}
		}
	}

	app := spawn.NewApplication(r.app, appKey)
	defer func() {
		app.Close()
		err = cmp.Or(err, lost)
	}()
	if r.console {
		app.OnNotice = repl.notify
	}
	// Nobody else has a new key.
	if r.appKeyPath != "" {
		if err := app.Share(ctx, trimmed(r.join)...); err != nil {
			return err
		}
	}
	crew := newCrew(app, r.job)
	processes, err := crew.start(ctx, r.job)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.appKeyPath != "" && (r.job.Host != "" || r.job.Node != nil) {
		go func() {
			if addr, err := processes[0].Addr(ctx); err == nil {
				fmt.Fprintf(stderr, "rpcd: %s listens at %s, which --join and rpcd console can use\n", processes[0].Name(), addr)
			}
		}()
	}
	if repl != nil {
		go func() { stop(cmp.Or(repl.lead(ctx, crew, processes), errQuit)) }()
	}
	return unlessQuit(crew.wait(ctx, r.keepGoing, stderr))
}

// prepare completes the job.
func (r *runner) prepare(ctx context.Context) (err error) {
	for i, setting := range r.job.Env {
		if strings.Contains(setting, "=") {
			continue
		}
		value, ok := os.LookupEnv(setting)
		if !ok {
			return fmt.Errorf("--env %s: there is no such variable to pass on", setting)
		}
		r.job.Env[i] += "=" + value
	}
	if r.keyPath == "" {
		r.job.Program, err = executable(ctx, r.job.Program)
		return err
	}
	if r.job.Daemons, err = withHostFile(trimmed(r.job.Daemons), r.hosts); err != nil {
		return err
	}
	key, err := rpc.LoadKey(r.keyPath)
	if err != nil {
		return err
	}
	r.job.Node, err = rpc.NewNode(key)
	return err
}

// trimmed lets a flag's list have spaces after its commas.
func trimmed(list []string) []string {
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

func withHostFile(addrs []string, path string) ([]string, error) {
	if path == "" {
		return addrs, nil
	}
	listed, err := hostfile.Load(path)
	return append(addrs, listed...), err
}
