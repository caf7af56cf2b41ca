package sim

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// identity is a hash of the present state, by the processes' histories.
func (x *explorer) identity() uint64 {
	// A sum, so that identityAfter can exchange one term.
	sum := scramble(x.shared) + x.handshakes()
	for _, p := range x.world.cluster.processes {
		sum += scramble(p.history.Load())
	}
	return sum
}

// identityAfter is what identity will be after a move that makes no choice and touches nothing else.
func (x *explorer) identityAfter(now uint64, m move) uint64 {
	if m.proc == nil || m.quiet {
		return mix(now, m.id)
	}
	history := m.proc.history.Load()
	return now - scramble(history) + scramble(mix(history, m.id))
}

// contents is a hash of the present state, by the test's key and all that the
// simulator holds. It leaves out the clock, so that a periodic system comes round again.
func (x *explorer) contents(key string) uint64 {
	w := x.world
	sum := mix(hashOf(key), uint64(x.faults), uint64(x.preemptions), uint64(w.chaos.kinds), uint64(w.scheduler.scriptSteps))
	for _, n := range w.cluster.nodes {
		p := n.proc.Load()
		sum += mix(n.id, n.disk.Hash(), bit(p.dead.Load()), bit(n.killed), bit(p.answers()), bit(p == x.lagging))
		if p.dead.Load() {
			continue
		}
		sum += mix(n.id, uint64(p.jobs), x.notesOf(p).busyWith, p.userRandom.state.Load())
		for _, waiter := range w.scheduler.waitersOf(p) {
			if waiter.Reason != sched.Idle {
				sum += mix(n.id, hashOf(waiter.Reason))
			}
		}
	}
	return sum + w.network.contents() + w.agenda.contents(w.clock.now())
}

func (n *network) contents() (sum uint64) {
	for _, c := range n.cuts {
		sum += hashOf(c.name)
	}
	for _, e := range n.ends {
		if e.err == nil {
			sum += e.contents()
		}
	}
	return sum
}

func (a *agenda) contents(now time.Duration) (sum uint64) {
	for _, t := range a.timers {
		if !t.proc.dead.Load() {
			sum += mix(t.proc.node.id, hashOf(t.label), uint64(t.due-now))
		}
	}
	for _, t := range a.choices() {
		sum += mix(t.proc.node.id, hashOf(t.label))
	}
	return sum
}

// contents is zero for an idle connection of rpcgen's, which is as good as none.
func (e *end) contents() (sum uint64) {
	path := mix(e.link.from.id, e.link.to.id)
	if e.tap.open != 0 {
		sum += mix(path, e.tap.open)
	}
	if s := e.socket; s != nil {
		sum += mix(path, hashOf(s.in.bytes.Bytes()[:s.in.arrived]), bit(s.closed), bit(s.sentLast), bit(s.receivedLast))
	}
	for i := range e.in {
		p, h := &e.in[i], path
		for _, m := range p.messages[:len(p.flights)] {
			if !m.inert {
				h = mix(h, m.content)
			}
		}
		sum += h - path
	}
	return sum
}
