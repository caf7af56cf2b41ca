package actor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const defaultPatience = 2 * time.Second

// A System holds the actors of one node, and ends with it. Its methods may be
// called from any fiber or goroutine.
type System struct {
	node        *rpc.Node
	incarnation uint64
	config
	letters deadLetters
	// polling ends when the system has closed, and has no more use for notices.
	polling    context.Context
	endPolling context.CancelFunc
	// lately spares local senders the lock.
	lately [1024]atomic.Pointer[cell]

	// mu is taken before a cell's.
	mu         sync.Mutex
	closed     bool
	serial     uint64
	stranded   uint64 // messages to lost nodes, since Shutdown began
	turn       int    // of the loops
	cells      map[key]*cell
	ends       ends
	names      map[string]holder
	vacant     map[string]int            // names that a supervisor may fill again
	renamed    sched.Cond                // a name is taken, or no longer vacant
	watches    map[key]*ring.List[watch] // by the actor that is watched
	places     map[key]whereabouts
	sweeper    sweeper
	outboxes   map[key]*outbox
	spare      []*outbox
	links      map[uint64]*link
	addrs      recentMap[string] // at which nodes have been reached
	guests     map[uint64]*guest
	heeded     sched.Cond // a guest has seen notices, or left
	behaviours map[string]reviver
	offers     map[uint64]*offer
	committed  recentMap[struct{}] // tickets of actors that have come, until their old nodes have heard
	restoring  map[key]bool
}

type config struct {
	loops              []*loop.Loop
	patience           time.Duration
	onDeadLetter       func(DeadLetter)
	access, hostAccess []rpc.ServiceOption
}

// An Option configures [NewSystem].
type Option struct{ apply func(*config) }

// Loops spreads new actors over these loops in turn. By default all run on the node's.
func Loops(loops ...*loop.Loop) Option {
	return Option{func(c *config) { c.loops = append(c.loops, loops...) }}
}

// OnDeadLetter runs hook on the node's loop for each [DeadLetter], in place of the log entry.
func OnDeadLetter(hook func(DeadLetter)) Option {
	return Option{func(c *config) { c.onDeadLetter = hook }}
}

// Patience sets how long after a failed call the system goes on trying to reach a
// node, before it counts as lost. The default is two seconds.
func Patience(d time.Duration) Option { return Option{func(c *config) { c.patience = max(d, 0) }} }

// Access says which peers may look up, send to, watch and stop the system's actors,
// with options such as [rpc.Allow]. By default that is whoever may call the node's services.
func Access(options ...rpc.ServiceOption) Option {
	return Option{func(c *config) { c.access = append(c.access, options...) }}
}

// HostAccess takes the place of [Access] for spawning actors here, and for moving them in or out.
func HostAccess(options ...rpc.ServiceOption) Option {
	return Option{func(c *config) { c.hostAccess = append(c.hostAccess, options...) }}
}

// NewSystem returns the actor system of node. It registers services, so a second
// one for the same node panics.
func NewSystem(node *rpc.Node, options ...Option) *System {
	s := &System{
		node:        node,
		incarnation: node.Self().Incarnation,
		config:      config{patience: defaultPatience},
		cells:       map[key]*cell{},
		names:       map[string]holder{},
		vacant:      map[string]int{},
		watches:     map[key]*ring.List[watch]{},
		places:      map[key]whereabouts{},
		outboxes:    map[key]*outbox{},
		links:       map[uint64]*link{},
		guests:      map[uint64]*guest{},
		behaviours:  map[string]reviver{},
		offers:      map[uint64]*offer{},
		restoring:   map[key]bool{},
	}
	for _, o := range options {
		o.apply(&s.config)
	}
	if s.loops == nil {
		s.loops = []*loop.Loop{node.Loop()}
	}
	if s.hostAccess == nil {
		s.hostAccess = s.access
	}
	s.sweeper.sys = s
	s.letters.node, s.letters.hook = node, s.onDeadLetter
	s.polling, s.endPolling = context.WithCancel(context.Background())
	(*engine.Node)(node).AddTenant(tenant{s})
	protocol.RegisterPost(node, post{s}, rpc.OnLoop, s.access...)
	protocol.RegisterHost(node, host{s}, rpc.OnLoop, s.hostAccess...)
	protocol.RegisterCensus(node, census{s}, rpc.Parallel, rpc.Callbacks(true))
	s.background(func(ctx context.Context) {
		_ = new(sched.Signal).Wait(ctx, "the node to close") // only that ends it
		s.close()
	})
	return s
}

// Node returns the system's node.
func (s *System) Node() *rpc.Node { return s.node }

func (s *System) origin() (*System, *cell) { return s, nil }

func (s *System) close() {
	s.stopActors(nil)
	s.endPolling()
}

func (s *System) stopActors(except *cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, k := range slices.SortedFunc(maps.Keys(s.cells), compareKeys) {
		if c := s.cells[k]; c != nil && c != except {
			c.stop(errClosed)
		}
	}
}

func (s *System) recent(k key) *atomic.Pointer[cell] {
	return &s.lately[(k.Serial+k.Node)%uint64(len(s.lately))]
}

func (s *System) findOpen(k key) *cell {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open(k)
}

// open returns the actor's cell if it is here, and nothing is waiting to get in.
func (s *System) open(k key) *cell {
	c := s.cells[k]
	if c == nil || c.frozen || c.detour {
		return nil
	}
	s.recent(k).Store(c)
	return c
}

// Stop ends the actor's context and its waits for messages, on whichever node it
// is. The actor has ended, with [ErrStopped], once its function returns.
func (s *System) Stop(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signal(id, protocol.Signal{Verb: protocol.Stop, Reason: reasonOf(ErrStopped)})
}

// background runs f as a fiber on the node's loop, without keeping a handler's context from ending.
func (s *System) background(f func(context.Context)) { opaque.Open(s.node.Loop()).GoDetached(f) }
