package rpchttp

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/observe"
)

// bucketsPerDoubling makes a percentile at most 9% too high.
const bucketsPerDoubling = 8

// A callKind is a method in one direction. Only the node's own program adds
// to their number: all the methods that it does not have are one.
type callKind struct {
	Method   string
	Incoming bool
}

func kindOf(c *observe.Call) callKind {
	if c.Method == nil {
		return callKind{"(unknown methods)", c.Incoming}
	}
	return callKind{c.Method.FullName(), c.Incoming}
}

type latencies struct {
	byKind sync.Map // callKind to *histogram
}

type histogram struct {
	refused, failed atomic.Int64
	buckets         [63 * bucketsPerDoubling]atomic.Int64
}

func (l *latencies) add(c *observe.Call, err error) {
	kind := kindOf(c)
	found, ok := l.byKind.Load(kind)
	if !ok {
		found, _ = l.byKind.LoadOrStore(kind, new(histogram))
	}
	h, _ := found.(*histogram)
	if wasRefused(c, err) {
		h.refused.Add(1)
		return
	}
	h.buckets[int(math.Ceil(math.Log2(float64(max(c.Took, 1)))*bucketsPerDoubling))].Add(1)
	if err != nil {
		h.failed.Add(1)
	}
}

type latencyRow struct {
	callKind
	Calls, Failed int64
	// These are zero if every call was refused.
	P50, P99, Max time.Duration
}

// rows are sorted by method.
func (l *latencies) rows() (all []latencyRow) {
	for k, v := range l.byKind.Range {
		h, _ := v.(*histogram)
		row := h.read()
		row.callKind, _ = k.(callKind)
		all = append(all, row)
	}
	slices.SortFunc(all, func(a, b latencyRow) int {
		if a.Method == b.Method && a.Incoming {
			return -1
		}
		return cmp.Or(cmp.Compare(a.Method, b.Method), 1)
	})
	return all
}

func (h *histogram) read() latencyRow {
	var (
		refused, failed = h.refused.Load(), h.failed.Load()
		timed           int64
		upTo            [len(h.buckets)]int64
	)
	for i := range h.buckets {
		timed += h.buckets[i].Load()
		upTo[i] = timed
	}
	percentile := func(p int64) time.Duration {
		if timed == 0 {
			return 0
		}
		bucket, _ := slices.BinarySearch(upTo[:], (timed*p+99)/100)
		return time.Duration(math.Exp2(float64(bucket) / bucketsPerDoubling))
	}
	return latencyRow{Calls: timed + refused, Failed: failed + refused, P50: percentile(50), P99: percentile(99), Max: percentile(100)}
}
