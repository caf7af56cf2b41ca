package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// shutdownTime bounds the wait for processes that have a long grace period.
const shutdownTime = 30 * time.Second

func serveCommand() *cobra.Command {
	var keyPath, listen string
	policy := spawn.Policy{Programs: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "serve --key FILE --allow NAME [NAME=]PROGRAM...",
		Short: "Run the daemon of this machine",
		Long: `Serve runs the listed programs, and no others, for the callers that --allow names.
Callers ask for a program by its NAME, which by default is its file's. They choose
its arguments, so listing a shell or an interpreter lets them run anything.

Processes run as the daemon's user, and end when it or their caller does.`,
		Example: `  go tool rpcgen keygen --from cluster.key --name rpcd rpcd.key
  rpcd serve --key rpcd.key --allow ada /opt/bin/worker report=/opt/bin/report-v2`,
		RunE: func(cmd *cobra.Command, programs []string) (err error) {
			if keyPath == "" || len(policy.Allow) == 0 || len(programs) == 0 {
				return usageErrorf(cmd, "serve needs --key, --allow and at least one program")
			}
			if policy.MaxProcesses < 1 {
				return usageErrorf(cmd, "--max must be at least 1")
			}
			if policy.Host, _, err = net.SplitHostPort(listen); err != nil {
				return usageErrorf(cmd, "--listen takes host:port or :port, not %q", listen)
			}
			policy.Allow, policy.Env = trimmed(policy.Allow), trimmed(policy.Env)
			if slices.Contains(policy.Allow, "") {
				return usageErrorf(cmd, "--allow has an empty name")
			}
			for _, program := range programs {
				name, path, named := strings.Cut(program, "=")
				if !named || strings.ContainsAny(name, `/\`) {
					name, path = strings.TrimSuffix(filepath.Base(program), ".exe"), program
				}
				if _, taken := policy.Programs[name]; taken || name == "" {
					return usageErrorf(cmd, "%s needs a name of its own: write NAME=%s", path, path)
				}
				policy.Programs[name] = path
			}
			return serve(cmd.Context(), keyPath, listen, policy)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyPath, "key", "", "the `FILE` of the daemon's named key")
	flags.StringVar(&listen, "listen", ":7100", "the `ADDRESS` to listen at; processes listen at the same host")
	flags.StringSliceVar(&policy.Allow, "allow", nil, "the `NAMES` of the callers that may start processes")
	flags.StringSliceVar(&policy.Env, "allow-env", nil, "the `NAMES` of the environment variables that callers may set")
	flags.IntVar(&policy.MaxProcesses, "max", 256, "the most processes that run at once")
	return cmd
}

func serve(ctx context.Context, keyPath, listen string, policy spawn.Policy) error {
	key, err := rpc.LoadKey(keyPath)
	if err != nil {
		return err
	}
	if _, err := key.Issue("rpcd"); err == nil {
		return fmt.Errorf("%s is a cluster key, which the daemon's processes could read and then pose as anyone with.\n"+
			"Give the daemon a named key: go tool rpcgen keygen --from %[1]s --name rpcd rpcd.key", keyPath)
	}
	node, err := rpc.NewNode(key)
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := spawn.Serve(node, policy); err != nil {
		return err
	}
	if err := node.Listen(listen); err != nil {
		return err
	}
	fmt.Println("listening at", node.Addr())

	<-ctx.Done()
	node.Logger().Info("rpcd: stopping")
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	return node.Shutdown(ctx)
}
