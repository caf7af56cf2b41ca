package sim

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A Link says how packets travel from one node to another.
type Link struct {
	// From and To pick the nodes. Nil stands for every node.
	From, To *Node
	// Each packet takes Latency, and up to Jitter more.
	Latency, Jitter time.Duration
	// Bandwidth is in bytes a second. Zero is no limit.
	Bandwidth int
}

// defaultLink has a wide jitter, because that is what reorders messages.
var defaultLink = Link{Latency: 100 * time.Microsecond, Jitter: 8 * time.Millisecond}

// SetLink applies to the packets sent from now on, in place of any earlier
// setting for the same nodes. The default is a latency of 0.1 ms with a jitter
// of 8 ms. Under [Explore], messages take no time.
func (w *World) SetLink(l Link) {
	if l.Latency < 0 || l.Jitter < 0 || l.Bandwidth < 0 {
		w.misuse("SetLink: a setting is negative in %+v", l)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.network.settings = append(w.network.settings, l)
	for _, existing := range w.network.links {
		existing.apply(l)
	}
}

// A network is guarded by its world.
type network struct {
	world    *World
	settings []Link
	links    map[[2]*Node]*link
	cuts     []*cut
	ends     []*end // the open ones, and some that have failed
	sweepAt  int    // the length at which the failed ones are dropped
	// coarse gives many packets the same latency, so that they arrive together.
	coarse bool
}

// A link carries the packets from one node to another.
type link struct {
	from, to *Node
	Link
	random    *rng
	throttle  int
	busyUntil [lanes]time.Duration
	dials     uint64
}

func (n *network) link(from, to *Node) *link {
	key := [2]*Node{from, to}
	l := n.links[key]
	if l == nil {
		l = &link{from: from, to: to, Link: defaultLink, random: newRNG(n.world.plan.seed, "link", from.id, to.id)}
		for _, setting := range n.settings {
			l.apply(setting)
		}
		n.links[key] = l
	}
	return l
}

func (l *link) apply(setting Link) {
	if (setting.From == nil || setting.From == l.from) && (setting.To == nil || setting.To == l.to) {
		l.Link = setting
	}
}

func (l *link) open() bool {
	return !slices.ContainsFunc(l.from.world.network.cuts, func(c *cut) bool { return c.only == 0 && c.blocks(l.from, l.to) })
}

// reaches reports whether a packet would be answered over the link back. The
// kernel answers for a process that was killed, and for the sockets of one that is paused.
func (l *link) reaches(back *link, socket bool) bool {
	p := l.to.proc.Load()
	return l.open() && back.open() && (p.answers() || l.to.killed || socket && !p.dead.Load())
}

// latency draws the time that one packet takes.
func (l *link) latency() time.Duration {
	switch w := l.from.world; {
	case w.explorer != nil:
		return 0
	case w.network.coarse:
		return l.Latency + l.Jitter>>l.random.below(3)
	}
	return l.Latency + spread(l.random, l.Jitter/64, l.Jitter)
}

// between draws the length of one of the transport's timers.
func (l *link) between(low, high time.Duration) time.Duration {
	if l.from.world.explorer != nil {
		return low
	}
	return time.Duration(l.random.between(int64(low), int64(high)))
}

// transmit returns when size bytes have left. As in QUIC, the first lane goes ahead of the second.
func (l *link) transmit(lane, size int, now time.Duration) time.Duration {
	bandwidth := l.Bandwidth
	if l.throttle > 0 && (bandwidth == 0 || l.throttle < bandwidth) {
		bandwidth = l.throttle
	}
	if bandwidth == 0 {
		return now
	}
	for i := lane; i < lanes; i++ {
		l.busyUntil[i] = max(l.busyUntil[i], now) + time.Duration(size)*time.Second/time.Duration(bandwidth)
	}
	return l.busyUntil[lane]
}

// unthrottle also speeds up what is waiting to leave, or the fault would outlast its end.
func (l *link) unthrottle() {
	w := l.from.world
	l.throttle, l.busyUntil = 0, [lanes]time.Duration{}
	for lane := range lanes {
		for _, e := range w.network.ends {
			p := &e.in[lane]
			if e.other.link != l || len(p.flights) == 0 {
				continue
			}
			for i, f := range p.flights {
				if f.at > w.clock.now() {
					p.flights[i].at = min(f.at, l.transmit(lane, f.size, w.clock.now())+l.latency())
				}
			}
			w.agenda.cancel(&p.delivery)
			p.armed = false
			p.arm()
		}
	}
}

func (n *network) add(ends ...*end) {
	if len(n.ends) >= n.sweepAt {
		n.ends = slices.DeleteFunc(n.ends, func(e *end) bool { return e.err != nil })
		n.sweepAt = 2*len(n.ends) + 16
	}
	n.ends = append(n.ends, ends...)
}

// review is called when a path or a node has come or gone.
func (n *network) review() {
	for _, e := range n.ends {
		e.review()
	}
}

// peersOf returns the other nodes that a node has connections to.
func (n *network) peersOf(node *Node) (peers []*Node) {
	for _, e := range n.ends {
		if peer := e.link.to; e.link.from == node && peer != node && e.err == nil && !slices.Contains(peers, peer) {
			peers = append(peers, peer)
		}
	}
	return peers
}

// A cut drops the packets that it blocks.
type cut struct {
	at       *Node
	name     string
	blocks   func(from, to *Node) bool
	scripted bool
	// only, if set, confines it to the bytes of one flow. Dials and keep-alives still pass.
	only flow
}

// A flow is one direction of a connection.
type flow uint8

const (
	calls   flow = iota + 1 // from the end that dialed
	answers                 // to that end
)

// passes reports whether the bytes that e sends get through.
func (e *end) passes() bool {
	return !slices.ContainsFunc(e.proc.world.network.cuts, func(c *cut) bool {
		return (c.only == 0 || c.only == e.sends) && c.blocks(e.link.from, e.link.to)
	})
}

func namesOf(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.name
	}
	return strings.Join(names, ", ")
}

