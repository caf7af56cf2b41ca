package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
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
		Short: "Find code that stalls a loop, and futures that nobody awaits",
		Long: fmt.Sprintf(`Vet checks the packages, by default ./..., for three mistakes:
a blocking call that a handler, callback or other fiber can reach, a sync.Mutex
held across a wait on a loop, and a future that nobody awaits.

It exits with %d if it finds any. The comment //rpcvet:ignore silences a line.`, exitFindings),
		Example: examples(
			"go tool rpcgen vet",
			"go tool rpcgen vet --tests --tags integration ./server/...",
			"go vet -vettool=$(go tool -n rpcgen) ./...",
		),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			// The go command loads the packages, and caches the work on each.
			args := []string{"vet", "-json", "-vettool=" + self}
			if tests {
				args = append(args, "-rpcvet.tests")
			}
			if tags != "" {
				args = append(args, "-tags="+tags)
			}
			if len(patterns) == 0 {
				patterns = []string{"./..."}
			}
			vet := exec.CommandContext(cmd.Context(), "go", append(args, patterns...)...)
			vet.Stderr = cmd.ErrOrStderr()
			out, failure := vet.Output()
			findings, err := readFindings(out)
			for _, finding := range findings {
				fmt.Fprintln(cmd.OutOrStdout(), shortenPaths(finding.Posn)+": "+finding.Message)
			}
			if err := errors.Join(failure, err); err != nil {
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

type vetFinding struct{ Posn, Message string }

var lineAndColumn = regexp.MustCompile(`:(\d+):\d+$`)

func (f vetFinding) place() (file string, line int) {
	if match := lineAndColumn.FindStringSubmatch(f.Posn); match != nil {
		line, _ = strconv.Atoi(match[1])
	}
	return lineAndColumn.ReplaceAllString(f.Posn, ""), line
}

// readFindings reads the output of `go vet -json`: by package and analyzer, findings or an error.
func readFindings(out []byte) (all []vetFinding, _ error) {
	for decoder := json.NewDecoder(bytes.NewReader(out)); ; {
		var packages map[string]map[string]json.RawMessage
		if err := decoder.Decode(&packages); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return all, err
		}
		for path, analyzers := range packages {
			for _, result := range analyzers {
				var findings []vetFinding
				if json.Unmarshal(result, &findings) != nil {
					return all, fmt.Errorf("%s: %s", path, result)
				}
				all = append(all, findings...)
			}
		}
	}
	slices.SortFunc(all, func(a, b vetFinding) int {
		fileA, lineA := a.place()
		fileB, lineB := b.place()
		return cmp.Or(cmp.Compare(fileA, fileB), cmp.Compare(lineA, lineB), cmp.Compare(a.Posn, b.Posn), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(all), nil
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
