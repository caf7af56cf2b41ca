package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// presence tracks the peers that have dialled in.
type presence struct {
	group *Group

	mu       sync.Mutex // orders changes to the group with the watchers that hear of them
	watchers []*watcher
}

type watcher struct {
	loop   *sched.Loop
	notify func(*Peer)
}

func (w *watcher) tell(p *Peer) { w.loop.Post(sched.Func(func() { w.notify(p) })) }

func (s *presence) arrive(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.caller.ended.Ready() {
		return
	}
	s.group.Add(c.caller)
	for _, w := range s.watchers {
		w.tell(c.caller)
	}
}

// depart ends c's caller, which leaves the group before anybody hears of it.
func (s *presence) depart(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.group.Remove(c.caller)
	c.caller.ended.Set(struct{}{}, c.closed)
}

// Callers returns the group of the peers that have dialled in.
func (n *Node) Callers() *Group { return n.presence.group }

// OnConnect runs notify as a fiber for each member that Callers has or gains.
func (n *Node) OnConnect(notify func(*Peer)) (stop func()) {
	s, w := &n.presence, &watcher{n.LoopOf(sched.CurrentParker()), notify}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.group.Members() {
		w.tell(p)
	}
	s.watchers = append(s.watchers, w)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers = slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other == w })
	}
}

// KeepConnected dials whenever there is no connection, until stop is called.
func (p *Peer) KeepConnected() (stop func()) {
	p.link.lock()
	defer p.link.unlock()
	p.keepers++
	p.startDial(0)
	return sync.OnceFunc(func() {
		p.link.lock()
		defer p.link.unlock()
		p.keepers--
	})
}

// Connect waits until there is a connection.
func (p *Peer) Connect(ctx context.Context) error {
	defer p.KeepConnected()()
	l := p.link
	l.lock()
	defer l.unlock()
	for {
		switch {
		case l.node.closed.Load():
			return errNodeClosed
		case p.conn != nil && p.conn.refusal != nil:
			return p.conn.refusal
		case p.conn != nil:
			return nil
		}
		if err := l.room.Wait(ctx, &l.mu, "a connection"); err != nil {
			if p.dialErr != nil {
				return refusal(CodeOf(err), "%w: %w", err, p.dialErr)
			}
			return refusal(CodeOf(err), "%w while connecting to %s", err, p.addr)
		}
	}
}

// Connected returns a peer for each open connection, oldest first: the one that
// dialled it, or else its caller.
func (n *Node) Connected() (peers []*Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.sortedConns() {
		if !c.isGuest() {
			peers = append(peers, cmp.Or(c.dialer, c.caller))
		}
	}
	return peers
}
