package engine

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// Config is everything that a node is made from.
type Config struct {
	Host      sched.Host
	Transport transport.Transport
	Log       *slog.Logger
	Limits    Limits
	Timings   transport.Timings
	// Identify reads a peer's verified certificates. It is asked again for open
	// connections on Reverify, and an error ends the connection.
	Identify           func([]*x509.Certificate) (Identity, error)
	Advertise          string
	MaxConnectionAge   time.Duration
	ClientInterceptors []Interceptor
	ServerInterceptors []Interceptor
	Telemetry          Telemetry
	// Tuned makes all connections poll contexts and write early, as those over a network do. Tests set it: in
	// memory it is off, because a test's clock may stand still and a cancellation must not wait for it.
	Tuned bool
	// Undelivered replaces the log entry for a one-way call that failed.
	Undelivered func(to Member, method string, err error)
	// Resolve, if set, is asked for a service that a caller declares and the node lacks. It runs with the peer's lock held.
	Resolve func(caller *Peer, d frame.Declaration) *Export
	// DialScheme dials the addresses that start with a scheme and "://".
	DialScheme func(ctx context.Context, n *Node, scheme, hostPort string) (transport.Conn, error)
}

// A Node is one endpoint: a loop, its services and its connections.
type Node struct {
	config      Config
	host        sched.Host
	limits      Limits
	incarnation uint64
	started     time.Time
	loop        *sched.Loop
	publicLoop  *loop.Loop

	lifecycle
	load
	registry

	services  atomic.Pointer[map[string]*Export] // copied on write
	epochs    atomic.Uint64
	syncCalls sync.Pool
	oneWays   ledger
	flushLog  func()
	presence  presence
	resolvers transport.Resolvers
	orphans   orphans
	monitor   atomic.Pointer[Monitor]
}

// load is what a node counts against its limits.
type load struct {
	memory   buffer.Memory
	growth   atomic.Int64 // of all streams' windows
	handlers atomic.Int64
	nested   atomic.Int64 // calls that handlers are making
	waitlist waitlist
	probes   seenProbes
}

// registry is what a node must find again.
type registry struct {
	mu        sync.Mutex
	listeners []transport.Listener
	conns     map[*conn]struct{}
	accepted  int
	sessions  map[session]*conn
	queues    map[*sched.Loop]uint64
	peers     map[string]weak.Pointer[Peer]
	sweepAt   int
	pinned    []*Peer
	hooks     []ShutdownHook
}

var errNodeClosed = status.Refusal(status.Canceled, "the node is closed")

// NewNode returns a node that neither listens nor has connections yet.
func NewNode(config Config) *Node {
	config.Timings = config.Timings.WithDefaults()
	var flushLog func()
	config.Log, flushLog = logs.Throttled(config.Host, config.Log)
	n := &Node{
		flushLog:    flushLog,
		config:      config,
		host:        config.Host,
		limits:      config.Limits.withDefaults(),
		incarnation: config.Host.Uint64() | 1,
		started:     time.Now(),
		loop:        sched.NewLoop(config.Host, config.Log),
		registry: registry{
			conns:    map[*conn]struct{}{},
			sessions: map[session]*conn{},
			queues:   map[*sched.Loop]uint64{},
			peers:    map[string]weak.Pointer[Peer]{},
		},
	}
	n.memory.Limit = n.limits.Memory
	n.publicLoop = opaque.New[loop.Loop](n.loop)
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.drainCtx, n.cancelDrain = context.WithCancelCause(n.ctx)
	n.services.Store(&map[string]*Export{})
	if config.Telemetry != nil {
		n.host.OnDone(n.ctx, config.Telemetry.Attach(n))
	}
	return n
}

// Host returns what runs the node's goroutines and timers.
func (n *Node) Host() sched.Host { return n.host }

// Limits returns the node's limits, with their defaults filled in.
func (n *Node) Limits() Limits { return n.limits }

// MaxMessage is Limits().Message without the copy, which would cost a call several percent.
func (n *Node) MaxMessage() int { return n.limits.Message }

