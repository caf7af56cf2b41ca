package engine

import "github.com/rpcgen/rpcgen/internal/frame"

// Usage is what a node holds at one moment.
type Usage struct {
	Connections int
	// Incoming counts calls that are queued or running, and Outgoing those that are queued or sent.
	Incoming, Outgoing int
	Streams            int
	// Memory is the bytes that count against the limit.
	Memory int
	// Accepting counts the connections on which a new call may still arrive.
	Accepting int
}

// Usage takes time in proportion to the connections and peers.
func (n *Node) Usage() (u Usage) {
	total := n.survey(func(*Peer, Queues) {}, func(c *conn, _ Queues) {
		if c.closed != nil && c.running > 0 {
			return // an orphan
		}
		u.Connections++
		u.Streams += len(c.streams)
		if !c.drain.Got(frame.Last) && !c.isToSelf() {
			u.Accepting++
		}
	})
	// A handler can outlast its connection.
	u.Incoming, u.Outgoing = total.Waiting+int(n.handlers.Load()), total.Queued+total.Sent
	u.Memory = n.memory.Used()
	return u
}

// survey visits each peer, connection and orphan with its peer's lock held, sums their queues, and brings
// the node's count of memory up to date. Peers come first: calls move from them to connections.
func (n *Node) survey(eachPeer func(*Peer, Queues), eachConn func(*conn, Queues)) (total Queues) {
	conns, peers := n.snapshot()
	for _, p := range peers {
		p.lock.Lock()
		q := Queues{Queued: p.backlog.length}
		total.add(q)
		eachPeer(p, q)
		p.lock.memory.Sync()
		p.lock.Unlock()
	}
	for _, c := range n.orphans.join(conns) {
		c.lock.Lock()
		q := c.queues()
		total.add(q)
		eachConn(c, q)
		c.lock.memory.Sync()
		c.lock.Unlock()
	}
	return total
}

func (c *conn) queues() Queues {
	return Queues{c.inbound.Len() - c.running, c.running, c.outgoing() - c.calls.Len(), c.calls.Len(), c.ordered.Bytes() + c.bulk.Bytes()}
}
