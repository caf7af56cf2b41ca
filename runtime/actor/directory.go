package actor

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// A directory knows the place of each actor that has moved, which is the node that it
// was last heard to be on. It is guarded by the system's lock.
type directory struct {
	sys     *System
	byActor map[key]placeEntry
	addrs   recentMap[string] // at which nodes have been reached
	sweeper sweeper
}

// A placeEntry is what a node knows of an actor that has moved.
type placeEntry struct {
	protocol.Place
	name  string // that it had here
	ended bool
	// These belong to the sweeper.
	stale      staleness
	generation uint32
}

// known returns the zero place for an actor that is not known to have moved.
func (d *directory) known(k key) protocol.Place { return d.byActor[k].Place }

// get reports false for an actor that is not known to have moved.
func (d *directory) get(k key) (placeEntry, bool) {
	entry, moved := d.byActor[k]
	return entry, moved
}

func (d *directory) set(k key, entry placeEntry) { d.byActor[k] = entry }
func (d *directory) forget(k key)                { delete(d.byActor, k) }

// of returns the actor's place, which is its home unless it is known to have moved.
func (d *directory) of(id ID) protocol.Place {
	if w, ok := d.byActor[id.key()]; ok {
		return w.Place
	}
	return protocol.Place{Node: id.Home}
}

// after returns this node as the next place of an actor. The stamp is the time,
// so that an actor restored from an old image counts as newer than the places it has had since.
func (d *directory) after(last protocol.Place) protocol.Place {
	return protocol.Place{Node: d.sys.node.Self(), Stamp: max(last.Stamp+1, uint64(time.Now().UnixNano()))}
}

// relocate takes note of where an actor is, if that is news. It needs the system's lock.
func (d *directory) relocate(k key, at protocol.Place) {
	w := d.byActor[k]
	// Other nodes' reports do not count for an actor that is here, or that they say is here.
	if at.Stamp <= w.Stamp || d.sys.cells.get(k) != nil || at.Node.Incarnation == d.sys.incarnation {
		return
	}
	d.byActor[k] = placeEntry{Place: at, name: w.name}
	d.sweeper.notePlace()
	d.follow(k)
}

// follow sends an actor's outbox and watches to its new place.
func (d *directory) follow(k key) {
	if o := d.sys.outboxes.get(k); o != nil {
		o.wake()
	}
	for _, w := range d.sys.watches.of(k) {
		w.owner.tell(w.target, protocol.Watch, w.tie)
	}
}

// endElsewhere takes note of the end of an actor that has a place. It needs the system's lock.
func (d *directory) endElsewhere(k key, reason protocol.Reason) {
	w := d.byActor[k]
	d.sys.ends.remember(k, reason)
	d.sys.names.drop(w.name, k)
	w.ended = true
	d.byActor[k] = w
	d.forgetIfEnded(k)
}

// forgetIfEnded forgets the place of an ended actor, once nothing here waits for an answer from there.
func (d *directory) forgetIfEnded(k key) {
	if d.byActor[k].ended && !d.sys.watches.has(k) && d.sys.outboxes.get(k) == nil {
		delete(d.byActor, k)
	}
}

// unchanged returns an actor's place, if that is still the one in e. It needs the system's lock.
func (d *directory) unchanged(e sweptPlace) (placeEntry, bool) {
	p, ok := d.byActor[e.actor]
	return p, ok && p.Stamp == e.stamp
}

// locate asks every connected node about another node, and about actors that were there.
func (d *directory) locate(ctx context.Context, node uint64, actors []key) {
	s := d.sys
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), inquiryTime)
	defer cancel()
	group := s.node.Group()
	group.Add(s.connected()...)
	for reply := range protocol.NewPostBroadcast(group).Locate(ctx, node, actors).Seq(ctx) {
		s.mu.Lock()
		if _, known := d.addrs.get(node); !known {
			d.learnAddr(node, reply.Value.Addr)
		}
		for _, notice := range reply.Value.Found {
			d.relocate(notice.Actor, notice.Place)
		}
		s.mu.Unlock()
	}
}

// learnAddr needs the system's lock.
func (d *directory) learnAddr(node uint64, addr string) {
	if addr != "" && node != 0 {
		d.addrs.put(node, addr)
	}
}