// Timings returns the node's timings, with their defaults filled in.
func (n *Node) Timings() transport.Timings { return n.config.Timings }

// Memory returns the count that the limit on memory applies to.
func (n *Node) Memory() *buffer.Memory { return &n.memory }

// Resolvers returns those that the node uses in place of the system's.
func (n *Node) Resolvers() *transport.Resolvers { return &n.resolvers }

// SyncCalls returns a pool for the records of sync calls.
func (n *Node) SyncCalls() *sync.Pool { return &n.syncCalls }

// Epoch returns a number that grows with each connection and each failed dial.
func (n *Node) Epoch() uint64 { return n.epochs.Load() }

// clock returns the node's age in nanoseconds, which is never zero.
func (n *Node) clock() int64 { return int64(time.Since(n.started)) + 1 }

// Loop returns the node's own loop.
func (n *Node) Loop() *loop.Loop { return n.publicLoop }

// LoopOf returns where the callbacks of a caller with the given parker run: on
// its own loop if it is a fiber, and else on the node's.
func (n *Node) LoopOf(p sched.Parker) *sched.Loop { return cmp.Or(sched.LoopOf(p), n.loop) }

// Listen accepts connections at addr until the node is closed.
func (n *Node) Listen(addr string) error {
	l, err := n.config.Transport.Listen(addr)
	if err != nil {
		return err
	}
	n.mu.Lock()
	closed := n.closed.Load()
	if !closed {
		n.listeners = append(n.listeners, l)
	}
	n.mu.Unlock()
	if closed {
		l.Close()
		return errNodeClosed
	}
	n.host.Go(sched.Plumbing, func() {
		for accepted, err := l.Accept(); err == nil; accepted, err = l.Accept() {
			n.Accept(accepted)
		}
	})
	return nil
}

// Addr returns the advertised address, or else the first that the node listens at.
func (n *Node) Addr() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addr()
}

func (n *Node) addr() string {
	if n.config.Advertise != "" || len(n.listeners) == 0 {
		return n.config.Advertise
	}
	return n.listeners[0].Addr()
}

// Self returns the node as others' replies name it.
func (n *Node) Self() Member { return Member{n.Addr(), n.incarnation} }

// Listens reports whether the node takes new connections.
func (n *Node) Listens() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.listeners) > 0 && n.drainCtx.Err() == nil
}

// Ready reports whether the node listens and can serve new calls.
func (n *Node) Ready() bool { return n.Listens() && n.Serves(nil) }

// Peer returns the one peer for addr. One that has no connection and that
// nobody holds is forgotten.
func (n *Node) Peer(addr string) *Peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[addr].Value(); p != nil {
		return p
	}
	if len(n.peers) >= n.sweepAt {
		maps.DeleteFunc(n.peers, func(_ string, p weak.Pointer[Peer]) bool { return p.Value() == nil })
		n.sweepAt = 2*len(n.peers) + 64
	}
	p := newPeer(newPeerLock(n), addr)
	n.peers[addr] = weak.Make(p)
	if n.host.Simulated() {
		n.pinned = append(n.pinned, p)
	}
	return p
}

// snapshot returns the connections and dialling peers in an order that repeats.
func (n *Node) snapshot() (conns []*conn, peers []*Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, addr := range slices.Sorted(maps.Keys(n.peers)) {
		if p := n.peers[addr].Value(); p != nil {
			peers = append(peers, p)
		}
	}
	return n.sortedConns(), peers
}

// eachConn visits the connections, each with its peer's lock held.
func (n *Node) eachConn(visit func(*conn)) {
	n.mu.Lock()
	conns := n.sortedConns()
	n.mu.Unlock()
	for _, c := range conns {
		c.lock.Lock()
		visit(c)
		c.lock.Unlock()
	}
}

func (n *Node) sortedConns() []*conn {
	return slices.SortedFunc(maps.Keys(n.conns), func(a, b *conn) int { return cmp.Compare(a.serial, b.serial) })
}

// Go runs f on a goroutine, with a context that ends when the node closes.
func (n *Node) Go(f func(context.Context)) { n.host.Go(sched.Plumbing, func() { f(n.ctx) }) }
