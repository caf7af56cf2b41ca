package embedded

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// nodeState is what the dispatcher and the clients of one node share. They run on
// its loop, which the application's fibers cannot stall. With one loop for all, the
// node's subscribers are woken in the order of notification.
type nodeState struct {
	loop     *loop.Loop
	nodeLoop *sched.Loop

	mu      sync.Mutex
	clients ring.List[client]
	// lives has, by address, the Life of the last dispatcher there that could keep events.
	lives map[string]*atomic.Uint64
}

// states finds a node's state. Its pointers are weak, because a crashed node of the simulator
// is never closed. The node keeps its state alive, as a shutdown hook.
var states = struct {
	sync.Mutex
	of map[weak.Pointer[rpc.Node]]weak.Pointer[nodeState]
}{of: map[weak.Pointer[rpc.Node]]weak.Pointer[nodeState]{}}

func sharedBy(node *rpc.Node) *nodeState {
	states.Lock()
	defer states.Unlock()
	key := weak.Make(node)
	s := states.of[key].Value()
	if s == nil {
		s = newNodeState(node)
		states.of[key] = weak.Make(s)
		runtime.AddCleanup(node, forgetNode, key)
	}
	return s
}

func forgetNode(key weak.Pointer[rpc.Node]) {
	states.Lock()
	defer states.Unlock()
	delete(states.of, key)
}

func newNodeState(node *rpc.Node) *nodeState {
	s := &nodeState{loop: loop.New(loop.Logger(node.Logger())), nodeLoop: opaque.Open(node.Loop()), lives: map[string]*atomic.Uint64{}}
	(*engine.Node)(node).AddShutdownHook(s)
	var closed sched.Cell[struct{}]
	host := sched.CurrentHost()
	host.OnDone(s.nodeLoop.Context(), func() {
		host.Go(sched.Plumbing, func() {
			s.loop.Close()
			closed.Set(struct{}{}, nil)
		})
	})
	// A node that closes waits for its fibers, and so for the reports of what is lost.
	s.nodeLoop.GoDetached(func(context.Context) { closed.Block("the end of publish/subscribe") })
	return s
}

// lastLife returns the entry of lives that all the node's clients of addr share.
func (s *nodeState) lastLife(addr string) *atomic.Uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lives[addr] == nil {
		s.lives[addr] = new(atomic.Uint64)
	}
	return s.lives[addr]
}

// run runs c until it ends.
func (s *nodeState) run(c *client) {
	s.mu.Lock()
	s.clients.Push(&c.inNode, c)
	s.mu.Unlock()
	opaque.Open(s.loop).GoDetached(func(context.Context) {
		c.run(s.nodeLoop.Context())
		s.mu.Lock()
		defer s.mu.Unlock()
		c.inNode.Remove()
	})
}

func (s *nodeState) allClients() []*client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(s.clients.All())
}

// BeforeDrain gets the node's own events to its dispatcher while that still has its subscribers.
func (s *nodeState) BeforeDrain(ctx context.Context) {
	for _, c := range s.allClients() {
		if _, ours := c.dispatcher.(local); ours {
			c.awaitSent(ctx)
		}
	}
}

// AfterHandlers lets the clients send what the last handlers have queued. Those that cannot, log it as they end.
func (s *nodeState) AfterHandlers(ctx context.Context) error {
	for _, c := range s.allClients() {
		c.awaitSent(ctx)
	}
	return nil
}
