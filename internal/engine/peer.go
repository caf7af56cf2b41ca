package engine

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Peer is the calling end of a series of connections to one address, or of
// the one connection that a caller came over.
type Peer struct {
	routeBox
	route Route
	link  *link
	addr  string
	// Groups read these without the lock.
	health   atomic.Uint32
	failedAt atomic.Uint64 // Node.epochs when a dial last failed
	oneWays  account
	ended    *sched.Cell[struct{}]

	// Guarded by link.
	conn  *conn // the one that takes new calls
	bound bool  // conn is the only one that there will ever be

	backlog sendQueue
	dialing bool
	// retiring is the last connection while its calls have yet to start. A new
	// one would overtake them.
	retiring  *conn
	failures  int
	notBefore time.Time
}

// A peer's health.
const (
	untried uint32 = iota
	connected
	// troubled lasts until there is a connection again.
	troubled
)

func newPeer(l *link, addr string) *Peer {
	p := &Peer{link: l, addr: addr, ended: &l.node.ended}
	p.route = Route{node: l.node, peer: p}
	p.routeBox = opaque.Of(&p.route)
	return p
}

// Addr returns the address that the peer was made with, or that its caller came from.
func (p *Peer) Addr() string { return p.addr }

// Node returns the node that the peer belongs to.
func (p *Peer) Node() *Node { return p.link.node }

// Ended is filled when the peer can never take a call again.
func (p *Peer) Ended() *sched.Cell[struct{}] { return p.ended }

// Remote describes the other end of the current connection, if there is one.
func (p *Peer) Remote() (Member, Identity) {
	p.link.lock()
	defer p.link.unlock()
	if p.conn == nil {
		return Member{Addr: p.addr}, Identity{}
	}
	return Member{p.addr, p.conn.theirs.incarnation}, p.conn.identity
}

// Disconnect ends the current connection.
func (p *Peer) Disconnect() {
	p.link.lock()
	c := p.conn
	p.link.unlock()
	if c != nil {
		c.close(Errorf(Unavailable, "it was closed on purpose"))
	}
}

// enqueue sends c, or queues it. It returns an error if it did neither.
func (p *Peer) enqueue(c *Call, block bool) *Error {
	l := p.link
	l.lock()
	defer l.unlock()
	for {
		if l.node.closed.Load() {
			return errNodeClosed
		}
		queue := &p.backlog
		if conn := p.conn; conn != nil {
			if conn.refusal != nil {
				return conn.refusal
			}
			out := conn.methodFor(c.method)
			w := out.window(c)
			if w.isOpen() {
				if err := conn.check(c); err != nil {
					return err
				}
				p.watch(c)
				conn.commit(c, out, w, 0)
				return nil
			}
			queue = &w.waiting
		}
		if queue.bytes < l.node.limits.QueuedBytes {
			if err := l.afford(c.weight(), "sender"); err != nil {
				return failure(err, true)
			}
			p.watch(c)
			queue.push(c)
			p.dialIfNeeded()
			return nil
		}
		if !block {
			return refusal(ResourceExhausted, "the send queue to %s holds %d bytes, and the sender's limit is %d",
				p.addr, queue.bytes, l.node.limits.QueuedBytes)
		}
		if err := l.room.Wait(c.ctx, &l.mu, "room in a send queue"); err != nil {
			return failure(Interrupted(c.ctx, err), true)
		}
	}
}

func (p *Peer) watch(c *Call) {
	if c.done != nil {
		p.link.watch(c)
	}
}

func (p *Peer) dialIfNeeded() {
	if p.backlog.calls.Front() != nil {
		p.startDial()
	}
}

func (p *Peer) startDial() {
	n := p.link.node
	if p.conn == nil && !p.dialing && p.retiring == nil && !n.closed.Load() {
		p.dialing = true
		pause := time.Until(p.notBefore)
		n.host.Go(sched.Plumbing, func() { p.dial(pause) })
	}
}

// revive connects to the peer in the background.
func (p *Peer) revive() {
	p.link.lock()
	defer p.link.unlock()
	p.startDial()
}

// dial makes one attempt, on behalf of all the calls in the backlog.
func (p *Peer) dial(pause time.Duration) {
	c, err := p.connect(pause)
	p.link.lock()
	p.dialing = false
	if err == nil && c.refusal != nil {
		err = c.refusal
	}
	if err != nil {
		p.health.Store(troubled)
		p.failedAt.Store(p.link.node.epochs.Add(1))
		backoff := min(minBackoff<<min(p.failures, 10), maxBackoff)
		p.failures++
		p.notBefore = time.Now().Add(backoff/2 + time.Duration(p.link.node.host.Uint64()%uint64(backoff/2)))
		p.backlog.failAll(err)
		p.link.tell()
		p.link.unlock()
		return
	}
	p.health.Store(connected)
	p.conn, p.failures = c, 0
	for call := p.backlog.pop(); call != nil; call = p.backlog.pop() {
		c.place(call)
	}
	p.link.unlock()
	c.serve()
}

func (p *Peer) connect(pause time.Duration) (*conn, *Error) {
	n := p.link.node
	if pause > 0 && sched.Sleep(n.ctx, pause) != nil {
		return nil, errNodeClosed
	}
	required, addr := SplitAddr(p.addr)
	c, err := n.dial(n.ctx, p, addr, required)
	switch {
	case n.closed.Load():
		return nil, errNodeClosed
	case err != nil:
		code := CodeOf(err)
		if code != Unauthenticated && code != ResourceExhausted {
			code = Unavailable
		}
		return nil, refusal(code, "cannot connect to %s: %s", p.addr, detail(err))
	}
	return c, nil
}

// detail is err's text without the code that it may start with.
func detail(err error) string { return strings.TrimPrefix(err.Error(), CodeOf(err).String()+": ") }

// SplitAddr takes apart "identity@host:port", where the identity is optional.
func SplitAddr(addr string) (identity, hostPort string) {
	at := strings.LastIndexByte(addr, '@')
	return addr[:max(at, 0)], addr[at+1:]
}

// Wait waits until the peer has ended, and returns why.
func (p *Peer) Wait(ctx context.Context) error {
	if err := p.ended.Wait(ctx, "a peer to end"); err != nil {
		return Interrupted(ctx, err)
	}
	_, err := p.ended.Outcome()
	return err
}
