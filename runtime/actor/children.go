package actor

import (
	"container/list"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// A child is a Child that a supervisor has, whether or not it runs just now.
type child struct {
	Child
	id       ID            // zero while it does not run
	place    *list.Element // nil once it has been removed
	namesake ring.Link[child]
}

func (c *child) running() bool { return c.id != ID{} }
func (c *child) removed() bool { return c.place == nil }

// A brood holds a supervisor's children in order, and finds, adds and removes one in constant time.
type brood struct {
	order  list.List
	byID   map[key]*child
	byName map[string]*ring.List[child] // the children given to Supervise may share a name
}

func newBrood() *brood {
	return &brood{byID: map[key]*child{}, byName: map[string]*ring.List[child]{}}
}

func (b *brood) all() []*child { return childrenFrom(b.order.Front()) }

// andLater returns c and the children after it.
func (c *child) andLater() []*child { return childrenFrom(c.place) }

func childrenFrom(e *list.Element) (children []*child) {
	for ; e != nil; e = e.Next() {
		children = append(children, e.Value.(*child))
	}
	return children
}

// runningAs and named return nil if there is no such child.
func (b *brood) runningAs(id ID) *child { return b.byID[id.key()] }

func (b *brood) named(name string) *child {
	if namesakes := b.byName[name]; namesakes != nil {
		return namesakes.Front()
	}
	return nil
}

func (b *brood) add(spec Child) *child {
	c := &child{Child: spec}
	c.place = b.order.PushBack(c)
	if c.Name != "" {
		if b.byName[c.Name] == nil {
			b.byName[c.Name] = new(ring.List[child])
		}
		b.byName[c.Name].Push(&c.namesake, c)
	}
	return c
}

func (b *brood) started(c *child, id ID) { c.id, b.byID[id.key()] = id, c }

func (b *brood) ended(c *child) {
	delete(b.byID, c.id.key())
	c.id = ID{}
}

// remove takes out a child that does not run, unless that has been done.
func (b *brood) remove(c *child) {
	if c.removed() {
		return
	}
	b.order.Remove(c.place)
	c.place = nil
	if c.namesake.Remove(); b.named(c.Name) == nil {
		delete(b.byName, c.Name)
	}
}
