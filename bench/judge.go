package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A row compares rpcgen with its peers at one workload. All are named by their entries.
type row struct {
	name, load string
	metric     metric
	// plain has default options. A row with no transport to choose has no tcp.
	plain, tcp string
	peers      []string
	// floor is QUIC without RPC logic.
	floor string
	// targets are for plain and tcp.
	targets [2]target
}

// A target is the least ratio to a peer. Its zero value is "not behind the best
// peer", or with default options, floorShare of a floor that is itself behind.
type target struct {
	factor float64
	// against are the entries to take the best of, if not the row's peers.
	against []string
	// atMost is a limit on the figure itself.
	atMost float64
	none   bool
}

const floorShare = 0.9

// A metric is the part of a sample that a row is about.
type metric struct {
	of func(rig.Sample) float64
	// isRate says that more is better.
	isRate bool
	format func(float64) string
}

func (r row) entries() []string {
	return slices.DeleteFunc(append([]string{r.plain, r.tcp, r.floor}, r.peers...), func(e string) bool { return e == "" })
}

// A result is a measured row.
type result struct {
	row
	// ours are for default options, and then for TCP if the row has it.
	ours []outcome
	peer *rig.Figure
}

type outcome struct {
	rig.Figure
	// ratio is how many times better it is than the best peer, and needed the ratio
	// that would meet the target. Both are 0 without a peer.
	ratio, needed float64
	// target is empty if there is none.
	target string
	holds  bool
}

func (r row) value(f rig.Figure) float64 { return f.Median(r.metric.of) }

// ratio returns how many times better a is than b.
func (r row) ratio(a, b rig.Figure) float64 {
	if r.metric.isRate {
		return r.value(a) / r.value(b)
	}
	return r.value(b) / r.value(a)
}

func (r row) judge(all []rig.Figure) (result, error) {
	figures := map[string]rig.Figure{}
	for _, e := range r.entries() {
		i := slices.IndexFunc(all, func(f rig.Figure) bool { return f.Load == r.load && f.Entry == e && len(f.Samples) > 0 })
		if i < 0 {
			return result{}, fmt.Errorf("there is no figure for %s at %s", e, r.load)
		}
		// A ratio to nothing would be infinite, and meet any target.
		if v := r.value(all[i]); r.peers != nil && (!(v > 0) || math.IsInf(v, 0)) {
			return result{}, fmt.Errorf("%s measured nothing at %s", e, r.load)
		}
		figures[e] = all[i]
	}
	best := func(entries []string) rig.Figure {
		return figures[slices.MaxFunc(entries, func(a, b string) int { return cmp.Compare(r.ratio(figures[a], figures[b]), 1) })]
	}

	res := result{row: r}
	if r.peers != nil {
		res.peer = new(best(r.peers))
	}
	for i, entry := range []string{r.plain, r.tcp} {
		if entry == "" {
			continue
		}
		o, t := outcome{Figure: figures[entry]}, r.targets[i]
		if res.peer != nil {
			o.ratio = r.ratio(o.Figure, *res.peer)
		}
		if i == 0 && t.factor == 0 && r.floor != "" && r.ratio(figures[r.floor], *res.peer) < 1 {
			t = times(floorShare, r.floor)
		}
		switch factor := cmp.Or(t.factor, 1); {
		case t.atMost > 0:
			o.target, o.holds = "at most "+r.metric.format(t.atMost), r.value(o.Figure) <= t.atMost
		case t.against != nil:
			rival := best(t.against)
			ratio := r.ratio(o.Figure, rival)
			o.target, o.holds = fmt.Sprintf("%gx %s (is %.2fx)", factor, rival.Entry, ratio), ratio >= factor
			o.needed = factor * r.ratio(rival, *res.peer)
		case res.peer != nil && !t.none:
			o.target, o.holds, o.needed = fmt.Sprintf("%gx", factor), o.ratio >= factor, factor
		}
		res.ours = append(res.ours, o)
	}
	return res, nil
}
