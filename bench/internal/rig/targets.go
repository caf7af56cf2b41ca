package rig

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Target is how many times the rate of the fastest rival an entry should reach.
type Target struct {
	Load   Workload
	Entry  string
	Factor float64
	Rivals Rivals
}

// Rivals are entries under one name.
type Rivals struct {
	Name    string
	Entries []string
}

// fastest returns the best row of the named entries, and the names that have none.
func fastest(rows []row, load Workload, names ...string) (best *row, missing []string) {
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
func printTargets(w io.Writer, rows []row, targets []Target) {
	header := "\n| workload | contender | against | target | measured | holds |\n|---|---|---|--:|--:|---|\n"
	for _, t := range targets {
		ours, _ := fastest(rows, t.Load, t.Entry)
		rival, missing := fastest(rows, t.Load, t.Rivals.Entries...)
		if ours == nil || rival == nil {
			continue
		}
		ratio, verdict := ours.rate()/rival.rate(), "yes"
		if ratio < t.Factor {
			verdict = "NO"
		} else if missing != nil {
			verdict = "so far; not run: " + strings.Join(missing, ", ")
		}
		fmt.Fprintf(w, "%s| %v | %s | %s (%v) | %gx | %.2fx | %s |\n", header, t.Load, t.Entry, t.Rivals.Name, rival.entry, t.Factor, ratio, verdict)
		header = ""
	}
}
