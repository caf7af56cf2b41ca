package engine

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/ring"
)

// A gate keeps a connection's calls in their inboxes while handlers are at a limit.
// Those calls keep their credit, which is what slows their sender.
type gate struct {
	requestBytes int  // of the running handlers
	reserved     int  // see inbox.reserve
	shut         bool // calls have had to wait, and a check is due
	idleChecks   int  // since a call last started
	refusing     bool // until the next check, to break a deadlock
	probe        uint64
	firstInbox   int // goes round, so that each method gets its part of the room
	stopCheck    func() bool
	waitLink     ring.Link[conn]
}

const gateCheckPeriod = time.Second

// isFull reports whether the connection's handlers are at its limit, or hold its part of the memory.
func (c *conn) isFull() bool {
	return c.running >= c.node.limits.ConnectionHandlers || c.gate.requestBytes > c.credit.Budget/4 && c.lock.memory.Held() > 2*c.credit.Budget
}

// room returns how many more calls may leave the inboxes, and whether the
// node's limit is what keeps that at zero.
func (c *conn) room() (calls int, nodeIsFull bool) {
	switch {
	case c.gate.refusing:
		return maxTurns, false
	case c.isFull():
		return 0, false
	}
	free := c.node.handlers.Room()
	return min(free, c.node.limits.ConnectionHandlers-c.running-c.gate.reserved), free <= 0
}

// reserve keeps room for turns that are about to run as goroutines, or gives it back. Otherwise the
// scheduler would decide whose call starts. A loop's turns reserve none, because it may be stalled.
func (b *inbox) reserve(turns int) {
	b.reserved += turns
	b.conn.gate.reserved += turns
	b.conn.node.handlers.Reserve(turns)
}

// roomOrWait is room for a call that is ready to start. If there is none, it sees
// to it that the inboxes are pumped when there may be.
func (c *conn) roomOrWait() int {
	room, nodeIsFull := c.room()
	if room > 0 {
		return room
	}
	if g := &c.gate; !g.shut {
		g.shut, g.idleChecks = true, 0
		g.stopCheck = c.node.host.AfterFunc(gateCheckPeriod, c.checkGate)
	}
	if nodeIsFull {
		c.awaitHandler()
		room, _ = c.room() // a handler that ended meanwhile did not see this connection
	}
	return room
}

// checkGate looks for room that came without a handler ending, and for a deadlock.
func (c *conn) checkGate() {
	c.lock.Lock()
	g := &c.gate
	g.refusing = false
	room, _ := c.room()
	if g.shut = room <= 0 && c.inbound.Len() > c.running && c.closed == nil; g.shut {
		g.idleChecks++
		g.stopCheck = c.node.host.AfterFunc(gateCheckPeriod, c.checkGate)
	} else {
		g.idleChecks = 0
	}
	idle := g.idleChecks
	c.relieve()
	c.lock.Unlock()
	c.suspectDeadlock(idle)
}

// relieve pumps every inbox, and reports whether a call is now about to start.
func (c *conn) relieve() (starting bool) {
	c.gate.firstInbox++
	for i := range c.inboxes {
		b := c.inboxes[uint(c.gate.firstInbox+i)%uint(len(c.inboxes))]
		starting = b.pump() || starting
	}
	return starting
}

// claimRoom counts in's handler as running, unless a limit is in the way.
func (c *conn) claimRoom(in *Inbound) bool {
	if c.isFull() || !c.node.handlers.Claim() {
		return false
	}
	c.running++
	c.gate.requestBytes += int(in.cost) - mux.CallOverhead
	c.gate.idleChecks = 0
	if in.method().Shape != desc.OneWay {
		c.awaited++
	}
	return true
}

// freeRoom undoes claimRoom, apart from the node's count. Node.passRoom must follow.
func (c *conn) freeRoom(in *Inbound) {
	c.running--
	c.gate.requestBytes -= int(in.cost) - mux.CallOverhead
	if in.method().Shape != desc.OneWay {
		c.awaited--
	}
	if c.gate.shut {
		c.awaitHandler()
	}
}

// awaitHandler has the connection's inboxes pumped when a handler ends, and its turn has come.
func (c *conn) awaitHandler() { c.node.handlers.Join(&c.gate.waitLink, c) }

// passRoom gives the room of a handler that has ended to the connection that has
// waited longest. No peer's lock may be held.
func (n *Node) passRoom() {
	n.handlers.PassRoom(func(c *conn) bool {
		c.lock.Lock()
		defer c.lock.Unlock()
		return c.relieve()
	})
}
