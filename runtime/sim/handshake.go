package sim

import (
	"strings"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// Members of an application greet each other and themselves, close the connections
// that they did it on, and ask to be told of each other's leaving. The application
// sees only the answer to a greeting, which makes a member. If the other steps were
// part of a process's history, every order of them would be a state of its own.
// So they are quiet: a state knows which have been taken, but not in what order.

// A handshakePart is what a frame does in package cluster's protocol.
type handshakePart uint8

const (
	notHandshake handshakePart = iota
	greeting
	refusal // of a greeting, which is then tried again
	watching
	otherHandshake
)

const membershipService = "rpcgen.cluster.Membership"

func handshakePartOf(f *frame.Frame, c *tappedCall) handshakePart {
	switch {
	case c.service != membershipService:
		return notHandshake
	case f.Kind == frame.Reply && f.Status != nil && c.probes:
		return refusal
	case f.Kind != frame.Call:
	case strings.HasSuffix(c.name, ".AwaitLeave"):
		return watching
	case f.Timeout == 0: // one with a timeout checks on a member, and may end its membership
		c.probes = true
		return greeting
	}
	return otherHandshake
}

// quietness says how much of a task's order matters.
type quietness uint8

const (
	ordered quietness = iota
	// unordered tasks are choices, because what they send depends on when they run.
	unordered
	// eager tasks do the same whenever they run, so they run as soon as their process is idle.
	eager
)

func (x *explorer) quietness(t *task) quietness {
	if x.wholeHandshakes || t.thread != nil {
		return ordered
	}
	if p := x.deliveries[t]; p == nil {
		if !x.closesProbe(t) {
			return ordered
		}
	} else if part := p.messages[0].handshake; part == refusal || part == greeting && p.to.proc != p.to.other.proc {
		return unordered
	} else if part != greeting && part != watching {
		return ordered
	}
	if x.mayInject(AllFaults) {
		return unordered // a fault may come first
	}
	return eager
}

// closesProbe reports whether t ends a connection that has carried only greetings, all of them answered.
func (x *explorer) closesProbe(t *task) bool {
	if !strings.HasPrefix(t.label, transport.ErrClosedByPeer.Error()) {
		return false
	}
	for _, e := range x.world.network.ends {
		if e.closing != t {
			continue
		}
		for _, c := range e.other.tap.calls {
			if !c.probes {
				return false
			}
		}
		return len(e.other.tap.calls) > 0 && len(e.tap.calls) == 0 && e.other.tap.open == 0 && e.other.handshakes()+e.handshakes() == 0
	}
	return false
}

// takeEager takes a step that needs no choice, if there is one.
func (x *explorer) takeEager() bool {
	for _, t := range x.world.agenda.choices() {
		if x.lagging == nil && x.quietness(t) == eager && len(x.turnsOf(t.proc)) == 0 {
			x.takeQuietly(t)
			return true
		}
	}
	return false
}

// takeQuietly runs t and all the turns that it leads to, as one step.
func (x *explorer) takeQuietly(t *task) {
	w := x.world
	x.stepped = t.proc
	x.quietSteps += scramble(t.id)
	for next := []*task{t}; len(next) > 0; next = x.turnsOf(t.proc) {
		w.agenda.take(next[0])
		if w.scheduler.perform(next[0]); !w.scheduler.drain() {
			return
		}
	}
}

// handshakes is a hash of the quiet steps and of the frames that they may have sent.
func (x *explorer) handshakes() uint64 {
	sum := x.quietSteps
	if sum != 0 {
		for _, e := range x.world.network.ends {
			sum += e.handshakes()
		}
	}
	return sum
}

// handshakes is a hash of the handshake's frames that are on their way to e.
func (e *end) handshakes() (sum uint64) {
	for i := range e.in {
		for at, m := range e.in[i].messages[:len(e.in[i].flights)] {
			if m.handshake != notHandshake {
				sum += mix(e.id, uint64(at), m.content)
			}
		}
	}
	return sum
}
