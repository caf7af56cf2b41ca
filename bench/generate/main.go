// Generate times the generator. Run it in bench/ with `go run ./generate`.
//
// In a temporary module, each round adds a field to a package's types, then
// times `go tool rpcgen` and `go vet` on that package. The build cache is warm.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const rpcgenModule = "github.com/rpcgen/rpcgen"

// sizes are the numbers of methods. The targets compare the last two.
var sizes = []int{10, 100, 1000}

func main() {
	rounds := flag.Int("rounds", 5, "interleaved runs to take the median of")
	asJSON := rig.JSONFlag()
	flag.Parse()
	log.SetFlags(0)
	if *rounds < 1 {
		log.Fatal("-rounds must be at least 1")
	}
	if err := run(*rounds, *asJSON); err != nil {
		log.Fatal(err)
	}
}

func run(rounds int, asJSON bool) error {
	dir, err := os.MkdirTemp("", "rpcgen-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := createModule(dir); err != nil {
		return err
	}
	generate, vet := map[int][]time.Duration{}, map[int][]time.Duration{}
	for round := range rounds + 1 {
		for _, methods := range sizes {
			g, v, err := measure(dir, methods, round)
			if err != nil {
				return err
			}
			if round > 0 { // the first warms the cache
				generate[methods], vet[methods] = append(generate[methods], g), append(vet[methods], v)
			}
		}
	}

	if asJSON {
		var figures []rig.Figure
		for _, methods := range sizes {
			figures = append(figures, figure(methods, "rpcgen", generate[methods]), figure(methods, "vet", vet[methods]))
		}
		return rig.WriteFigures(os.Stdout, figures...)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "methods\tgo tool rpcgen\tgo vet\tratio (target: at most 1)\t")
	for _, methods := range sizes {
		g, v := median(generate[methods]), median(vet[methods])
		fmt.Fprintf(table, "%d\t%.0f ms\t%.0f ms\t%.2f\t\n", methods, g*1000, v*1000, g/v)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Printf("\n1000 methods take %.1fx the time of 100 (target: at most 12x). Medians of %d runs.\n", median(generate[1000])/median(generate[100]), rounds)
	return nil
}

func figure(methods int, entry string, times []time.Duration) rig.Figure {
	f := rig.Figure{Load: fmt.Sprint(methods), Entry: entry}
	for _, t := range times {
		f.Samples = append(f.Samples, rig.Sample{Rate: 1 / t.Seconds()})
	}
	return f
}

// createModule makes dir a module that has this checkout's rpcgen as a tool.
func createModule(dir string) error {
	out, err := goCommand(".", "list", "-m", "-f", "{{.Dir}}", rpcgenModule)
	if err != nil {
		return err
	}
	checkout := strings.TrimSpace(out)
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return err
		}
	}
	_, err = goCommand(dir, "mod", "edit", "-module=example.com/app", "-require="+rpcgenModule+"@v0.0.0", "-replace="+rpcgenModule+"="+checkout)
	return err
}

// measure edits the package with the given number of methods, and times both commands on it.
func measure(module string, methods, round int) (generate, vet time.Duration, err error) {
	dir := filepath.Join(module, fmt.Sprint("methods", methods))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, 0, err
	}
	if err := os.WriteFile(filepath.Join(dir, "api.go"), source(methods, round), 0o666); err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if _, err := goCommand(dir, "tool", "rpcgen", "."); err != nil {
		return 0, 0, err
	}
	generated := time.Now()
	if _, err := goCommand(dir, "vet", "."); err != nil {
		return 0, 0, err
	}
	generate, vet = generated.Sub(start), time.Since(generated)

	stubs, err := os.ReadFile(filepath.Join(dir, "api.rpc.go"))
	if err == nil && !bytes.Contains(stubs, fmt.Append(nil, ".Added", round)) {
		err = fmt.Errorf("the stubs in %s do not have the edit of round %d", dir, round)
	}
	return generate, vet, err
}

// source returns a package whose methods each have their own request and reply types.
func source(methods, round int) []byte {
	b := []byte("package api\n\nimport (\n\t\"context\"\n\t\"time\"\n)\n\ntype Meta struct {\n\tAt time.Time\n")
	for i := range round + 1 {
		b = fmt.Appendf(b, "\tAdded%d int64\n", i)
	}
	b = append(b, "}\n"...)
	for i := range methods {
		b = fmt.Appendf(b, "\ntype Request%d struct {\n\tKey string\n\tTags []string\n\tMeta Meta\n}\n", i)
		b = fmt.Appendf(b, "\ntype Reply%d struct {\n\tValue []byte\n\tCounts map[string]int64\n}\n", i)
	}
	b = append(b, "\n//rpcgen:service\ntype API interface {\n"...)
	for i := range methods {
		b = fmt.Appendf(b, "\t// Call%d does a job.\n\tCall%[1]d(ctx context.Context, request Request%[1]d) (Reply%[1]d, error)\n", i)
	}
	return append(b, "}\n"...)
}

func goCommand(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", strings.Join(args, " "), err)
	}
	return string(out), nil
}

// median returns seconds.
func median(times []time.Duration) float64 {
	return rig.Median(times).Seconds()
}
