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
	conns, peers := n.snapshot()
	for _, p := range peers {
		p.link.lock()
		u.Outgoing += p.backlog.length
		p.link.tell()
		p.link.unlock()
	}
	for _, c := range conns {
		c.link.lock()
		u.Incoming += c.inbound.length - c.running
		u.Outgoing += c.outgoing()
		u.Streams += len(c.streams)
		if !c.drain.gotLast && !c.isToSelf() {
			u.Accepting++
		}
		c.link.tell()
		c.link.unlock()
	}
	u.Connections = len(conns)
	u.Incoming += int(n.handlers.Load())
	u.Memory = int(n.memory.Load())
	return u
}
