package hooks

import (
	"cmp"
	"slices"
)

// A MapOrder decides the order of loops over maps in one run.
type MapOrder struct {
	// Each place in the code draws its own numbers in each turn, so a table that only the first
	// run of a process has to build changes the order of no other loop.
	seed  uint64
	loops []loopCount

	assigned uint64
	ranks    map[uintptr]uint64 // by hash
}

type loopCount struct {
	site  *Site
	count uint64
}

// StartTurn sets what the following orders come from.
func (o *MapOrder) StartTurn(seed uint64) { o.seed, o.loops = seed, o.loops[:0] }

// Start returns three numbers that identify a loop, to be hashed for Hooks.MapStart.
func (o *MapOrder) Start(pc uintptr) (seed, line, count uint64) {
	site := CallSite(pc)
	at := slices.IndexFunc(o.loops, func(l loopCount) bool { return l.site.Line == site.Line && l.site.File == site.File })
	if at < 0 {
		at, o.loops = len(o.loops), append(o.loops, loopCount{site: site})
	}
	o.loops[at].count++
	return o.seed, uint64(site.Line), o.loops[at].count
}

// Assign is Hooks.MapAssign.
func (o *MapOrder) Assign(hash uintptr) {
	if o.ranks == nil {
		o.ranks = map[uintptr]uint64{}
	}
	o.assigned++
	o.ranks[hash] = o.assigned
}

// Sort is Hooks.MapOrder. Keys come in the order in which they were last put into any map, since addresses differ from run to run.
// A sync.Map has hashes of its own, so there only its own order counts.
func (o *MapOrder) Sort(hashes []uintptr) []int {
	order, ranks := make([]int, len(hashes)), make([]uint64, len(hashes))
	for i, hash := range hashes {
		order[i], ranks[i] = i, o.ranks[hash]
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(hashes[a], hashes[b])) })
	return order
}
