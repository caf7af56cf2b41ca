package engine

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// routeBox makes the public peer type satisfy the sealed Target.
type routeBox = opaque.Box[*Route]

// A Peer is the calling end of a series of connections to one address, or of
// the one connection that a caller came over.
type Peer struct {
	routeBox
	route Route
	lock  *peerLock
	addr  string
	// Groups read these without the lock.
	health   atomic.Uint32
	failedAt atomic.Uint64 // Node.epochs when a dial last failed
	oneWays  ledger.Account
	ended    *sched.Cell[struct{}]

	// Guarded by the peer's lock.
	conn  *conn // the one that takes new calls
	bound bool  // conn is the only one that there will ever be

	backlog sendQueue
	// retiring is the last connection while its calls have yet to start. A new
	// one would overtake them.
	retiring *conn
	draining *conn // the last to a node that is shutting down, while it lasts
	keepers  int   // want a connection even without calls
	dial     dial.Dialer
}

// A peer's health.
const (
	untried uint32 = iota
	connected
	// troubled lasts until there is a connection again.
	troubled
)

func newPeer(l *peerLock, addr string) *Peer {
	p := &Peer{lock: l, addr: addr, ended: &l.node.ended}
	p.route = Route{node: l.node, peer: p, oneWays: &p.oneWays}
	p.routeBox = opaque.Of(&p.route)
	return p
}

// Addr returns the address that the peer was made with, or that its caller came from.
func (p *Peer) Addr() string { return p.addr }

// Node returns the node that the peer belongs to.
func (p *Peer) Node() *Node { return p.lock.node }

// Route returns the route to the peer.
func (p *Peer) Route() *Route { return &p.route }

// Connected reports whether the peer has a connection that takes calls.
func (p *Peer) Connected() bool { return p.health.Load() == connected }

// Troubled reports whether the peer has lost or been refused a connection, and has had none since.
func (p *Peer) Troubled() bool { return p.health.Load() == troubled }

// FailedSince reports whether a dial has failed after the given Node.Epoch.
func (p *Peer) FailedSince(epoch uint64) bool { return p.failedAt.Load() > epoch }

// Protocol names the protocol of the current connection, or is empty.
func (p *Peer) Protocol() string {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.conn != nil {
		if path, ok := p.conn.transport.(transport.Path); ok {
			return path.Protocol()
		}
	}
	return ""
}

// Ended is filled when the peer can never take a call again.
func (p *Peer) Ended() *sched.Cell[struct{}] { return p.ended }

// Remote describes the other end of the current connection, if there is one.
func (p *Peer) Remote() (Member, export.Identity) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.conn == nil {
		return p.member(nil), export.Identity{}
	}
	return p.member(p.conn), p.conn.identity
}

// Disconnect ends the current connection.
func (p *Peer) Disconnect() {
	p.lock.Lock()
	c := p.conn
	p.lock.Unlock()
	if c != nil {
		c.close(status.Errorf(status.Unavailable, "it was closed on purpose"))
	}
}

// member names the other end of c, which may be nil.
func (p *Peer) member(c *conn) Member {
	m := Member{Addr: p.addr}
	if strings.Contains(p.addr, "#") {
		a, _ := dial.ParseAddress(p.addr) // a dial reports what is wrong with it
		m = Member{a.AnyRun, a.Incarnation}
	}
	if c != nil {
		m.Incarnation = c.theirs.Incarnation
	}
	return m
}

// Flush covers the one-way calls to the peer, broadcasts included.
func (p *Peer) Flush(ctx context.Context) error { return p.lock.node.oneWays.Flush(ctx, &p.oneWays) }

// Wait waits until the peer has ended, and returns why.
func (p *Peer) Wait(ctx context.Context) error {
	if err := p.ended.Wait(ctx, "a peer to end"); err != nil {
		return status.Interrupted(ctx, err)
	}
	_, err := p.ended.Outcome()
	return err
}
