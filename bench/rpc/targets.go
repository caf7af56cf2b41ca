package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A target is how many times the rate of the fastest rival an entry should reach.
type target struct {
	load   workload
	entry  string
	factor float64
	rivals rivals
}

type rivals struct {
	name    string
	entries []string
}

var (
	unaryGRPC  = rivals{"gRPC", []string{"grpc", "grpc+tuned"}}
	streamGRPC = rivals{"a gRPC stream", []string{"grpc-stream", "grpc-stream+tuned"}}
	// A stream is left out: it has no blocking calls, and its replies cannot overtake each other.
	bestPeer = rivals{"the best peer", []string{"grpc", "grpc+tuned", "nats", "netrpc", "drpc", "connect"}}
)

var targets = []target{
	{workload{64, 64}, "rpcgen", 2, bestPeer},
	{workload{64, 64}, "rpcgen", 5, unaryGRPC},
	{workload{64, 1024}, "rpcgen-async", 2.5, streamGRPC},
	{workload{64, 1024}, "rpcgen-async", 15, unaryGRPC},
	{workload{64, 1}, "rpcgen", 1, unaryGRPC},
}

// fastest returns the best row of the named entries, and the names that have none.
func fastest(rows []row, load workload, names ...string) (best *row, missing []string) {
	for _, name := range names {
		i := slices.IndexFunc(rows, func(r row) bool { return r.load == load && r.entry.String() == name })
		if i < 0 {
			missing = append(missing, name)
		} else if best == nil || rows[i].rate() > best.rate() {
			best = &rows[i]
		}
	}
	return best, missing
}

// printTargets judges the targets that this run has figures for.
func printTargets(w io.Writer, rows []row) {
	header := "\n| workload | contender | against | target | measured | holds |\n|---|---|---|--:|--:|---|\n"
	for _, t := range targets {
		ours, _ := fastest(rows, t.load, t.entry)
		rival, missing := fastest(rows, t.load, t.rivals.entries...)
		if ours == nil || rival == nil {
			continue
		}
		ratio, verdict := ours.rate()/rival.rate(), "yes"
		if ratio < t.factor {
			verdict = "NO"
		} else if missing != nil {
			verdict = "so far; not run: " + strings.Join(missing, ", ")
		}
		fmt.Fprintf(w, "%s| %v | %s | %s (%v) | %gx | %.2fx | %s |\n", header, t.load, t.entry, t.rivals.name, rival.entry, t.factor, ratio, verdict)
		header = ""
	}
}
