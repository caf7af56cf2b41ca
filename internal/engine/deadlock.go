package engine

import (
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Calls that wait at a gate are deadlocked if the running handlers wait for them, through
// any number of nodes. So a gate that stays shut sends a Probe to its caller. A node whose
// handlers wait for the probe's sender passes it on to its own callers, and a probe
// that gets back to its origin has found a cycle. The gate then refuses calls for a while,
// which fails the handlers that wait and frees their room.
//
// A call counts as a handler's if it has that handler's context, or leaves from its fiber or
// goroutine. For work that a handler has given to others there is a late and looser test:
// the caller sends an Expired probe straight back if it is running any handler.
const (
	checksBeforeProbe      = 2
	checksBeforeLooseProbe = 60
	maxSeenProbes          = 4096
)

// countNested follows the calls that handlers have made.
func (n *Node) countNested(c *Call, change int) {
	if c.handler != nil {
		n.nested.Add(int64(change))
	}
}

// holdsUpHandler reports whether a handler may be waiting for the call.
func (c *Call) holdsUpHandler() bool {
	if c.method.Shape == desc.OneWay {
		return c.node.oneWays.HoldsUpHandler()
	}
	return c.handler != nil && !c.handler.Returned()
}

// holdsUpHandlers reports whether a handler of this node may be waiting for the peer.
func (c *conn) holdsUpHandlers() bool {
	if c.node.nested.Load() == 0 {
		return false
	}
	calls := c.calls.Sorted()
	for _, w := range c.windows {
		calls = slices.AppendSeq(calls, w.waiting.calls.All())
	}
	if c.dialer != nil {
		calls = slices.AppendSeq(calls, c.dialer.backlog.calls.All())
	}
	return c.lock.blocked > 0 || slices.ContainsFunc(calls, (*Call).holdsUpHandler)
}

// suspectDeadlock takes the number of checks for which the gate has let no call start.
func (c *conn) suspectDeadlock(idleChecks int) {
	n := c.node
	probe := frame.Frame{Kind: frame.Probe, Size: n.incarnation}
	switch {
	case idleChecks > 0 && idleChecks%checksBeforeLooseProbe == 0 && n.Usage().Outgoing > 0:
		probe.Flags = frame.Expired
	case idleChecks < checksBeforeProbe || n.nested.Load() == 0:
		return
	}
	probe.Method = n.host.Uint64() | 1
	c.lock.Lock()
	defer c.lock.Unlock()
	c.gate.probe = probe.Method
	if c.theirs.Features&frame.FeatureProbe == 0 {
		c.breakDeadlock(probe.Method) // there is no way to find out
	} else {
		c.send(&probe)
	}
}

// breakDeadlock takes a probe that has come back.
func (c *conn) breakDeadlock(probe uint64) {
	if g := &c.gate; g.probe == probe && g.idleChecks >= checksBeforeProbe {
		g.refusing = true
		c.relieve()
	}
}

func (c *conn) deadlockError() *status.Error {
	limits := &c.node.limits
	return status.Errorf(status.ResourceExhausted, "the server's handlers are at a limit, and wait for calls that wait for them: the connection has %d handlers of %d, and the node %d of %d and %d bytes of %d",
		c.running, limits.ConnectionHandlers, c.node.handlers.Running(), limits.Handlers, c.node.memory.Used(), limits.Memory)
}

func (c *conn) onProbe(f *frame.Frame) {
	n, probe := c.node, frame.Frame{Kind: frame.Probe, Method: f.Method, Size: f.Size, Flags: f.Flags}
	loose, ours := f.Flags&frame.Expired != 0, f.Size == n.incarnation
	if loose && !ours {
		if n.handlers.Running() > 0 {
			c.passProbe(&probe)
		}
		return
	}
	if !loose && !c.holdsUpHandlers() || !n.probes.isNew(probe.Method) {
		return
	}
	n.host.Go(sched.Plumbing, func() {
		n.eachConn(func(c *conn) {
			if ours {
				c.breakDeadlock(probe.Method)
			} else if c.inbound.Len() > 0 {
				c.passProbe(&probe)
			}
		})
	})
}

// passProbe drops the probe if the peer is not reading. Probes need no credit, and their origin repeats them.
func (c *conn) passProbe(probe *frame.Frame) {
	if c.ordered.Bytes() <= maxUnsent {
		c.send(probe)
	}
}

// seenProbes keeps a probe from going round a cycle that its origin is no part of.
type seenProbes struct {
	mu   sync.Mutex
	seen map[uint64]bool
}

func (s *seenProbes) isNew(probe uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen[probe] {
		return false
	}
	if s.seen == nil || len(s.seen) == maxSeenProbes {
		s.seen = map[uint64]bool{}
	}
	s.seen[probe] = true
	return true
}
