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

// A station is what the dispatcher and the clients of one node share. They run on
// its loop, which the application's fibers cannot stall. With one loop for all, the
// node's subscribers are woken in the order of notification.
type station struct {
	loop     *loop.Loop
	nodeLoop *sched.Loop

	mu      sync.Mutex
	clients ring.List[client]
	// lives has, by address, the life of the last dispatcher that kept events there.
	lives map[string]*atomic.Uint64
}

// stations keeps nothing alive: a node holds its own station, as a tenant.
var stations = struct {
	sync.Mutex
	of map[weak.Pointer[rpc.Node]]weak.Pointer[station]
}{of: map[weak.Pointer[rpc.Node]]weak.Pointer[station]{}}

func stationOf(node *rpc.Node) *station {
	stations.Lock()
	defer stations.Unlock()
	key := weak.Make(node)
	s := stations.of[key].Value()
	if s == nil {
		s = newStation(node)
		stations.of[key] = weak.Make(s)
		runtime.AddCleanup(node, forgetStation, key)
	}
	return s
}

func forgetStation(key weak.Pointer[rpc.Node]) {
	stations.Lock()
	defer stations.Unlock()
	delete(stations.of, key)
}

func newStation(node *rpc.Node) *station {
	s := &station{loop: loop.New(loop.Logger(node.Logger())), nodeLoop: opaque.Open(node.Loop()), lives: map[string]*atomic.Uint64{}}
	(*engine.Node)(node).AddShutdownHook(s)
	var closed sched.Cell[struct{}]
	host := sched.CurrentHost()
	host.OnDone(s.nodeLoop.Context(), func() {
		host.Go(sched.Plumbing, func() {
			s.loop.Close()
			closed.Set(struct{}{}, nil)
		})
	})
	// A node that closes waits for its fibers, and so for the station's reports of what is lost.
	s.nodeLoop.GoDetached(func(context.Context) { closed.Block("the end of publish/subscribe") })
	return s
}

// lastLife returns what all the node's clients of addr share.
func (s *station) lastLife(addr string) *atomic.Uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lives[addr] == nil {
		s.lives[addr] = new(atomic.Uint64)
	}
	return s.lives[addr]
}

// run runs c until it ends.
func (s *station) run(c *client) {
	s.mu.Lock()
	s.clients.Push(&c.inStation, c)
	s.mu.Unlock()
	opaque.Open(s.loop).GoDetached(func(context.Context) {
		c.run(s.nodeLoop.Context())
		s.mu.Lock()
		defer s.mu.Unlock()
		c.inStation.Remove()
	})
}

func (s *station) allClients() []*client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(s.clients.All())
}

// BeforeDrain gets the node's own events to its dispatcher while that still has its subscribers.
func (s *station) BeforeDrain(ctx context.Context) {
	for _, c := range s.allClients() {
		if _, ours := c.dispatcher.(local); ours {
			c.awaitSent(ctx)
		}
	}
}

// AfterHandlers lets the clients send what the last handlers have queued. Those that cannot, log it as they end.
func (s *station) AfterHandlers(ctx context.Context) error {
	for _, c := range s.allClients() {
		c.awaitSent(ctx)
	}
	return nil
}
