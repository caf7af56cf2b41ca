package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/rpcgen/rpcgen/rpcvet"
)

func vetCommand() *cobra.Command {
	var tags string
	var tests bool
	cmd := &cobra.Command{
		Use:   "vet [PACKAGES]",
		Short: "Find code that stalls a loop, or loses work",
		Long: fmt.Sprintf(`Vet checks the packages, by default ./..., for five mistakes:
a blocking call that a handler, callback or other fiber can reach, a wait on a
loop under a sync.Mutex or inside a sync.Once, a future that nobody awaits, a
handler's context in a goroutine that the handler does not wait for, and a use
of grpc-go, such as its metadata, that does nothing with rpcgen's own stubs.

It exits with %d if it finds any. The comment //rpcvet:ignore silences a line.`, exitFindings),
		Example: examples(
			"go tool rpcgen vet",
			"go tool rpcgen vet --tests --tags integration ./server/...",
			"go vet -vettool=$(go tool -n rpcgen) ./...",
		),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if err := rpcvet.Analyzer.Flags.Set("tests", strconv.FormatBool(tests)); err != nil {
				return err
			}
			if len(patterns) == 0 {
				patterns = []string{"./..."}
			}
			findings, err := vetPackages(cmd.Context(), patterns, tags, tests)
			slices.SortFunc(findings, func(a, b vetFinding) int {
				return cmp.Or(cmp.Compare(a.at.Filename, b.at.Filename), cmp.Compare(a.at.Offset, b.at.Offset), cmp.Compare(a.message, b.message))
			})
			for _, finding := range slices.Compact(findings) {
				fmt.Fprintln(cmd.OutOrStdout(), shortenPaths(finding.at.String())+": "+finding.message)
			}
			if err != nil {
				return fmt.Errorf("vet could not check every package: %w", err)
			}
			if len(findings) > 0 {
				return exitError{exitFindings, errors.New("vet found mistakes; a //rpcvet:ignore comment silences one that is meant")}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&tags, "tags", "", "build `TAGS`, separated by commas")
	cmd.Flags().BoolVar(&tests, "tests", false, "check _test.go files too")
	return cmd
}

// serveGoVet does the work and exits, if `go vet -vettool` is what started this program.
// That asks for a version, then for flags, and then hands over a file for each package.
func serveGoVet(args []string) {
	if len(args) == 0 {
		return
	}
	asks := len(args) == 1 && (args[0] == "-V=full" || args[0] == "-flags")
	if asks || strings.HasSuffix(args[len(args)-1], string(os.PathSeparator)+"vet.cfg") {
		unitchecker.Main(rpcvet.Analyzer)
	}
}
