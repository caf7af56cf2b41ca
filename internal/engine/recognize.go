package engine

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// recognize ends the back-off of the peers that c's dialer may be.
func (n *Node) recognize(c *conn) {
	if c.theirs.Addr == "" {
		return // it does not listen
	}
	home := c.home()
	for _, p := range n.unconnected() {
		p.recognize(c, home)
	}
}

// unconnected returns the peers that have no connection, in an order that repeats.
func (n *Node) unconnected() (peers []*Peer) {
	n.mu.Lock()
	for _, held := range n.peers {
		if p := held.Value(); p != nil && p.health.Load() != connected {
			peers = append(peers, p)
		}
	}
	n.mu.Unlock()
	slices.SortFunc(peers, func(a, b *Peer) int { return cmp.Compare(a.addr, b.addr) })
	return peers
}

func (p *Peer) recognize(c *conn, home string) {
	identity, addr, incarnation, err := splitAddr(p.addr)
	if err != nil || strings.Contains(addr, "://") || identity != "" && identity != c.identity.Name || incarnation != 0 && incarnation != c.theirs.Incarnation {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	// In the simulator, an address may leave its port out.
	named := home == canonicalAddr(addr, "localhost") || strings.HasPrefix(home, addr+":")
	struggling := p.failures > 0 || p.first != nil && time.Since(p.first.begins) > headStart
	switch {
	case named || home == p.home || incarnation != 0:
		p.hasten(true)
	case struggling && p.guesses.allow(p.lock.node.config.Timings.Backoff):
		// Any name, proxy or forwarded port may lead to the caller. Only a dial can tell.
		p.hasten(false)
	}
}

// guesses rations the dials that unknown callers cause, or they would undo the back-off.
type guesses struct{ spentUntil time.Time }

// allow grants a few at once, and then one in each interval.
func (g *guesses) allow(interval time.Duration) bool {
	const burst = 4
	spent := max(time.Until(g.spentUntil), 0) + interval
	if spent > burst*interval {
		return false
	}
	g.spentUntil = time.Now().Add(spent)
	return true
}

// home returns where c's other end listens, or "" if it has not said.
func (c *conn) home() string {
	if c.theirs.Addr == "" {
		return ""
	}
	from, _, _ := net.SplitHostPort(c.transport.RemoteAddr()) // without a host, it matches nothing
	return canonicalAddr(c.theirs.Addr, from)
}

// canonicalAddr spells addr in one way. An address of every interface gets the host anyHost.
func canonicalAddr(addr, anyHost string) string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return addr
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = anyHost
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if host = ip.Unmap().String(); ip.IsLoopback() {
			host = "localhost"
		}
	}
	return net.JoinHostPort(strings.ToLower(strings.TrimSuffix(host, ".")), port)
}
