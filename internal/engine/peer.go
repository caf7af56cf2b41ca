package engine

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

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
	oneWays  Account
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
	dialState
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
	p.route = Route{node: l.node, peer: p}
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
func (p *Peer) Remote() (Member, Identity) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.conn == nil {
		return p.member(nil), Identity{}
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

// A WaitMode says what a sender does about a full send queue.
type WaitMode uint8

// The modes.
const (
	CannotWait WaitMode = iota
	// CouldWait is for a group's goroutine, which tries the other members first.
	CouldWait
	WillWait
	// Overfill is for a goroutine's call that changes members after its stub has returned.
	// Only the memory limit refuses it, and the longer queue slows the goroutine.
	Overfill
)

// Enqueue sends c, or queues it. It returns an error if it did neither.
func (p *Peer) Enqueue(c *Call, mode WaitMode) *status.Error {
	l := p.lock
	c.began = l.node.stamp()
	l.Lock()
	defer l.Unlock()
	l.node.countNested(c, 1)
	err := p.sendOrQueue(c, mode)
	if err != nil {
		l.node.countNested(c, -1)
	}
	return err
}

func (p *Peer) sendOrQueue(c *Call, mode WaitMode) *status.Error {
	l := p.lock
	for {
		if l.node.closed.Load() {
			return errNodeClosed
		}
		conn, err := p.connFor(c)
		if err != nil {
			return err
		}
		queue := &p.backlog
		if conn != nil {
			out := conn.methodFor(c.method)
			w := out.window(c)
			if w.isOpen() {
				if err := conn.check(c); err != nil {
					return err
				}
				l.watch(c, conn)
				conn.commit(c, out, w, 0)
				return nil
			}
			queue = &w.waiting
		}
		// A sender that can wait does so early, and leaves the memory to those that cannot.
		limit := l.node.limits.QueuedBytes
		canWait := mode == CouldWait || mode == WillWait
		if canWait {
			limit = min(limit, 2*l.memory.Budget())
		}
		if queue.bytes < limit || mode == Overfill {
			if !canWait {
				if err := l.memory.Afford(c.weight(), "sender"); err != nil {
					return status.Failure(err, true)
				}
			}
			l.watch(c, nil)
			queue.push(c)
			p.dialIfNeeded()
			return nil
		}
		if mode != WillWait {
			return status.Refusal(status.ResourceExhausted, "the send queue to %s holds %d bytes, and the sender's limit is %d", p.addr, queue.bytes, limit)
		}
		if err := l.awaitRoom(c); err != nil {
			return status.Failure(status.Interrupted(c.ctx, err), true)
		}
	}
}

func (l *peerLock) awaitRoom(c *Call) error {
	if c.handler != nil {
		l.blocked++
		defer func() { l.blocked-- }()
	}
	return l.room.Wait(c.ctx, l, "room in a send queue")
}

// splitAddr takes apart "identity@host:port#incarnation", whose first and last parts are optional.
func splitAddr(addr string) (identity, hostPort string, incarnation uint64, err error) {
	at := strings.LastIndexByte(addr, '@')
	if at == 0 {
		return "", "", 0, errors.New("the identity before @ is empty")
	}
	hostPort, digits, pinned := strings.Cut(addr[at+1:], "#")
	if pinned {
		if incarnation, err = strconv.ParseUint(digits, 16, 64); err != nil {
			err = errors.New("the incarnation after # must be a hexadecimal number")
		}
	}
	return addr[:max(at, 0)], hostPort, incarnation, err
}

// member names the other end of c, which may be nil.
func (p *Peer) member(c *conn) Member {
	m := Member{Addr: p.addr}
	if at := strings.LastIndexAny(p.addr, "#@"); at >= 0 && p.addr[at] == '#' {
		m.Addr = p.addr[:at]
		_, _, m.Incarnation, _ = splitAddr(p.addr)
	}
	if c != nil {
		m.Incarnation = c.theirs.Incarnation
	}
	return m
}

// Wait waits until the peer has ended, and returns why.
func (p *Peer) Wait(ctx context.Context) error {
	if err := p.ended.Wait(ctx, "a peer to end"); err != nil {
		return status.Interrupted(ctx, err)
	}
	_, err := p.ended.Outcome()
	return err
}
