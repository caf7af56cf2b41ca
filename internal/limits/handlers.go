package limits

import (
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// Handlers counts a node's running handlers against a limit. It also keeps the
// connections, of type C, whose calls wait for one to end, in the order of their turns.
type Handlers[C any] struct {
	Limit int

	running, reserved atomic.Int64
	anyWaiting        atomic.Bool
	mu                sync.Mutex // may be taken with any other lock held
	waiting           ring.List[C]
}

// Running returns the count.
func (h *Handlers[C]) Running() int { return int(h.running.Load()) }

// Room returns how many more handlers can start, beside those that room is reserved for.
func (h *Handlers[C]) Room() int { return h.Limit - int(h.running.Load()+h.reserved.Load()) }

// Reserve keeps room for handlers that are about to start, or with a negative number gives it back.
func (h *Handlers[C]) Reserve(handlers int) { h.reserved.Add(int64(handlers)) }

// Claim counts one more handler, unless the limit is reached.
func (h *Handlers[C]) Claim() bool {
	for running := h.running.Load(); running < int64(h.Limit); running = h.running.Load() {
		if h.running.CompareAndSwap(running, running+1) {
			return true
		}
	}
	return false
}

// Free undoes Claim. PassRoom must follow.
func (h *Handlers[C]) Free() { h.running.Add(-1) }

// Join gives c a turn, through its link, unless it is waiting already.
func (h *Handlers[C]) Join(link *ring.Link[C], c *C) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !link.Linked() {
		h.waiting.Push(link, c)
		h.anyWaiting.Store(true)
	}
}

// PassRoom offers any room to those that wait, longest first, until one takes it.
func (h *Handlers[C]) PassRoom(offer func(*C) (taken bool)) {
	for taken := false; !taken && h.anyWaiting.Load() && h.Room() > 0; {
		h.mu.Lock()
		c := h.waiting.Pop()
		h.anyWaiting.Store(h.waiting.Front() != nil)
		h.mu.Unlock()
		taken = c != nil && offer(c)
	}
}
