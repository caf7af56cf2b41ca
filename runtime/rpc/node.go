package rpc

import (
	"context"
	"errors"
	"log/slog"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/group"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

type box[T any] = opaque.Box[T]

// A Node is one endpoint of a cluster: an event loop, the services registered
// on it, and its connections. Its methods may be called from any goroutine.
type Node engine.Node

func (n *Node) engine() *engine.Node { return (*engine.Node)(n) }

// NewNode returns a node that proves who it is with credentials. It can call at
// once, and serves those that it calls; to take connections, it must [Node.Listen].
func NewNode(credentials Credentials, options ...NodeOption) (*Node, error) {
	s := setup.Settings{Config: engine.Config{Host: sched.CurrentHost()}}
	for _, option := range options {
		if err := opaque.Open(option)(&s); err != nil {
			return nil, err
		}
	}
	if credentials == nil {
		return nil, errors.New("rpc.NewNode needs credentials: rpc.LoadKey, rpc.NewKey, rpc.LoadCertificate or rpc.TLS")
	}
	simulator, simulated := s.Host.(setup.Simulator)
	if simulated {
		simulator.Configure(&s.Config)
	}
	if s.Log == nil {
		s.Log = slog.Default()
	}
	if s.Transport == nil {
		if err := connect(&s, credentials); err != nil {
			return nil, err
		}
	}
	if !s.NoReflection {
		s.Resolve = catalog.Resolve
	}
	s.DialScheme = byScheme(s.Dialers)
	s.Presence = func(n *engine.Node) engine.Presence { return &group.Callers{Group: group.New(n)} }
	n := engine.NewNode(s.Config)
	if s.Instrument != nil {
		s.Instrument(n)
	}
	if s.Made != nil {
		s.Made(n)
	}
	if simulated {
		simulator.Adopt(n)
	}
	return (*Node)(n), nil
}

// Listen takes connections at addr, such as ":7000" or "127.0.0.1:0", until the
// node closes. It returns at once. Register services first: until then, calls to
// them are refused.
func (n *Node) Listen(addr string) error { return n.engine().Listen(addr) }

// Addr returns the address given to [Advertise], or else the first that the node
// listens at, with its real port. It is empty if there is neither.
func (n *Node) Addr() string { return n.engine().Addr() }

// Self returns the node as a [Member].
func (n *Node) Self() Member { return Member(n.engine().Self()) }

// Ready reports whether the node listens, has not begun to shut down, and has no
// loop that one fiber has been blocking for five seconds.
func (n *Node) Ready() bool { return n.engine().Ready() }

// Peer returns the peer at addr. It dials on first use and after a lost
// connection. The same addr gives the same peer.
//
// The address is "host:port", or "identity@host:port" to accept only a node that
// proves that identity. A [Member]'s String reaches only that run of its node.
func (n *Node) Peer(addr string) *Peer { return (*Peer)(n.engine().Peer(addr)) }

// Group returns a new group of the peers at addrs, which may include the node's own.
func (n *Node) Group(addrs ...string) *Group {
	g := (*Group)(group.New(n.engine()))
	g.Set(addrs...)
	return g
}

// Callers returns the group of the peers that have dialled this node, as [Caller]
// gives them. The node adds and removes them as their connections come and go.
func (n *Node) Callers() *Group { return (*Group)(n.callers().Group) }

func (n *Node) callers() *group.Callers { return n.engine().Presence().(*group.Callers) }

// OnConnect runs f as a fiber for each of the [Node.Callers], present and future,
// until stop is called. [Peer.OnEnd] tells of its leaving.
func (n *Node) OnConnect(f func(caller *Peer)) (stop func()) {
	return n.callers().OnConnect(func(p *engine.Peer) { f((*Peer)(p)) })
}

// Loop returns the node's event loop, which closes with it.
func (n *Node) Loop() *loop.Loop { return n.engine().Loop() }

// Go runs f as a fiber on the node's loop. Its context ends when the node closes.
func (n *Node) Go(f func(ctx context.Context), options ...loop.FiberOption) {
	n.Loop().Go(f, options...)
}

// Do runs f as a fiber on the node's loop and waits for it; see [loop.Loop.Do].
func (n *Node) Do(ctx context.Context, f func(ctx context.Context) error) error {
	return n.Loop().Do(ctx, f)
}

// Flush waits until every one-way call that the node has queued so far has
// started or failed. It reports those that have failed since the last Flush,
// and its error is [NotExecuted] only if none of the calls since then can have started.
func (n *Node) Flush(ctx context.Context) error { return n.engine().Flush(ctx) }

// Logger returns where the node logs, for code that runs beside it.
func (n *Node) Logger() *slog.Logger { return n.engine().Log().Logger }

// UntilDraining returns a child of ctx that also ends when the node begins to
// shut down, or closes.
func (n *Node) UntilDraining(ctx context.Context) (context.Context, context.CancelFunc) {
	return n.engine().UntilDraining(ctx)
}

// OnShutdown has [Node.Shutdown] call f first, with its own context, while the node still works as usual. [Node.Close] does not.
func (n *Node) OnShutdown(f func(ctx context.Context)) { n.engine().AddShutdownHook(beforeDrain(f)) }

type beforeDrain func(context.Context)

func (f beforeDrain) BeforeDrain(ctx context.Context)   { f(ctx) }
func (beforeDrain) AfterHandlers(context.Context) error { return nil }

// Shutdown tells peers to go elsewhere, finishes the calls in both directions,
// delivers queued one-way calls and actors' messages, and closes the node. It returns
// when ctx ends or [Node.Close] is called at the latest, and its error says what was
// cut short or not delivered.
//
// A handler that calls it waits for itself: have it start a goroutine to do so.
func (n *Node) Shutdown(ctx context.Context) error { return n.engine().Shutdown(ctx) }

// Close ends all connections and calls at once, and waits up to two seconds for
// handlers and fibers to return. Callbacks still run, with an error. The result
// is always nil.
func (n *Node) Close() error {
	n.engine().Close()
	return nil
}
