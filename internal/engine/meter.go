package engine

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// meters time a node's calls, from when somebody first asks for that.
type meters struct {
	on       atomic.Bool
	byMethod sync.Map // meterKey to *meter
}

type meterKey struct {
	method   string
	incoming bool
}

// bucketsPerDoubling makes a percentile at most 9% too high.
const bucketsPerDoubling = 8

type meter struct {
	failed  atomic.Int64
	buckets [63 * bucketsPerDoubling]atomic.Int64
}

// TimeCalls makes the node keep the Latencies of its later calls, and their ages.
func (n *Node) TimeCalls() { n.meters.on.Store(true) }

// stamp is the start of a call, or zero if calls are not timed.
func (n *Node) stamp() int64 {
	if !n.meters.on.Load() {
		return 0
	}
	return n.clock()
}

func (n *Node) measure(m *Method, incoming bool, began int64, failed bool) {
	key := meterKey{m.fullName, incoming}
	found, ok := n.meters.byMethod.Load(key)
	if !ok {
		found, _ = n.meters.byMethod.LoadOrStore(key, new(meter))
	}
	meter, _ := found.(*meter)
	took := float64(max(n.clock()-began, 1))
	meter.buckets[int(math.Ceil(math.Log2(took)*bucketsPerDoubling))].Add(1)
	if failed {
		meter.failed.Add(1)
	}
}

// A Latency sums up the finished calls of one method in one direction.
type Latency struct {
	Method        string
	Incoming      bool
	Calls, Failed int64
	P50, P99, Max time.Duration
}

// Latencies is sorted by method.
func (n *Node) Latencies() (all []Latency) {
	for k, v := range n.meters.byMethod.Range {
		key, _ := k.(meterKey)
		meter, _ := v.(*meter)
		l := meter.read()
		l.Method, l.Incoming = key.method, key.incoming
		all = append(all, l)
	}
	slices.SortFunc(all, func(a, b Latency) int {
		if a.Method == b.Method && a.Incoming {
			return -1
		}
		return cmp.Or(cmp.Compare(a.Method, b.Method), 1)
	})
	return all
}

func (m *meter) read() Latency {
	l := Latency{Failed: m.failed.Load()}
	var upTo [len(m.buckets)]int64
	for i := range m.buckets {
		l.Calls += m.buckets[i].Load()
		upTo[i] = l.Calls
	}
	percentile := func(p int64) time.Duration {
		bucket, _ := slices.BinarySearch(upTo[:], (l.Calls*p+99)/100)
		return time.Duration(math.Exp2(float64(bucket) / bucketsPerDoubling))
	}
	l.P50, l.P99, l.Max = percentile(50), percentile(99), percentile(100)
	return l
}
