// Command bench runs the benchmarks in the folders below it, and prints one Markdown
// table of rpcgen's figures, the best peer's, their ratios and the targets.
//
//	go -C bench run .                          # everything, in some minutes
//	go -C bench run . -svg chart.svg           # with a chart of the ratios
//	go -C bench run . -rows 'stream|MiB'       # some rows
//	go -C bench run . -rounds 1 -d 100ms       # a quick look
//	go -C bench run . -list                    # each row's own command
//
// A figure is the median of rounds in which the contenders take turns. The commands
// describe their methods, and those that start servers write profiles with -prof.
// The lossy link, the slow one and the paced calls need Linux and root.
// A benchmark that fails does not stop the
// others, and the exit status is then 1. A missed target is no failure.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	var p pace
	flag.IntVar(&p.rounds, "rounds", 5, "samples of each contender")
	flag.DurationVar(&p.duration, "d", 200*time.Millisecond, "measured time of a usual sample; slow rows take a multiple")
	pattern := flag.String("rows", "", "measure only the rows whose names match this `regexp`")
	chart := flag.String("svg", "", "write a chart of the ratios to this `file`")
	list := flag.Bool("list", false, "print the rows and their commands, and measure nothing")
	flag.Parse()
	if flag.NArg() > 0 || p.rounds < 1 || p.duration <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	chosen, err := choose(trials, *pattern)
	if err != nil {
		log.Fatal(err)
	}
	if *list {
		printCommands(os.Stdout, chosen, p)
		return
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	results, err := measure(ctx, os.Stdout, chosen, p)
	if *chart != "" && results != nil {
		err = errors.Join(err, os.WriteFile(*chart, drawChart(results), 0o666))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// choose returns the trials that have matching rows, with those rows alone.
func choose(all []trial, pattern string) (chosen []trial, _ error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return !wanted.MatchString(r.name) })
		if len(t.rows) > 0 {
			chosen = append(chosen, t)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("no row matches %q; -list names them", pattern)
	}
	return chosen, nil
}

func printCommands(w io.Writer, trials []trial, p pace) {
	for _, t := range trials {
		for _, r := range t.rows {
			t.rows = []row{r}
			words := []string{"run", "./" + t.folder}
			if t.isTest {
				words = []string{"test", "./" + t.folder, "-v"}
			}
			for _, word := range t.flags(t, p) {
				if strings.ContainsAny(word, " ($") {
					word = "'" + word + "'"
				}
				words = append(words, word)
			}
			fmt.Fprintf(w, "%s\n\tgo -C bench %s\n", r.name, strings.Join(words, " "))
		}
	}
}

// measure prints the rows of each trial as soon as it has ended.
func measure(ctx context.Context, w io.Writer, trials []trial, p pace) (results []result, _ error) {
	start := time.Now()
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	var failures []error
	programs := programs{dir: dir, built: map[string]error{}}
	fmt.Fprint(w, header)
	for _, t := range trials {
		figures, err := programs.run(ctx, t, p)
		if ctx.Err() != nil {
			return results, errors.New("interrupted")
		}
		for _, r := range t.rows {
			res, missing := r.judge(figures)
			if err == nil && missing == nil {
				results = append(results, res)
				fmt.Fprintln(w, res.line())
			} else {
				failures = append(failures, fmt.Errorf("%s: %w", r.name, cmp.Or(err, missing)))
				fmt.Fprintln(w, failedLine(r))
			}
		}
	}
	printSummary(w, results, p.rounds, time.Since(start))
	return results, errors.Join(failures...)
}
