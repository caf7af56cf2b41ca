package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/keys"
)

func keygenCommand() *cobra.Command {
	var name, from string
	var revoked []string
	cmd := &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a cluster key or a named key, or revoke a name",
		Long: `Keygen writes a new cluster key to FILE, which only its owner can read. It never
replaces a file. Nodes that load the same key with rpc.LoadKey trust each other
and nobody else.

With --name and --from it writes a named key instead. Its holder joins the
cluster under that name, and can neither issue keys nor pose as another.

With --revoke it appends to key files that exist. The nodes that load those files
refuse the name, and end its connections, within three seconds.`,
		Example: examples(
			"go tool rpcgen keygen cluster.key",
			"go tool rpcgen keygen --from cluster.key --name worker-7 worker-7.key",
			"go tool rpcgen keygen --revoke worker-7 cluster.key master.key",
		),
		RunE: func(cmd *cobra.Command, paths []string) error {
			given := cmd.Flags().Changed
			switch {
			case given("revoke") && (given("name") || given("from")):
				return usageErrorf(cmd, "--revoke goes with neither --name nor --from")
			case given("revoke") && len(paths) == 0:
				return usageErrorf(cmd, "--revoke takes the key files of the nodes that are to refuse the name")
			case given("revoke"):
				return revoke(revoked, paths)
			case given("name") != given("from"):
				return usageErrorf(cmd, "a named key needs both --name and --from, the cluster key that issues it")
			case len(paths) != 1:
				return usageErrorf(cmd, "keygen takes the name of the file to write")
			case given("name"):
				return issue(name, from, paths[0])
			}
			return writeKey(keys.New(), paths[0], "every node")
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "write a key that proves this `NAME`")
	cmd.Flags().StringVar(&from, "from", "", "the `FILE` of the cluster key that issues it")
	cmd.Flags().StringArrayVar(&revoked, "revoke", nil, "add a revocation of `NAME` to each FILE; may be repeated")
	return cmd
}

func issue(name, from, path string) error {
	issuer, err := keys.Load(from)
	if err != nil {
		return err
	}
	key, err := issuer.Issue(name)
	if err != nil {
		return err
	}
	return writeKey(key, path, name+" alone")
}

func writeKey(key *keys.Key, path, holders string) error {
	if err := key.Create(path); err != nil {
		return err
	}
	fmt.Printf("Wrote %v to %s. Give it to %s, and keep it out of version control.\n", key, path, holders)
	return nil
}

func revoke(names, paths []string) error {
	for _, name := range names {
		if err := keys.Revoke(name, paths...); err != nil {
			return err
		}
		fmt.Printf("Revoked %s in %s. A node refuses the name once its own key file says so.\n", name, strings.Join(paths, ", "))
	}
	return nil
}
