package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An attacher is the console command's flags.
type attacher struct {
	keyPath, app, appKeyPath, hosts, only string
	chunks                                []string
}

func consoleCommand() *cobra.Command {
	var a attacher
	cmd := &cobra.Command{
		Use:   "console [flags] [ADDRESS...]",
		Short: "Open a Lua prompt on one member of a running group, or on all",
		Long: `Console runs Lua on the members of a group that has registered package contrib/lua
for the key's identity. It learns the members from any ADDRESS that answers. With -e
or with input from a file or pipe, it stops at the first failure, with exit code 1.

With --app-key it joins an application as a further "rpcd run" does. It then needs no
ADDRESS on the same machine, and without --key it has the identity "console".

` + consoleHelp,
		Example: `  rpcd console --key ada.key 10.0.0.2:7000
  rpcd console --key ada.key --hosts hosts.txt -e 'setLimit(500)'
  rpcd console --app shop --app-key cluster.key`,
		RunE: func(cmd *cobra.Command, addrs []string) error {
			switch {
			case a.appKeyPath != "":
			case cmd.Flags().Changed("app"):
				return usageErrorf(cmd, "--app goes with --app-key")
			case a.keyPath == "" || len(addrs) == 0 && a.hosts == "":
				return usageErrorf(cmd, "console needs --key and a member's address or --hosts, or else --app-key")
			}
			return a.run(cmd.Context(), addrs)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&a.keyPath, "key", "", "the `FILE` of a key that the members allow")
	flags.StringVar(&a.app, "app", defaultApp, "the `NAME` of the application")
	flags.StringVar(&a.appKeyPath, "app-key", "", "the `FILE` of the application's key, for :add and :stop")
	flags.StringVar(&a.hosts, "hosts", "", "a `FILE` of addresses, one to a line")
	flags.StringVar(&a.only, "on", "all", "the one `MEMBER` to talk to")
	flags.StringArrayVarP(&a.chunks, "eval", "e", nil, "run `CHUNK`, or a command, in place of the prompt; may be repeated")
	return cmd
}

func (a *attacher) run(ctx context.Context, addrs []string) (err error) {
	if addrs, err = withHostFile(addrs, a.hosts); err != nil {
		return err
	}
	var appKey *rpc.Key
	if a.appKeyPath != "" {
		if appKey, err = rpc.LoadKey(a.appKeyPath); err != nil {
			return err
		}
	}
	c, err := a.open(appKey)
	if err != nil {
		return err
	}
	defer c.close()
	c.directory.seeds = addrs
	if appKey != nil {
		app := spawn.NewApplication(a.app, appKey)
		defer app.Close()
		if err := c.attach(ctx, app); err != nil {
			return err
		}
		var leave context.CancelCauseFunc
		ctx, leave = context.WithCancelCause(ctx)
		defer leave(nil) // before the processes are stopped, which is no failure to report
		go func() { leave(c.watchCrew(ctx)) }()
	}
	if err := c.choose(ctx, a.only); err != nil {
		return err
	}
	if len(a.chunks) == 0 {
		go c.directory.follow(ctx)
		return c.prompt(ctx)
	}
	for _, chunk := range a.chunks {
		if err := c.handle(ctx, luatext.Plain(chunk)); err != nil {
			return unlessQuit(err)
		}
	}
	return nil
}

func (a *attacher) open(appKey *rpc.Key) (*console, error) {
	if a.keyPath == "" {
		return openOwnConsole(appKey, len(a.chunks) == 0)
	}
	key, err := rpc.LoadKey(a.keyPath)
	if err != nil {
		return nil, err
	}
	return openConsole(key, len(a.chunks) == 0)
}

// attach makes the console an owner of a running application, like a run that has no processes yet.
func (c *console) attach(ctx context.Context, app *spawn.Application) error {
	var members []string
	if len(c.directory.seeds) > 0 {
		reply, err := c.directory.ask(ctx, c.directory.seeds)
		if err != nil {
			return err
		}
		members = []string{reply.From.Addr}
	}
	app.OnNotice = c.notify
	if err := app.Share(ctx, members...); err != nil {
		return err
	}
	if len(app.Names()) == 0 {
		return errors.New("no application with this --app and --app-key has a member on this machine: for one elsewhere, give a member's address")
	}
	c.crew, c.directory.app = newCrew(app, spawn.Job{Output: c.show}), app
	return nil
}

// watchCrew reports the failures of added processes. Unless a person is typing, it returns the first.
func (c *console) watchCrew(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := c.crew.wait(ctx, false, c.errors); err != nil && c.terminal == nil {
			return err
		}
	}
	return nil
}
