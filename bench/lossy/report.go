//go:build linux

package main

import (
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func (r *row) name() string {
	if r.congestion == "bbr" {
		return r.Entry.String() + "+bbr"
	}
	return r.Entry.String()
}

func (r *row) workload() string {
	if r.Bulk {
		return "lossy"
	}
	return "lossy, 64 callers"
}

func figures(rows []*row) (all []rig.Figure) {
	for _, r := range rows {
		all = append(all, rig.Figure{Load: r.workload(), Entry: r.name(), Samples: r.samples})
	}
	return all
}

// spread returns a figure's median and its range.
func (r *row) spread(digits int, figure func(rig.Sample) float64) string {
	var values []float64
	for _, s := range r.samples {
		values = append(values, figure(s))
	}
	return fmt.Sprintf("%.*f (%.*f-%.*f)", digits, rig.Median(values), digits, slices.Min(values), digits, slices.Max(values))
}

func printTable(rows []*row) {
	fmt.Println("| workload | contender | p50 ms | p99 ms | calls/s | download MB/s |\n|---|---|--:|--:|--:|--:|")
	for _, r := range rows {
		fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", r.workload(), r.name(),
			r.spread(0, func(s rig.Sample) float64 { return s.P50.Seconds() * 1e3 }),
			r.spread(0, func(s rig.Sample) float64 { return s.P99.Seconds() * 1e3 }),
			r.spread(0, func(s rig.Sample) float64 { return s.Rate }),
			r.spread(2, func(s rig.Sample) float64 { return s.Value }))
	}
}
