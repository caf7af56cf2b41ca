package events

import (
	"cmp"
	"slices"
)

// An Order says which event of a pool is chosen next.
type Order uint8

// The orders.
const (
	FIFO Order = iota
	Stack
	ByPriority
)

// A Slot is the place of an event in its pool. Zero is no place.
type Slot int32

// A Ticket stands for an event that has been chosen. The zero Ticket stands for none.
type Ticket struct {
	id     uint64
	slot   Slot
	serial uint32 // zero outside a queue, where any choice of an event can acknowledge it
}

type entry struct {
	Event
	offer      *offer // nil unless it waits in a pool with offers
	prev, next Slot
	serial     uint32 // of its ticket
	chosen     bool
}

// A pool holds events until they are removed. Those not yet chosen are waiting.
type pool struct {
	order   Order
	entries []entry // by Slot
	free    Slot    // the first unused entry; next links the others
	levels  levels  // just one unless the order is ByPriority
	offers  *offers // nil until a rule needs them
	count   int
	waiting int
	bytes   int
	// An event's Data is part of the batch that it came in, and keeps all of that alive.
	// pinned bounds those bytes.
	pinned int
}

func (p *pool) add(e *Event) {
	s := p.free
	if s != 0 {
		p.free = p.entries[s].next
	} else {
		s = Slot(max(len(p.entries), 1))
		p.entries = slices.Grow(p.entries, 2)[:s+1]
	}
	p.entries[s].Event = *e
	p.count++
	p.bytes += len(e.Data)
	p.pinned += len(e.Data) + 16
	p.link(s)
}

// levelOf returns the level of the event at s, which may be new and empty.
func (p *pool) levelOf(s Slot) *level {
	switch {
	case p.order == ByPriority:
		return p.levels.at(p.entries[s].Priority)
	case p.anyWaiting():
		return p.levels.lowest()
	}
	return p.levels.at(0)
}

func (p *pool) link(s Slot) {
	e := &p.entries[s]
	e.prev, e.next, e.chosen = 0, 0, false
	if p.waiting++; p.offers != nil {
		e.offer = p.offers.add(s, e.Priority)
	}
	l := p.levelOf(s)
	if l.oldest == 0 {
		l.oldest, l.newest = s, s
		return
	}
	e.prev, p.entries[l.newest].next, l.newest = l.newest, s, s
}

func (p *pool) unlink(s Slot) {
	e := &p.entries[s]
	if p.waiting--; e.offer != nil {
		p.offers.withdraw(e.offer)
		e.offer = nil
	}
	l := p.levelOf(s)
	if e.prev != 0 {
		p.entries[e.prev].next = e.next
	} else {
		l.oldest = e.next
	}
	if e.next != 0 {
		p.entries[e.next].prev = e.prev
	} else {
		l.newest = e.prev
	}
	if l.oldest == 0 {
		p.levels.remove(l.priority)
	}
}

func (p *pool) anyWaiting() bool { return !p.levels.empty() }

// first returns the waiting event that is to be chosen next.
func (p *pool) first() Slot {
	if p.order == Stack {
		return p.levels.highest().newest
	}
	return p.levels.highest().oldest
}

// last returns the waiting event that would be chosen last.
func (p *pool) last() Slot {
	if p.order == Stack {
		return p.levels.lowest().oldest
	}
	return p.levels.lowest().newest
}

func (p *pool) ticket(s Slot) Ticket { return Ticket{p.entries[s].ID, s, p.entries[s].serial} }

func (p *pool) holds(t Ticket) bool { return int(t.slot) < len(p.entries) && p.ticket(t.slot) == t }

// offered returns the offers, which the pool keeps up from the first call on.
func (p *pool) offered() *offers {
	if p.offers == nil {
		p.offers = new(offers)
		for _, block := range p.levels {
			for _, l := range block {
				for s := l.oldest; s != 0; s = p.entries[s].next {
					p.entries[s].offer = p.offers.add(s, p.entries[s].Priority)
				}
			}
		}
	}
	return p.offers
}

func (p *pool) remove(s Slot) {
	e := &p.entries[s]
	if !e.chosen {
		p.unlink(s)
	}
	p.count--
	p.bytes -= len(e.Data)
	*e = entry{next: p.free}
	p.free = s
	if p.count == 0 {
		// Starting over keeps the next events side by side in memory.
		p.entries, p.free, p.pinned = p.entries[:0], 0, 0
	}
}

// reoffer makes the chosen events wait again, in their old places.
func (p *pool) reoffer() {
	slots := make([]Slot, 0, p.count)
	for s := range p.entries {
		if e := &p.entries[s]; e.ID != 0 {
			e.Redelivered = e.Redelivered || e.chosen
			if slots = append(slots, Slot(s)); !e.chosen {
				p.unlink(Slot(s))
			}
		}
	}
	slices.SortFunc(slots, func(a, b Slot) int { return cmp.Compare(p.entries[a].ID, p.entries[b].ID) })
	for _, s := range slots {
		p.link(s)
	}
}

// unpin copies the events' data once much more has passed through than is left,
// so that a few events which stay long do not keep whole batches alive.
func (p *pool) unpin() {
	if p.pinned < 4*(p.bytes+16*len(p.entries))+1<<20 {
		return
	}
	all := make([]byte, 0, p.bytes)
	for s := range p.entries {
		e := &p.entries[s]
		all = append(all, e.Data...)
		e.Data = all[len(all)-len(e.Data):]
	}
	p.pinned = p.bytes
}
