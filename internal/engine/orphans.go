package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// orphans are the connections that have ended while their handlers run on.
type orphans struct {
	mu    sync.Mutex // may be taken with a peer's lock held
	conns map[*conn]struct{}
}

// update is called, with its peer's lock held, for a connection that has ended.
func (o *orphans) update(c *conn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case c.running == 0:
		delete(o.conns, c)
	case o.conns == nil:
		o.conns = map[*conn]struct{}{c: {}}
	default:
		o.conns[c] = struct{}{}
	}
}

// join returns them together with conns, oldest first. One that is just ending may be among both.
func (o *orphans) join(conns []*conn) []*conn {
	o.mu.Lock()
	conns = slices.AppendSeq(conns, maps.Keys(o.conns))
	o.mu.Unlock()
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Compact(conns)
}
