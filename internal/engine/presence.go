package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A PeerSet is safe for concurrent use.
type PeerSet interface {
	Add(...*Peer)
	Remove(...*Peer)
	Members() []*Peer
}

// presence tracks the peers that have dialled in.
type presence struct {
	callers PeerSet // set before the node listens

	mu          sync.Mutex // orders changes to the set with the subscribers that hear of them
	subscribers []*subscriber
}

type subscriber struct {
	loop   *sched.Loop
	notify func(*Peer)
}

func (w *subscriber) tell(p *Peer) { w.loop.Post(sched.Func(func() { w.notify(p) })) }

func (s *presence) arrive(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.caller.ended.Ready() {
		return
	}
	s.callers.Add(c.caller)
	for _, w := range s.subscribers {
		w.tell(c.caller)
	}
}

// depart ends c's caller, which leaves the set before anybody hears of it.
func (s *presence) depart(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers != nil {
		s.callers.Remove(c.caller)
	}
	c.caller.ended.Set(struct{}{}, c.closed)
}

// SetCallers gives a new node the set in which it keeps the peers that have dialled in. One that listens needs it.
func (n *Node) SetCallers(callers PeerSet) { n.presence.callers = callers }

// Callers returns that set.
func (n *Node) Callers() PeerSet { return n.presence.callers }

// OnConnect runs notify as a fiber for each member that Callers has or gains.
func (n *Node) OnConnect(notify func(*Peer)) (stop func()) {
	s, w := &n.presence, &subscriber{n.LoopOf(sched.CurrentParker()), notify}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.callers.Members() {
		w.tell(p)
	}
	s.subscribers = append(s.subscribers, w)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.subscribers = slices.DeleteFunc(s.subscribers, func(other *subscriber) bool { return other == w })
	}
}

// KeepConnected dials whenever there is no connection, until stop is called.
func (p *Peer) KeepConnected() (stop func()) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.keepers++
	p.startDial(0)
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
			if p.dialErr != nil {
				return status.Refusal(status.CodeOf(err), "%w: %w", err, p.dialErr)
			}
			return status.Refusal(status.CodeOf(err), "%w while connecting to %s", err, p.addr)
		}
	}
}

// Connected returns a peer for each open connection, oldest first: the one that
// dialled it, or else its caller.
func (n *Node) Connected() (peers []*Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.sortedConns() {
		if !c.isLocalCaller() {
			peers = append(peers, cmp.Or(c.dialer, c.caller))
		}
	}
	return peers
}
