package dial

import (
	"strings"
	"time"
)

// A Caller is a node that has dialled in.
type Caller struct {
	Identity    string
	Incarnation uint64
	// Home is where it listens, as Home spells it.
	Home string
}

// Recognize ends the back-off if the caller may be the node at the given address.
func (d *Dialer) Recognize(address string, c Caller) {
	a, err := ParseAddress(address)
	if err != nil || a.Scheme != "" || a.Identity != "" && a.Identity != c.Identity || a.Incarnation != 0 && a.Incarnation != c.Incarnation {
		return
	}
	// In the simulator, an address may leave its port out.
	named := c.Home == canonical(a.HostPort, "localhost") || strings.HasPrefix(c.Home, a.HostPort+":")
	struggling := d.failures > 0 || d.first != nil && time.Since(d.first.begins) > headStart
	switch {
	case named || c.Home == d.home || a.Incarnation != 0:
		d.hasten(true)
	case struggling && d.guesses.allow(d.MaxBackoff):
		// Any name, proxy or forwarded port may lead to the caller. Only a dial can tell.
		d.hasten(false)
	}
}

// hasten ends the back-off. Unless it is certain that the peer is up, that
// costs one dial and makes no call wait longer.
func (d *Dialer) hasten(certain bool) {
	if d.notBefore = (time.Time{}); certain {
		d.failures = 0
	}
	switch first := d.first; {
	case first == nil:
	case time.Until(first.begins) > 0:
		first.stop()
		d.first = d.attempt(0)
		d.first.takesOver = first.takesOver
	case certain || d.second == nil || !d.second.takesOver:
		d.second.stop()
		d.second = d.attempt(headStart - time.Since(first.begins))
		// The calls are handed on only once, or a peer that can only dial out could hold them for ever.
		d.second.takesOver = certain && !first.takesOver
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
