package rig

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"
)

// A row holds the samples of one entry at one workload.
type row struct {
	entry   Entry
	load    Workload
	samples []Sample
}

func sorted[T cmp.Ordered](r row, figure func(Sample) T) []T {
	values := make([]T, len(r.samples))
	for i, s := range r.samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return values
}

func median[T ~float64 | ~int64](r row, figure func(Sample) T) T {
	return Median(sorted(r, figure))
}

// Median sorts values and returns their middle.
func Median[T ~float64 | ~int64](values []T) T {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func rateOf(s Sample) float64 { return s.Rate }

func (r row) rate() float64 { return median(r, rateOf) }

// printTable leaves out the latencies if nothing was timed.
func printTable(w io.Writer, rows []row) {
	timed := slices.ContainsFunc(rows, func(r row) bool { return r.samples[0].P50 > 0 })
	unit, digits, loadWidth := "msg", 3, 10
	if timed {
		unit, digits = "call", 2
	}
	for _, r := range rows {
		loadWidth = max(loadWidth, len(r.load.String()))
	}
	line := func(load, entry, rate, spread, p50, p99, cpu, allocations string) {
		fmt.Fprintf(w, "| %-*s | %-22s | %9s | %17s |", loadWidth, load, entry, rate, spread)
		if timed {
			fmt.Fprintf(w, " %8s | %8s |", p50, p99)
		}
		fmt.Fprintf(w, " %11s | %11s |\n", cpu, allocations)
	}
	line("workload", "contender", unit+"s/s", "min-max", "p50 µs", "p99 µs", "CPU µs/"+unit, "allocs/"+unit)
	line("---", "---", "--:", "--:", "--:", "--:", "--:", "--:")
	micros := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	for _, r := range rows {
		rates := sorted(r, rateOf)
		line(r.load.String(), r.entry.String(),
			fmt.Sprintf("%.0f", r.rate()),
			fmt.Sprintf("%.0f-%.0f", rates[0], rates[len(rates)-1]),
			fmt.Sprintf("%.0f", micros(median(r, func(s Sample) time.Duration { return s.P50 }))),
			fmt.Sprintf("%.0f", micros(median(r, func(s Sample) time.Duration { return s.P99 }))),
			fmt.Sprintf("%.*f", digits, micros(median(r, func(s Sample) time.Duration { return s.CPU }))),
			fmt.Sprintf("%.1f", median(r, func(s Sample) float64 { return s.Allocations })))
	}
}