func partition(side []*Node) *cut {
	return &cut{
		at: side[0], name: "partition of " + namesOf(side) + " from the rest",
		blocks: func(from, to *Node) bool { return slices.Contains(side, from) != slices.Contains(side, to) },
	}
}

func oneWay(sender, receiver *Node) *cut {
	return &cut{
		at: sender, name: fmt.Sprintf("cut from %s to %s", sender, receiver),
		blocks: func(from, to *Node) bool { return from == sender && to == receiver },
	}
}

func (n *network) addCut(c *cut, scripted bool) {
	c.at.record(trace.Fault, "%s", c.name)
	c.scripted = scripted
	n.cuts = append(n.cuts, c)
	n.review()
}

func (n *network) removeCut(c *cut) {
	c.at.record(trace.Fault, "the %s heals", c.name)
	n.cuts = slices.DeleteFunc(n.cuts, func(other *cut) bool { return other == c })
	n.review()
}

// heal removes the cuts that the test has made, and leaves the random ones.
func (n *network) heal() {
	for _, c := range slices.Clone(n.cuts) {
		if c.scripted {
			n.removeCut(c)
		}
	}
}

// crash fails the connections of p. Choose decides how much of what it had written still arrives.
func (n *network) crash(p *process, choose func(n int) int) {
	for _, e := range n.ends {
		if e.proc.node == p.node { // a killed process's sockets may linger
			e.crash(choose)
		}
	}
	n.review()
}

// kill has the kernel close what p has open. What a socket has been given is still delivered.
func (n *network) kill(p *process) {
	clear(p.listeners)
	for _, e := range n.ends {
		switch {
		case e.proc != p || e.err != nil:
		case e.socket == nil:
			e.other.expect(e.link.latency(), errBroken)
			e.fail(net.ErrClosed)
		case !e.socket.closed:
			e.socket.close()
		}
	}
	n.review()
}

var errBroken = errors.New("the connection was reset")

func (n *network) breakBetween(a, b *Node) {
	a.record(trace.Fault, "the connections to %s break", b)
	for _, e := range n.ends {
		if from, to := e.link.from, e.link.to; from == a && to == b || from == b && to == a {
			e.fail(errBroken)
		}
	}
}
