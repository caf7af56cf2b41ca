package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const header = "| Row | Default | TCP | Best peer | Default ratio | TCP ratio | Default target | TCP target | Spread, ±% | p50, µs | p99, µs | CPU, µs | Allocations |\n" +
	"|---|--:|--:|---|--:|--:|---|---|--:|--:|--:|--:|--:|\n"

var (
	perSecond   = metric{of: func(s rig.Sample) float64 { return s.Rate }, isRate: true, format: inUnit("/s")}
	timeForEach = metric{of: func(s rig.Sample) float64 { return 1e9 / s.Rate }, format: nanoseconds}
	p50         = metric{of: func(s rig.Sample) float64 { return float64(s.P50) }, format: nanoseconds}
	p99         = metric{of: func(s rig.Sample) float64 { return float64(s.P99) }, format: nanoseconds}
	download    = metric{of: func(s rig.Sample) float64 { return s.Value }, isRate: true, format: inUnit(" MB/s")}
	cpuForEach  = metric{of: func(s rig.Sample) float64 { return float64(s.CPU) }, format: nanoseconds}
	allocations = metric{of: func(s rig.Sample) float64 { return s.Allocations }, format: inUnit("")}
)

func valueIn(unit string) metric {
	return metric{of: func(s rig.Sample) float64 { return s.Value }, format: inUnit(unit)}
}

func inUnit(unit string) func(float64) string {
	return func(v float64) string { return number(v) + unit }
}

func nanoseconds(v float64) string {
	for _, unit := range []string{" ns", " µs", " ms"} {
		if v < 1000 {
			return number(v) + unit
		}
		v /= 1000
	}
	return number(v) + " s"
}

// number keeps three digits, or all before the point.
func number(v float64) string {
	if v < 100 {
		return strconv.FormatFloat(math.Round(v*1000)/1000, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |" }

func failedLine(r row) string {
	return tableLine(append([]string{r.name, "**failed**"}, make([]string, 11)...)...)
}

func (r result) line() string {
	var (
		values, ratios, targets [2]string
		peer                    string
		figures                 []rig.Figure
	)
	for i, o := range r.ours {
		figures, values[i] = append(figures, o.Figure), r.metric.format(r.value(o.Figure))
		if r.peer != nil {
			ratios[i] = fmt.Sprintf("%.2fx", o.ratio)
		}
		if o.holds {
			targets[i] = o.target + ": yes"
		} else if o.target != "" {
			targets[i] = o.target + ": **NO**"
		}
	}
	if r.peer != nil {
		figures, peer = append(figures, *r.peer), r.peer.Entry+" "+r.metric.format(r.value(*r.peer))
	}
	// each is empty if nothing was measured.
	each := func(of func(rig.Figure) float64) string {
		var texts []string
		for _, f := range figures {
			texts = append(texts, number(of(f)))
		}
		if !slices.ContainsFunc(texts, func(t string) bool { return t != "0" }) {
			return ""
		}
		return strings.Join(texts, " / ")
	}
	micros := func(of func(rig.Sample) time.Duration) string {
		return each(func(f rig.Figure) float64 {
			return f.Median(func(s rig.Sample) float64 { return float64(of(s)) / 1e3 })
		})
	}
	return tableLine(r.name, values[0], values[1], peer, ratios[0], ratios[1], targets[0], targets[1], each(r.spread),
		micros(func(s rig.Sample) time.Duration { return s.P50 }),
		micros(func(s rig.Sample) time.Duration { return s.P99 }),
		micros(func(s rig.Sample) time.Duration { return s.CPU }),
		each(func(f rig.Figure) float64 { return f.Median(allocations.of) }))
}

// spread is half the samples' range, in percent of their median.
func (r row) spread(f rig.Figure) float64 {
	if r.value(f) == 0 {
		return 0
	}
	values := f.Values(r.metric.of)
	return math.Round(50 * (slices.Max(values) - slices.Min(values)) / math.Abs(r.value(f)))
}

func printSummary(w io.Writer, results []result, rounds int, took time.Duration) {
	var targets, held int
	for _, r := range results {
		for _, o := range r.ours {
			if o.target != "" {
				targets++
			}
			if o.holds {
				held++
			}
		}
	}
	fmt.Fprintf(w, `
A ratio is how many times better rpcgen is than the best peer. A row with no transport to choose has its figure under Default.
The last five columns are Default / TCP / the best peer. Spread is half the range of the rounds. CPU and allocations are
for one call or item, in all processes together.

%d of %d targets hold. Rounds: %d. Time: %v.
`, held, targets, rounds, took.Round(time.Second))
}
