package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/scaffold"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init FOLDER",
		Short: "Add a working service to a module",
		Long: `Init makes FOLDER a new package, with a service that is named after it: the
interface, an implementation, a test, the stubs, and a command that serves and
calls it. It then prints the steps that run them.

FOLDER must be in a module, and must not exist. Nothing outside it changes.`,
		Example: examples("go tool rpcgen init greeter", "go tool rpcgen init internal/billing"),
		Args:    exactArgs(1, "the folder of the new package, such as greeter"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := scaffold.CheckName(filepath.Base(args[0])); err != nil {
				return usageErrorf(cmd, "%v", err)
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			result, err := scaffold.Create(cmd.Context(), dir)
			if err != nil {
				return err
			}
			for _, file := range result.Files {
				fmt.Println("created", filepath.ToSlash(shortenPaths(file)))
			}
			return printSteps(dir, result)
		},
	}
}

// printSteps prints commands for the working folder, or for the module's if that is no parent of dir.
func printSteps(dir string, result *scaffold.Result) error {
	from, err := os.Getwd()
	if err != nil {
		return err
	}
	heading := "Test it, and start a server:"
	if !gotool.Within(result.Root, from) || !gotool.Within(from, dir) {
		from = result.Root
		heading = fmt.Sprintf("In the folder %s, test it and start a server:", shortenPaths(from))
	}
	pkg, err := filepath.Rel(from, dir)
	if err != nil {
		return err
	}
	pkg = "./" + filepath.ToSlash(pkg)

	steps := append(result.Setup, "go test "+pkg)
	if _, err := os.Stat(filepath.Join(from, "cluster.key")); err != nil {
		steps = append(steps, "go tool rpcgen keygen cluster.key")
	}
	steps = append(steps, "go run "+pkg+"/cmd serve 127.0.0.1:7000")
	fmt.Printf("\n%s\n%s\n", heading, examples(steps...))
	fmt.Printf("\nCall it from another terminal:\n%s\n", examples("go run "+pkg+"/cmd call 127.0.0.1:7000 world"))
	return nil
}
