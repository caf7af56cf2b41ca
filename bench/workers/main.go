// Command workers times examples/workers with two workers against one, and checks
// every total. Run it on a machine with at least two idle cores:
//
//	go -C bench run ./workers
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const target = 1.7

// strategies are in the order that the example runs them.
var strategies = []string{"round-robin", "to the free"}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 5, "how many interleaved runs give each median")
	limit := flag.Int("limit", 5_000_000, "count the primes below this")
	flag.Parse()
	if *runs < 1 || *limit < 1 {
		log.Fatal("-runs and -limit must be at least 1")
	}
	if err := compare(os.Stdout, *runs, *limit); err != nil {
		log.Fatal(err)
	}
}

func compare(out io.Writer, runs, limit int) error {
	dir, err := os.MkdirTemp("", "workers")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "workers.exe")
	if err := build(program); err != nil {
		return err
	}

	primes := sieve(limit)
	var seconds [2][2][]float64 // by workers, and then strategy
	for range runs {
		for i := range seconds {
			took, err := measure(program, i+1, limit, primes)
			if err != nil {
				return err
			}
			for s := range strategies {
				seconds[i][s] = append(seconds[i][s], took[s])
			}
		}
	}

	const line = "| %-11v | %20v | %20v | %8v | %-11v |\n"
	fmt.Fprintf(out, line, "strategy", "one worker, s", "two workers, s", "speed-up", fmt.Sprint("target ", target, "x"))
	fmt.Fprintf(out, line, "---", "--:", "--:", "--:", "---")
	for s, name := range strategies {
		one, two := seconds[0][s], seconds[1][s]
		speedUp, verdict := rig.Median(one)/rig.Median(two), "missed"
		if speedUp >= target {
			verdict = "met"
		}
		fmt.Fprintf(out, line, name, spread(one), spread(two), fmt.Sprintf("%.2fx", speedUp), verdict)
	}
	return nil
}

// build compiles the example in its own module, with that module's requirements.
func build(program string) error {
	root, err := output("go", "list", "-m", "-f", "{{.Dir}}", "github.com/rpcgen/rpcgen")
	if err == nil {
		_, err = output("go", "-C", strings.TrimSpace(root), "build", "-o", program, "./examples/workers")
	}
	return err
}

func output(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w", cmd, err)
	}
	return string(text), nil
}

var total = regexp.MustCompile(`there are (\d+) primes below \d+, counted in ([\d.]+) s`)

// measure returns each strategy's time from its first task to its last result.
func measure(program string, workers, limit, primes int) (seconds []float64, _ error) {
	text, err := output(program, "-steady", "-n", strconv.Itoa(workers), "-limit", strconv.Itoa(limit))
	if err != nil {
		return nil, err
	}
	for _, match := range total.FindAllStringSubmatch(text, -1) {
		if took, err := strconv.ParseFloat(match[2], 64); err == nil && match[1] == strconv.Itoa(primes) {
			seconds = append(seconds, took)
		}
	}
	if len(seconds) != len(strategies) {
		return nil, fmt.Errorf("want %d primes from each strategy, got:\n%s", primes, text)
	}
	return seconds, nil
}

func sieve(below int) (primes int) {
	composite := make([]bool, below)
	for n := 2; n < below; n++ {
		if !composite[n] {
			primes++
			for multiple := 2 * n; multiple < below; multiple += n {
				composite[multiple] = true
			}
		}
	}
	return primes
}

func spread(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", rig.Median(values), slices.Min(values), slices.Max(values))
}
