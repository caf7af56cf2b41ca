package actor

import (
	"context"
	"sync"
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

	// mu guards the rest, and is taken before a cell's lock. Each part keeps its
	// fields to itself, and reaches the other parts through their methods.
	mu       sync.Mutex
	closed   bool
	serial   uint64 // the last one given to an actor or a session
	cells    cellTable
	ends     ends
	names    registry
	watches  watchTable
	places   directory
	outboxes outboxTable
	delays   delayTable
	outbound outSessions
	inbound  inSessions
	host     host
	census   census
	shutdown shutdownHook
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
	s := &System{node: node, incarnation: node.Self().Incarnation, config: config{patience: defaultPatience}}
	s.makeParts()
	for _, o := range options {
		o.apply(&s.config)
	}
	if s.loops == nil {
		s.loops = []*loop.Loop{node.Loop()}
	}
	if s.hostAccess == nil {
		s.hostAccess = s.access
	}
	s.letters = deadLetters{sys: s}
	s.polling, s.endPolling = context.WithCancel(context.Background())
	(*engine.Node)(node).AddShutdownHook(&s.shutdown)
	protocol.RegisterPost(node, post{&s.inbound, &s.places, &s.names}, rpc.OnLoop, s.access...)
	protocol.RegisterHost(node, &s.host, rpc.OnLoop, s.hostAccess...)
	protocol.RegisterCensus(node, &s.census, rpc.Parallel, rpc.Callbacks(true))
	s.background(func(ctx context.Context) {
		_ = new(sched.Signal).Wait(ctx, "the node to close") // only that ends it
		s.cells.stopAll(nil)
		s.endPolling()
	})
	return s
}

// post is the Post service, whose methods three parts of the system share out.
type post struct {
	*inSessions
	*directory
	*registry
}

func (s *System) makeParts() {
	s.cells.sys, s.cells.byKey = s, map[key]*cell{}
	s.ends.sys, s.shutdown.sys = s, s
	s.names = registry{sys: s, holders: map[string]holder{}, vacant: map[string]int{}}
	s.watches = watchTable{sys: s, byTarget: map[key]*ring.List[watch]{}}
	s.places = directory{sys: s, byActor: map[key]placeEntry{}, sweeper: sweeper{sys: s}}
	s.outboxes = outboxTable{sys: s, byActor: map[key]*outbox{}}
	s.delays = delayTable{sys: s, start: time.Now(), lines: map[key]*ring.List[delay]{}}
	s.outbound = outSessions{sys: s, byNode: map[uint64]*outSession{}}
	s.inbound = inSessions{sys: s, byNode: map[uint64]*inSession{}}
	s.host = host{sys: s, behaviours: map[string]reviver{}, offers: map[uint64]*offer{}}
	s.census = census{sys: s, restoring: map[key]bool{}}
}

// Node returns the system's node.
func (s *System) Node() *rpc.Node { return s.node }

func (s *System) origin() (*System, *cell) { return s, nil }

// nextSerial numbers an actor or a session. It needs the system's lock.
func (s *System) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// checkIncarnation refuses a call that was meant for another run of a node at this address.
func (s *System) checkIncarnation(node uint64) error {
	if node != s.incarnation {
		return protocol.ErrOtherRun
	}
	return nil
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

// after runs f with the system's lock held once d has passed, unless stop is called first.
func (s *System) after(d time.Duration, f func()) (stop func() bool) {
	return sched.CurrentHost().AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f()
	})
}
