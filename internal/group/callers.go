package group

import (
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// Callers is the group of the peers that have dialled in. It implements engine.Presence.
type Callers struct {
	*Group

	mu          sync.Mutex // orders changes to the group with the subscribers that hear of them
	subscribers []*subscriber
}

type subscriber struct {
	loop   *sched.Loop
	notify func(*engine.Peer)
}

func (s *subscriber) tell(p *engine.Peer) { s.loop.Post(sched.Func(func() { s.notify(p) })) }

// Arrive adds a caller, unless it has departed already.
func (c *Callers) Arrive(p *engine.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.Connected() {
		c.Add(p)
		for _, s := range c.subscribers {
			s.tell(p)
		}
	}
}

// Depart removes a caller.
func (c *Callers) Depart(p *engine.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Remove(p)
}

// OnConnect runs notify as a fiber for each member that the group has or gains.
func (c *Callers) OnConnect(notify func(*engine.Peer)) (stop func()) {
	s := &subscriber{c.Node().LoopOf(sched.CurrentParker()), notify}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.Members() {
		s.tell(p)
	}
	c.subscribers = append(c.subscribers, s)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.subscribers = slices.DeleteFunc(c.subscribers, func(other *subscriber) bool { return other == s })
	}
}
