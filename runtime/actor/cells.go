package actor

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A cellTable holds the actors that are on this node. It is guarded by the system's lock.
type cellTable struct {
	sys     *System
	byKey   map[key]*cell
	started int // calls of nextLoop
	// cache lets a local sender find a cell without the lock.
	cache [1024]atomic.Pointer[cell]
}

// get returns nil if the actor is not on this node.
func (ct *cellTable) get(k key) *cell { return ct.byKey[k] }

func (ct *cellTable) all() iter.Seq[*cell] { return maps.Values(ct.byKey) }

func (ct *cellTable) put(c *cell) { ct.byKey[c.key] = c }

func (ct *cellTable) remove(c *cell) {
	delete(ct.byKey, c.key)
	ct.cached(c.key).CompareAndSwap(c, nil)
}

// nextLoop returns the system's loops in turn.
func (ct *cellTable) nextLoop() *loop.Loop {
	l := ct.sys.loops[ct.started%len(ct.sys.loops)]
	ct.started++
	return l
}

func (ct *cellTable) cached(k key) *atomic.Pointer[cell] {
	return &ct.cache[(k.Serial+k.Node)%uint64(len(ct.cache))]
}

// open returns the actor's cell if a message can go straight into its mailbox, or else nil.
func (ct *cellTable) open(k key) *cell {
	c := ct.byKey[k]
	if c == nil || c.frozen || c.behindOutbox {
		return nil
	}
	ct.cached(k).Store(c)
	return c
}

func (ct *cellTable) findOpen(k key) *cell {
	ct.sys.mu.Lock()
	defer ct.sys.mu.Unlock()
	return ct.open(k)
}

// launch gives c an ID and starts it.
func (ct *cellTable) launch(c *cell, run func(context.Context) error) (ID, error) {
	ct.sys.mu.Lock()
	defer ct.sys.mu.Unlock()
	if err := ct.admitNew(c); err != nil {
		return ID{}, err
	}
	c.start(run)
	return c.id, nil
}

// admitNew gives c an ID, and admits it.
func (ct *cellTable) admitNew(c *cell) error {
	c.id = ID{ct.sys.node.Self(), ct.sys.nextSerial()}
	c.key = c.id.key()
	return ct.admit(c)
}

// admit gives c its name, and adds it to the table.
func (ct *cellTable) admit(c *cell) error {
	if err := ct.admissible(c); err != nil {
		return err
	}
	ct.sys.names.take(c)
	ct.put(c)
	return nil
}

func (ct *cellTable) admissible(c *cell) error {
	if ct.sys.closed {
		return errClosed
	}
	if c.capacity < 1 {
		return fmt.Errorf("actor: a mailbox must hold at least one message, not %d", c.capacity)
	}
	// An actor that has moved away keeps its name only until another wants it.
	if h := ct.sys.names.get(c.name); h != (holder{}) && h.id.key() != c.key && ct.byKey[h.id.key()] != nil {
		return fmt.Errorf("%w: %q", ErrNameTaken, c.name)
	}
	return nil
}

func (ct *cellTable) stopAll(except *cell) {
	s := ct.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.delays.abandon()
	for _, k := range slices.SortedFunc(maps.Keys(ct.byKey), compareKeys) {
		if c := ct.byKey[k]; c != nil && c != except {
			c.stop(errClosed)
		}
	}
}
