package export

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Table has a node's services. It can be read at any time, but calls of Add must not overlap.
type Table[H any] struct {
	contents atomic.Pointer[contents[H]] // copied on write
}

type contents[H any] struct {
	byName map[string]*Service[H]
	loops  []*sched.Loop
}

func (t *Table[H]) read() contents[H] {
	if c := t.contents.Load(); c != nil {
		return *c
	}
	return contents[H]{}
}

// Add gives s its Queue, and reports whether that is a new one.
// It panics if the name is taken, which is a mistake in the program.
func (t *Table[H]) Add(s *Service[H]) (newQueue bool) {
	old := t.read()
	if old.byName[s.desc.Name] != nil {
		panic("rpcgen: the service " + s.desc.Name + " is already registered on this node")
	}
	c := &contents[H]{map[string]*Service[H]{s.desc.Name: s}, slices.Clip(old.loops)}
	maps.Copy(c.byName, old.byName)
	if newQueue = s.loop != nil && !slices.Contains(c.loops, s.loop); newQueue {
		c.loops = append(c.loops, s.loop)
	}
	s.queue = uint64(slices.Index(c.loops, s.loop) + 1)
	t.contents.Store(c)
	return newQueue
}

// Get returns the service of that name, or nil.
func (t *Table[H]) Get(name string) *Service[H] { return t.read().byName[name] }

// All returns the services in the order of their names.
func (t *Table[H]) All() []*Service[H] {
	return slices.SortedFunc(maps.Values(t.read().byName), func(a, b *Service[H]) int { return cmp.Compare(a.desc.Name, b.desc.Name) })
}

// Has reports whether s, which may be nil or zero, is in the table.
func (t *Table[H]) Has(s *Service[H]) bool {
	return s != nil && s.desc != nil && t.Get(s.desc.Name) == s
}

// Loops returns those that the services run on. The first is that of queue 1. The slice must not be changed.
func (t *Table[H]) Loops() []*sched.Loop { return t.read().loops }

// Method returns the one that d names, whoever may call it, or nil.
func (t *Table[H]) Method(d frame.Declaration) *desc.Method {
	if s := t.Get(d.Service); s != nil && s.endpoints[d.Method] != nil {
		return s.endpoints[d.Method].Method
	}
	return nil
}
