// Command setcounter asks when a Counter, which subscribes to a Set's insertions and
// removals, can end up with another number than the set's size. It explores a model
// of the two and the dispatcher under every setting of eight parameters.
//
//	go run ./examples/setcounter                  # the table
//	go run ./examples/setcounter network=outage   # one setting
//	go run ./examples/setcounter -dot -changes 1 network=outage | dot -Tsvg > graph.svg
//
// The real components are in components.go, and the tests run them in the simulator
// to confirm each verdict.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	draw := flag.Bool("dot", false, "write the graph of one setting for Graphviz")
	mostChanges := flag.Int("changes", maxChanges, "how often the set may change; fewer make a smaller graph")
	flag.Parse()
	if err := run(os.Stdout, *draw, *mostChanges, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, draw bool, mostChanges int, words []string) error {
	if mostChanges < 1 || mostChanges > maxChanges {
		return fmt.Errorf("-changes is %d, and must be from 1 to %d", mostChanges, maxChanges)
	}
	if !draw && len(words) == 0 && mostChanges == maxChanges {
		all, err := newStudy()
		if err != nil {
			return err
		}
		return all.write(out)
	}
	with, err := parseSetting(words)
	if err != nil {
		return err
	}
	m, _ := newModel(with, mostChanges)
	m.Invariant("the count ends up as the size", func(s state) bool { return !s.disagrees() })
	graph, err := m.Explore()
	if err != nil {
		return err
	}
	if draw {
		return graph.WriteDOT(out)
	}
	text := "The two always agree."
	for _, path := range graph.Violations() {
		text = "The two disagree after:\n" + path.String()
	}
	_, err = fmt.Fprintf(out, "%v\n%v\n%s\n", with, graph, text)
	return err
}
