package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/keys"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new cluster key",
		Long: `Keygen writes a new cluster key to FILE, which only its owner can read. It never
replaces a file. Nodes that load the same key with rpc.LoadKey trust each other
and nobody else.`,
		Example: examples("go tool rpcgen keygen cluster.key"),
		Args:    exactArgs(1, "the name of the file to write"),
		RunE: func(_ *cobra.Command, args []string) error {
			key := keys.New()
			if err := key.Create(args[0]); err != nil {
				return err
			}
			fmt.Printf("Wrote %v to %s. Give it to every node, and keep it out of version control.\n", key, args[0])
			return nil
		},
	}
}
