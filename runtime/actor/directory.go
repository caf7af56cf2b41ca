package actor

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A directory knows the place of each actor that has moved, which is the node that it
// was last heard to be on. It is guarded by the system's lock.
type directory struct {
	sys     *System
	byActor map[key]placeEntry
	addrs   recentMap[string] // by incarnation, the address at which a node was reached
	sweeper sweeper
}

// A placeEntry is what a node knows of an actor that has moved.
type placeEntry struct {
	protocol.Place
	name  string // the one that it had on this node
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

func (d *directory) set(k key, entry placeEntry)     { d.byActor[k] = entry }
func (d *directory) count() int                      { return len(d.byActor) }
func (d *directory) all() iter.Seq2[key, placeEntry] { return maps.All(d.byActor) }

// forget reports whether the actor had a place.
func (d *directory) forget(k key) bool {
	_, moved := d.byActor[k]
	delete(d.byActor, k)
	return moved
}

// addRemote records that an actor is on another node. If it has left this one, name is the name that it had.
func (d *directory) addRemote(k key, at protocol.Place, name string) {
	d.byActor[k] = placeEntry{Place: at, name: name}
	d.sweeper.notePlace()
}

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
	d.addRemote(k, at, w.name)
	d.follow(k)
}

// follow sends an actor's outbox and watches to its new place.
func (d *directory) follow(k key) {
	d.sys.outboxes.wake(k)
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
	if d.byActor[k].ended && !d.sys.watches.has(k) && !d.sys.outboxes.has(k) {
		delete(d.byActor, k)
	}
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
		if d.addrOf(node) == "" {
			d.learnAddr(node, reply.Value.Addr)
		}
		for _, notice := range reply.Value.Found {
			d.relocate(notice.Actor, notice.Place)
		}
		s.mu.Unlock()
	}
}

// Locate answers another node's locate.
func (d *directory) Locate(_ context.Context, node uint64, actors []key) (addr string, found []protocol.Notice, _ error) {
	s := d.sys
	if r := (route{sys: s, node: rpc.Member{Incarnation: node}}); node != s.incarnation {
		// The address that a caller came from is not one that it listens at.
		callers := s.node.Callers().Peers()
		for _, peer := range r.peers() {
			if !slices.Contains(callers, peer) {
				addr = peer.Addr()
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range actors {
		if w, ok := d.byActor[k]; ok {
			found = append(found, protocol.Notice{News: protocol.Arrived, Actor: k, Place: w.Place})
		}
	}
	return addr, found, nil
}

// addrOf returns "" if the node's address is not known.
func (d *directory) addrOf(node uint64) string {
	addr, _ := d.addrs.get(node)
	return addr
}

func (d *directory) forgetAddr(node uint64) { d.addrs.delete(node) }

func (d *directory) learnAddr(node uint64, addr string) {
	if addr != "" && node != 0 {
		d.addrs.put(node, addr)
	}
}
