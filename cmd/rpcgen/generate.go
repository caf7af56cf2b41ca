package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/generate"
)

func generateCommand() *cobra.Command {
	var flags inputFlags
	var verbose bool
	cmd := &cobra.Command{
		Use:   "rpcgen [flags] [packages, .proto files or descriptor sets]",
		Short: "Generate RPC stubs from Go interfaces and .proto files",
		Long: `Rpcgen generates sync, async, future and broadcast stubs.

For a Go package with an interface marked //rpcgen:service, it writes
<package>.rpc.go and the lock on field numbers, <package>.rpc.proto. Commit both.

For a .proto file it writes the messages, unless a Go package has them already,
and puts the stubs in a subpackage, <package>rpc. It needs no protoc, and also
runs as a plugin of protoc or buf. A descriptor set, or a Go package from
protoc-gen-go, can stand in for the .proto files.

A run that fails changes no file. Long flags take one dash or two.

Exit codes:
  0  success
  1  failure
  2  wrong usage
  3  check found stale files
  4  a breaking change
  5  vet found mistakes
  6  a call or ping failed at some addresses only
  64  to 80: a call failed, with the exit code minus 64 as its code
  141  the reader of the output went away`,
		Example: examples(
			"go tool rpcgen init greeter                      # a first service, and the steps that run it",
			"go tool rpcgen .                                 # the package in this folder",
			"go tool rpcgen ./...                             # all packages, and stubs made from .proto files",
			"go tool rpcgen -I proto proto/shop/cart.proto    # into the folder that go_package names",
			"go tool rpcgen -I proto -out gen 'proto/*.proto' # into gen, whatever go_package says",
			"go tool rpcgen -out gen example.org/api/shoppb   # stubs for the services of a package from protoc",
		),
		Args:                       cobra.ArbitraryArgs,
		Version:                    version(),
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(os.Args) == 1 {
				if served, err := servePlugin(); served {
					return err
				}
			}
			plan, err := flags.prepare(cmd, args, ".")
			if err != nil {
				if len(args) > 0 && !strings.ContainsAny(args[0], `./\`) {
					if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
						return usageErrorf(cmd, "%s is no package and no command: did you mean %s?", args[0], similar[0])
					}
				}
				return err
			}
			if err := plan.Apply(); err != nil {
				return err
			}
			if verbose {
				printChanges(plan, "created", "updated", "removed")
			}
			printNotes(plan)
			return nil
		},
	}
	cmd.SetVersionTemplate("rpcgen {{.Version}}\n")
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.options.Breaking, "breaking", false, "accept changes that running peers and stored messages cannot follow")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list the files that change")
	return cmd
}

func checkCommand() *cobra.Command {
	var flags inputFlags
	cmd := &cobra.Command{
		Use:   "check [flags] [packages, .proto files or descriptor sets]",
		Short: "Fail if generated files are stale or a change is breaking",
		Long: `Check lists the files that generating would change, and exits with 3 if there
are any. With -against, it exits with 4 if a peer built from that git revision
could not work with the present code. It changes no file.

Without arguments it checks ./..., which includes stubs made from .proto files.`,
		Example: examples("go tool rpcgen check", "go tool rpcgen check -against origin/main"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("against") && flags.options.Against == "" {
				return usageErrorf(cmd, "-against needs a git revision")
			}
			plan, err := flags.prepare(cmd, args, "./...")
			if err != nil {
				return err
			}
			if len(plan.Changes) == 0 {
				printNotes(plan)
				return nil
			}
			printChanges(plan, "missing", "stale", "obsolete")
			return exitError{exitStale, errors.New("generated files are not up to date: run `go generate ./...` or `go tool rpcgen ./...`")}
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.options.Against, "against", "", "also fail on changes that break peers built from this git `revision`")
	return cmd
}

// inputFlags say how to read the input, for both generating and checking.
type inputFlags struct {
	options        generate.Options
	tags           string
	roots, mapping []string
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tags, "tags", "", "comma-separated `list` of build tags")
	flags.StringArrayVarP(&f.roots, "proto_path", "I", nil, "a `folder` or descriptor set to look up .proto imports in; may be repeated (default: inferred)")
	flags.StringVar(&f.options.Out, "out", "", "the `folder` for the output of .proto files (default: that of go_package)")
	flags.StringArrayVarP(&f.mapping, "map", "M", nil, "replace a file's go_package, as `file=path`; may be repeated")
}

func (f *inputFlags) prepare(cmd *cobra.Command, args []string, defaultPattern string) (*generate.Plan, error) {
	options := f.options
	options.Tags = strings.Fields(strings.ReplaceAll(f.tags, ",", " "))
	for _, list := range f.roots {
		options.ImportRoots = append(options.ImportRoots, filepath.SplitList(list)...)
	}
	options.GoPackages = map[string]string{}
	for _, entry := range f.mapping {
		file, pkg, _ := strings.Cut(entry, "=")
		if file == "" || pkg == "" {
			return nil, usageErrorf(cmd, "-M %s: write it as file.proto=import/path", entry)
		}
		options.GoPackages[file] = pkg
	}
	if len(args) == 0 {
		args = []string{defaultPattern}
	}
	var err error
	if options.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	// A run is short, and most of what it allocates stays in use.
	debug.SetGCPercent(400)
	plan, err := generate.Prepare(cmd.Context(), options, args)
	if errors.Is(err, generate.ErrNoProtos) {
		return nil, usageErrorf(cmd, "%v", err)
	}
	return plan, err
}

func printChanges(plan *generate.Plan, created, updated, removed string) {
	for _, change := range plan.Changes {
		word := updated
		switch {
		case change.Old == nil:
			word = created
		case change.New == nil:
			word = removed
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", shortenPaths(change.Path), word)
	}
}

func printNotes(plan *generate.Plan) {
	for _, note := range plan.Notes {
		fmt.Fprintln(os.Stderr, "rpcgen:", shortenPaths(note))
	}
}
