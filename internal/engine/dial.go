package engine

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// newDialler returns a peer that dials addr when it needs a connection.
func newDialler(n *Node, addr string) *Peer {
	p := newPeer(newPeerLock(n), addr)
	p.dial.Config = dial.Config{Host: n.host, Closing: n.ctx, MaxBackoff: n.config.Timings.Backoff, Lock: p.lock, Dial: p.reach, Done: p.finishDial}
	return p
}

func (p *Peer) mayDial() bool {
	return p.conn == nil && p.retiring == nil && !p.lock.node.closed.Load()
}

func (p *Peer) startDial() {
	if p.mayDial() {
		p.dial.Start()
	}
}

func (p *Peer) dialIfNeeded() {
	if p.backlog.length > 0 {
		p.startDial()
	} else if p.keepers > 0 && p.mayDial() {
		p.dial.StartSoon()
	}
}

// Revive connects to the peer in the background.
func (p *Peer) Revive() {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.startDial()
}

// KeepConnected dials whenever there is no connection, until stop is called.
func (p *Peer) KeepConnected() (stop func()) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.keepers++
	p.startDial()
	return sync.OnceFunc(func() {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.keepers--
	})
}

// Connect waits until there is a connection.
func (p *Peer) Connect(ctx context.Context) error {
	defer p.KeepConnected()()
	l := p.lock
	l.Lock()
	defer l.Unlock()
	for {
		switch {
		case l.node.closed.Load():
			return errNodeClosed
		case p.conn != nil && p.conn.refusal != nil:
			return p.conn.refusal
		case p.conn != nil:
			return nil
		}
		if err := l.room.Wait(ctx, l, "a connection"); err != nil {
			if dialErr := p.dial.Err(); dialErr != nil {
				return status.Refusal(status.CodeOf(err), "%w: %w", err, dialErr)
			}
			return status.Refusal(status.CodeOf(err), "%w while connecting to %s", err, p.addr)
		}
	}
}

func (p *Peer) reach(ctx context.Context) (dialled transport.Conn, err error) {
	n := p.lock.node
	switch a, invalid := dial.ParseAddress(p.addr); {
	case invalid != nil:
		return nil, invalid
	case a.Scheme != "":
		dialled, err = n.config.DialScheme(n.resolvers.Choose(ctx, a.HostPort), n, a.Scheme, a.HostPort)
	default:
		ctx = transport.Expect(ctx, a.Identity)
		dialled, err = n.config.Transport.Dial(n.resolvers.Choose(ctx, a.HostPort), a.HostPort)
	}
	return dialled, classify(err)
}

// finishDial serves the new connection, or fails the calls in the backlog.
func (p *Peer) finishDial(dialled transport.Conn, dialErr error) {
	n := p.lock.node
	c, err := p.connect(dialled, dialErr)
	p.lock.Lock()
	if err == nil && c.refusal != nil {
		err = c.refusal
	}
	if err != nil {
		p.health.Store(troubled)
		p.failedAt.Store(n.epochs.Add(1))
		p.dial.Failed(err)
		p.failBacklog(err)
		p.lock.memory.Sync()
		n.observers.PeerGone(p.state(observe.Queues{}))
		p.dialIfNeeded()
		p.lock.Unlock()
		n.log.Debug("rpcgen: a dial failed", "peer", p.addr, "error", err)
		return
	}
	p.health.Store(connected)
	p.conn = c
	p.dial.Succeeded(c.home())
	p.lock.room.Broadcast()
	for call := p.backlog.pop(); call != nil; call = p.backlog.pop() {
		c.place(call)
	}
	p.lock.Unlock()
	c.serve()
}

func (p *Peer) connect(dialled transport.Conn, err error) (*conn, *status.Error) {
	n := p.lock.node
	var c *conn
	if err == nil {
		c, err = n.open(p, dialled)
	}
	switch {
	case n.closed.Load():
		return nil, errNodeClosed
	case err != nil:
		code := status.CodeOf(err)
		if code != status.Unauthenticated && code != status.ResourceExhausted {
			code = status.Unavailable
		}
		return nil, status.Refusal(code, "cannot connect to %s: %s", p.addr, status.Detail(err))
	}
	return c, nil
}

// home returns where c's other end listens, or "" if it has not said.
func (c *conn) home() string { return dial.Home(c.theirs.Addr, c.transport.RemoteAddr()) }

// recognize ends the back-off of the peers that the dialer of c may be.
func (n *Node) recognize(c *conn) {
	if c.theirs.Addr == "" {
		return // it does not listen
	}
	caller := dial.Caller{Identity: c.identity.Name, Incarnation: c.theirs.Incarnation, Home: c.home()}
	for _, p := range n.dialledPeers(func(p *Peer) bool { return !p.Connected() }) {
		p.lock.Lock()
		p.dial.Recognize(p.addr, caller)
		p.lock.Unlock()
	}
}
