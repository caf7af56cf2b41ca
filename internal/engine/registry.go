package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/weakmap"
)

// registry is what a node must find again.
type registry struct {
	mu        sync.Mutex
	listeners []transport.Listener
	conns     map[*conn]struct{}
	accepted  int
	sessions  map[session]*conn
	peers     weakmap.Map[Peer]
	pinned    []*Peer
	// orphans has the connections that have ended while their handlers run on. It needs no lock.
	orphans sync.Map
}

func newRegistry() registry {
	return registry{conns: map[*conn]struct{}{}, sessions: map[session]*conn{}}
}

// Peer returns the one peer for addr. One that has no connection and that
// nobody holds is forgotten.
func (n *Node) Peer(addr string) *Peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers.Get(addr)
	if p == nil {
		p = newDialler(n, addr)
		n.peers.Set(addr, p)
		if n.host.Simulated() {
			n.pinned = append(n.pinned, p)
		}
	}
	return p
}

// dialledPeers returns those of Peer that keep reports true for, in an order that repeats.
func (n *Node) dialledPeers(keep func(*Peer) bool) []*Peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.peers.Sorted(keep)
}

func anyPeer(*Peer) bool { return true }

// openConns returns the connections, oldest first.
func (n *Node) openConns() []*conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sortedConns()
}

func (r *registry) sortedConns() []*conn { return slices.SortedFunc(maps.Keys(r.conns), olderFirst) }

func olderFirst(a, b *conn) int { return cmp.Compare(a.serial, b.serial) }

// eachConn visits the connections, each with its peer's lock held.
func (n *Node) eachConn(visit func(*conn)) {
	for _, c := range n.openConns() {
		c.lock.Lock()
		visit(c)
		c.lock.Unlock()
	}
}

// Connected returns a peer for each open connection, oldest first: the one that
// dialled it, or else its caller.
func (n *Node) Connected() (peers []*Peer) {
	for _, c := range n.openConns() {
		if !c.isDownstream() {
			peers = append(peers, cmp.Or(c.dialer, c.caller))
		}
	}
	return peers
}

// noteOrphan is called, with its peer's lock held, for a connection that has ended.
func (c *conn) noteOrphan() {
	if c.running > 0 {
		c.node.orphans.Store(c, nil)
	} else {
		c.node.orphans.Delete(c)
	}
}

// adopt adds c to the node and queues its greeting.
func (n *Node) adopt(c *conn) *status.Error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var older *conn
	key := c.session()
	if c.dialer == nil {
		older = n.sessions[key]
	}
	switch {
	case n.closed.Load():
		return status.Errorf(status.Unavailable, "the node is closed")
	case c.dialer != nil:
	case n.drainCtx.Err() != nil && !c.isToSelf() && (older != nil || !n.awaitsCallsTo(c.theirs.Incarnation)):
		return status.Errorf(status.Unavailable, "the node is shutting down")
	case older != nil && older.theirs.Epoch >= c.theirs.Epoch:
		return status.Errorf(status.Unavailable, "a newer connection has taken this one's place")
	case older == nil && c.isCounted() && n.accepted >= n.limits.Connections:
		return status.Errorf(status.ResourceExhausted, "the server has %d connections, and its limit is %d", n.accepted, n.limits.Connections)
	}
	if older != nil {
		older.supersede()
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.closed != nil {
		return c.closed
	}
	n.conns[c] = struct{}{}
	if c.dialer == nil {
		n.sessions[key] = c
	}
	if c.isCounted() {
		n.accepted++
	}
	c.credit.Budget = c.lock.memory.Budget()
	c.send(n.hello(c))
	c.sendStuckLoops()
	n.host.Go(sched.Plumbing, c.lanes[0].write)
	return nil
}

// A session is a series of connections whose calls are ordered as one.
type session struct {
	identity    string
	incarnation uint64
	name        string
}

func (c *conn) session() session {
	return session{c.identity.Name, c.theirs.Incarnation, c.theirs.Session}
}

// forget undoes adopt.
func (n *Node) forget(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, adopted := n.conns[c]; !adopted {
		return
	}
	delete(n.conns, c)
	if c.isCounted() {
		n.accepted--
	}
	if c.dialer == nil && n.sessions[c.session()] == c {
		delete(n.sessions, c.session())
	}
}

var errSuperseded = status.Errorf(status.Unavailable, "the peer has reconnected")

// supersede keeps calls in order across a reconnect: the dialer has given this
// connection up, so what has not started on it must never start.
func (c *conn) supersede() {
	c.lock.Lock()
	defer c.lock.Unlock()
	if !c.drain.Sent(frame.Started) {
		c.superseded = true
		c.closeSoon(errSuperseded)
	}
}
