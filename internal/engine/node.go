package engine

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/observe"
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
	Limits    limits.Limits
	Timings   transport.Timings
	// Identify reads a peer's verified certificates. It is asked again for open
	// connections on Reverify, and an error ends the connection.
	Identify           func([]*x509.Certificate) (export.Identity, error)
	Advertise          string
	MaxConnectionAge   time.Duration
	Outgoing, Incoming Chain
	// Presence, if set, makes what keeps track of the peers that dial in. A node that listens needs it.
	Presence func(*Node) Presence
	// Tuned makes all connections poll contexts and write early, as those over a network do. Tests set it: in
	// memory it is off, because a test's clock may stand still and a cancellation must not wait for it.
	Tuned bool
	// Undelivered replaces the log entry for a one-way call that failed.
	Undelivered func(to Member, method string, err error)
	// Resolve, if set, is asked for a service that a caller declares and the node lacks. It runs with the peer's lock held.
	Resolve func(caller *Peer, d frame.Declaration) *Export
	// DialRoad, if set, lets lanes take detours. It connects to the peer that a dial of addr has reached with home.
	DialRoad func(ctx context.Context, addr string, home transport.Conn) (transport.Conn, error)
	// DialScheme dials the addresses that start with a scheme and "://".
	DialScheme func(ctx context.Context, n *Node, scheme, hostPort string) (transport.Conn, error)
}

// Presence is told of the peers that dial in. Depart comes before anybody else hears
// of the end, but may come before Arrive, or without it.
type Presence interface {
	Arrive(*Peer)
	Depart(*Peer)
}

// A Node is one endpoint: a loop, its services and its connections.
type Node struct {
	config      Config
	host        sched.Host
	limits      limits.Limits
	log         *logs.Log
	incarnation uint64
	loop        *sched.Loop
	publicLoop  *loop.Loop

	lifecycle
	load
	registry

	services        export.Table[handler] // added to under mu
	epochs          atomic.Uint64
	syncCalls       sync.Pool
	downstreamCalls sync.Pool
	oneWays         ledger.Ledger
	presence        Presence
	unlisted        bool
	resolvers       transport.Resolvers
	observers       observe.Observers
}

// load is what a node counts against its limits.
type load struct {
	memory   buffer.Memory
	growth   atomic.Int64 // of all streams' windows
	handlers limits.Handlers[conn]
	nested   atomic.Int64 // calls that handlers are making
	probes   seenProbes
}

var errNodeClosed = status.Refusal(status.Canceled, "the node is closed")

// NewNode returns a node that neither listens nor has connections yet.
func NewNode(config Config) *Node {
	config.Timings = config.Timings.WithDefaults()
	log := logs.New(config.Host, config.Log)
	n := &Node{
		config:      config,
		host:        config.Host,
		limits:      config.Limits.WithDefaults(),
		log:         log,
		incarnation: config.Host.Uint64() | 1,
		loop:        sched.NewLoop(config.Host, log.Logger),
		lifecycle:   newLifecycle(),
		registry:    newRegistry(),
	}
	n.publicLoop = opaque.New[loop.Loop](n.loop)
	n.memory.Limit, n.handlers.Limit, n.observers.Log = n.limits.Memory, n.limits.Handlers, log
	if !n.host.Simulated() { // whose runs must repeat, although traces have random IDs
		n.observers.MaxMetadata = n.limits.Metadata
	}
	if config.Presence != nil {
		n.presence = config.Presence(n)
	}
	return n
}

// Host returns what runs the node's goroutines and timers.
func (n *Node) Host() sched.Host { return n.host }

// Limits returns the node's limits, with their defaults filled in.
func (n *Node) Limits() limits.Limits { return n.limits }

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

// Log returns where the node reports. It must not be used with a peer's lock held.
func (n *Node) Log() *logs.Log { return n.log }

// Unlist keeps the node from the Presence of those that it dials. Call it before it dials any.
func (n *Node) Unlist() { n.unlisted = true }

// Presence returns what Config.Presence made.
func (n *Node) Presence() Presence { return n.presence }

// Observers returns those that follow the node.
func (n *Node) Observers() *observe.Observers { return &n.observers }

// OneWays returns the ledger of the node's one-way calls.
func (n *Node) OneWays() *ledger.Ledger { return &n.oneWays }

// Flush covers every one-way call of the node.
func (n *Node) Flush(ctx context.Context) error { return n.oneWays.Flush(ctx, &n.oneWays.All) }

// ReportUndelivered tells Config.Undelivered, or else the log, of a one-way call that has failed.
func (n *Node) ReportUndelivered(to Member, m *desc.Method, err *status.Error) {
	if hook := n.config.Undelivered; hook != nil {
		n.loop.Post(sched.Func(func() { hook(to, m.FullName(), err) }))
		return
	}
	n.log.Warn("rpcgen: a one-way call was not acknowledged", "method", m.FullName(), "peer", to.Addr, "not_executed", err.Unstarted, "error", err)
}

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

// Go runs f on a goroutine, with a context that ends when the node closes.
func (n *Node) Go(f func(context.Context)) { n.host.Go(sched.Plumbing, func() { f(n.ctx) }) }
