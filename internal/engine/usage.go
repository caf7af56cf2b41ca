package engine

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
		if !c.drain.gotLast && !c.isToSelf() {
			u.Accepting++
		}
	})
	// A handler can outlast its connection.
	u.Incoming, u.Outgoing = total.Waiting+int(n.handlers.Load()), total.Queued+total.Sent
	u.Memory = int(n.memory.Load())
	return u
}

// survey visits each peer, connection and orphan with its link locked, sums their queues, and brings
// the node's count of memory up to date. Peers come first: calls move from them to connections.
func (n *Node) survey(eachPeer func(*Peer, Queues), eachConn func(*conn, Queues)) (total Queues) {
	conns, peers := n.snapshot()
	for _, p := range peers {
		p.link.lock()
		q := Queues{Queued: p.backlog.length}
		total.add(q)
		eachPeer(p, q)
		p.link.tell()
		p.link.unlock()
	}
	for _, c := range n.orphans.join(conns) {
		c.link.lock()
		q := c.queues()
		total.add(q)
		eachConn(c, q)
		c.link.tell()
		c.link.unlock()
	}
	return total
}

func (c *conn) queues() Queues {
	q := Queues{c.inbound.length - c.running, c.running, c.outgoing() - c.calls.length, c.calls.length, c.out.size()}
	for _, f := range c.flows {
		q.UnsentBytes += f.bytes
	}
	return q
}
