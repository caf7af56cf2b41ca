package engine

import (
	"context"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	minBackoff = 50 * time.Millisecond
	// headStart is how long an attempt has to itself before a second may start beside it.
	headStart = 100 * time.Millisecond
)

// A dialState is how far a peer is with getting a connection. It is guarded by the peer's lock.
type dialState struct {
	dialing bool
	// The attempts that wait for their turn or for the transport. The second
	// starts if the peer dials in, since the first may have begun while it was down.
	first, second *attempt
	failures      int
	dialErr       *status.Error
	notBefore     time.Time
	// home is where the peer said that it listens, when it was last connected.
	home    string
	guesses guesses
}

// An attempt is one dial, on behalf of all the calls in the backlog.
type attempt struct {
	begins time.Time
	cancel context.CancelFunc
	// heir says that the calls wait for this attempt if the first one fails.
	heir bool
}

func (a *attempt) stop() {
	if a != nil {
		a.cancel()
	}
}

func (p *Peer) dialIfNeeded() {
	if p.backlog.calls.Front() != nil {
		p.startDial(0)
	} else if p.keepers > 0 {
		// The pause keeps a server that hangs up at once from being dialled without rest.
		n := p.lock.node
		p.startDial(n.jitter(n.backoff(1)))
	}
}

// backoff returns the longest wait after a dial that had so many failures before it.
func (n *Node) backoff(failures int) time.Duration {
	return min(minBackoff<<min(failures, 30), n.config.Timings.Backoff)
}

// jitter returns between half of d and all of it.
func (n *Node) jitter(d time.Duration) time.Duration {
	return d/2 + time.Duration(n.host.Uint64()%uint64(d/2))
}

func (p *Peer) startDial(pause time.Duration) {
	if p.conn == nil && !p.dialing && p.retiring == nil && !p.lock.node.closed.Load() {
		p.dialing = true
		p.first = p.attempt(max(pause, time.Until(p.notBefore)))
	}
}

// Revive connects to the peer in the background.
func (p *Peer) Revive() {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.startDial(0)
}

// hasten ends the back-off, because the peer has dialled in. Unless that is
// certain, it costs one dial and makes no call wait longer.
func (p *Peer) hasten(certain bool) {
	if p.notBefore = (time.Time{}); certain {
		p.failures = 0
	}
	switch first := p.first; {
	case first == nil:
	case time.Until(first.begins) > 0:
		first.stop()
		p.first = p.attempt(0)
		p.first.heir = first.heir
	case certain || p.second == nil || !p.second.heir:
		p.second.stop()
		p.second = p.attempt(headStart - time.Since(first.begins))
		// An heir has none, or a peer that can only dial out could hold the calls for ever.
		p.second.heir = certain && !first.heir
	}
}

func (p *Peer) attempt(pause time.Duration) *attempt {
	n := p.lock.node
	ctx, cancel := context.WithCancel(n.ctx)
	a := &attempt{begins: time.Now().Add(pause), cancel: cancel}
	n.host.Go(sched.Plumbing, func() {
		dialled, err := p.reach(ctx, pause)
		cancel()
		if p.decides(a, err) {
			p.finishDial(dialled, err)
		} else if err == nil {
			dialled.Close("another attempt connected first")
		}
	})
	return a
}

func (p *Peer) reach(ctx context.Context, pause time.Duration) (transport.Conn, error) {
	if pause > 0 {
		if err := sched.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
	_, addr, _, err := splitAddr(p.addr)
	if err != nil {
		return nil, err
	}
	dialled, err := p.lock.node.dialAddr(ctx, addr)
	return dialled, classify(err)
}

func (n *Node) dialAddr(ctx context.Context, addr string) (transport.Conn, error) {
	if scheme, hostPort, ok := strings.Cut(addr, "://"); ok {
		return n.config.DialScheme(ctx, n, scheme, hostPort)
	}
	return n.config.Transport.Dial(n.resolvers.Choose(ctx, addr), addr)
}

// decides reports whether a's outcome is that of the dial. Only one attempt may
// greet the peer, or it would supersede the other's connection.
func (p *Peer) decides(a *attempt, err error) bool {
	p.lock.Lock()
	defer p.lock.Unlock()
	switch {
	case a != p.first && a != p.second:
		return false
	case err != nil && a == p.second:
		p.second = nil
		return false
	case err != nil && p.second != nil && p.second.heir:
		p.first, p.second = p.second, nil
		return false
	}
	p.first.stop()
	p.second.stop()
	p.first, p.second = nil, nil
	return true
}

// finishDial serves the new connection, or fails the calls in the backlog.
func (p *Peer) finishDial(dialled transport.Conn, dialErr error) {
	n := p.lock.node
	c, err := p.connect(dialled, dialErr)
	p.lock.Lock()
	p.dialing = false
	if err == nil && c.refusal != nil {
		err = c.refusal
	}
	if err != nil {
		p.health.Store(troubled)
		p.failedAt.Store(n.epochs.Add(1))
		p.notBefore = time.Now().Add(n.jitter(n.backoff(p.failures)))
		p.failures++
		p.failBacklog(err)
		p.lock.memory.Sync()
		p.dialErr = err
		p.reportFailedDial()
		p.dialIfNeeded()
		p.lock.Unlock()
		n.config.Log.Debug("rpcgen: a dial failed", "peer", p.addr, "error", err)
		return
	}
	p.health.Store(connected)
	p.conn, p.failures, p.dialErr, p.home = c, 0, nil, c.home()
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
