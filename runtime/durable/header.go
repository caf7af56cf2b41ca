package durable

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
)

// The times in stored.Fiber.Due that are not times.
const (
	dueNow     = 0
	dueNever   = math.MaxInt64 - 1 // it waits for a signal, or has finished
	dueOnJoins = math.MaxInt64     // it has stopped, and is tried again when the members change
)

// A header is a fiber's record as it was read.
type header struct {
	stored.Fiber
	function, id string
	version      uint64
}

func (m *Member) readHeader(ctx context.Context, function, id string) (header, error) {
	return headerOf(m.store.get(ctx, keyOf(fibers, function, id)))
}

// headerOf takes the outcome of a read.
func headerOf(r Record, unread error) (h header, err error) {
	if unread != nil {
		return h, unread
	}
	h.function, h.id, _ = strings.Cut(r.Key[len(fibers):], "\x00")
	h.version = r.Version
	h.Fiber, err = unmarshal(stored.FiberCodec(), r)
	return h, err
}

func (h *header) key() string { return keyOf(fibers, h.function, h.id) }

func (h *header) String() string { return fmt.Sprintf("the fiber %q of %s", h.id, h.function) }

func (h *header) unchanged() Change { return Change{Key: h.key(), If: h.version} }

func (h *header) historyPrefix() string { return keyOf(history, h.Run, "") }

// replacedBy returns the changes that store next, and keep the agenda in step.
func (h *header) replacedBy(next stored.Fiber) []Change {
	changes := []Change{{Key: h.key(), If: h.version, Action: Put, Value: marshal(stored.FiberCodec(), next)}}
	if h.version != Absent && h.Due == next.Due {
		return changes
	}
	if h.version != Absent && h.Due != dueNever {
		changes = append(changes, Change{Key: keyOf(agenda, h.function, ordered(h.Due), h.id), If: Always, Action: Delete})
	}
	if next.Due != dueNever {
		changes = append(changes, Change{Key: keyOf(agenda, h.function, ordered(next.Due), h.id), If: Always, Action: Put})
	}
	return changes
}

// woken returns the changes that store the header, and make an unfinished fiber due at once.
func (h *header) woken() []Change {
	next := h.Fiber
	if next.State == stored.Unfinished {
		next.Due = dueNow
	}
	return h.replacedBy(next)
}

// newRun returns a name that no other history has.
func (m *Member) newRun() string {
	m.runs++
	return fmt.Sprintf("%016x-%x", m.node.Self().Incarnation, m.runs)
}
