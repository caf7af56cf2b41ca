package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

var errDraining = status.Errorf(status.Unavailable, "the node is shutting down")

// lifecycle is how far a node is with ending.
type lifecycle struct {
	drainCtx    context.Context // ends at Shutdown
	cancelDrain context.CancelCauseFunc
	ctx         context.Context // ends at Close
	cancel      context.CancelCauseFunc
	closed      atomic.Bool
	ended       sched.Cell[struct{}]
	started     time.Time
	hooks       []ShutdownHook // guarded by Node.mu
}

func newLifecycle() lifecycle {
	ctx, cancel := context.WithCancelCause(context.Background())
	drainCtx, cancelDrain := context.WithCancelCause(ctx)
	return lifecycle{drainCtx: drainCtx, cancelDrain: cancelDrain, ctx: ctx, cancel: cancel, started: time.Now()}
}

// clock returns the node's age in nanoseconds, which is never zero.
func (n *Node) clock() int64 { return int64(time.Since(n.started)) + 1 }

// OnClose runs f, which must not wait, when the node closes.
func (n *Node) OnClose(f func()) { n.host.OnDone(n.ctx, f) }

// Closed reports whether the node has begun to close.
func (n *Node) Closed() bool { return n.closed.Load() }

// Draining reports whether the node has begun to shut down, or to close.
func (n *Node) Draining() bool { return n.drainCtx.Err() != nil }

// Ended is filled once the node has closed its connections.
func (n *Node) Ended() *sched.Cell[struct{}] { return &n.ended }

// UntilDraining returns a child of ctx that ends when the node starts to shut down.
func (n *Node) UntilDraining(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	drain := func() { cancel(errDraining) }
	if n.drainCtx.Err() != nil {
		drain()
	}
	stop := n.host.OnDone(n.drainCtx, drain)
	n.host.OnDone(ctx, func() { stop() })
	return ctx, func() { cancel(nil) }
}

// A ShutdownHook has work of its own on a node, which Shutdown lets it finish.
type ShutdownHook interface {
	// BeforeDrain runs while peers can still call the node, and must be brief.
	BeforeDrain(ctx context.Context)
	// AfterHandlers runs while the node can still call its peers.
	AfterHandlers(ctx context.Context) error
}

// AddShutdownHook makes t a part of Shutdown.
func (n *Node) AddShutdownHook(t ShutdownHook) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hooks = append(n.hooks, t)
}

// Shutdown drains the node, for as long as ctx and Close allow, and closes it.
func (n *Node) Shutdown(ctx context.Context) error {
	if n.closed.Load() {
		return n.Flush(ctx)
	}
	err := n.drain(ctx)
	if !n.closed.Load() {
		n.close(ctx)
	}
	// Closing has settled every one-way call, though some may still be on their way to the ledger.
	return errors.Join(err, n.Flush(context.WithoutCancel(ctx)))
}

func (n *Node) drain(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer n.host.OnDone(n.ctx, cancel)()
	n.mu.Lock()
	hooks := n.hooks
	n.mu.Unlock()
	for _, t := range hooks {
		t.BeforeDrain(ctx)
	}
	n.cancelDrain(errDraining)
	n.eachConn((*conn).askToGo)

	// Close empties the node, so what it cut short is what was there at the last look before it.
	left := n.Usage()
	await := func(done func() bool) error {
		err := n.poll(ctx, func() bool {
			if u := n.Usage(); !n.closed.Load() {
				left = u
			}
			return done()
		})
		if n.closed.Load() {
			return errNodeClosed
		}
		return err
	}

	var unfinished error
	for _, t := range hooks {
		_ = await(func() bool { return left.Incoming == 0 }) // the next wait reports it
		unfinished = errors.Join(unfinished, t.AfterHandlers(ctx))
	}

	// Until the last handler ends, it may need any connection.
	err := await(func() bool { return left.Incoming+left.Outgoing+left.Accepting == 0 })
	if err == nil {
		err = await(func() bool {
			gone := true
			for _, c := range n.openConns() {
				if c.isDownstream() { // each refused call of its client would make another
					gone = c.closeIfIdle() && gone
				} else {
					c.leave()
					gone = false
				}
			}
			return gone
		})
	}
	if err != nil {
		err = status.Errorf(status.CodeOf(err), "shutdown cut short %d incoming calls, %d outgoing calls and %d connections: %w",
			left.Incoming, left.Outgoing, left.Connections, err)
	}
	return errors.Join(err, unfinished)
}

// poll waits for a condition that too many places affect to signal it.
func (n *Node) poll(ctx context.Context, done func() bool) error {
	for pause := 200 * time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		if err := sched.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// Close ends every connection and call at once, and gives handlers and fibers a
// moment to notice.
func (n *Node) Close() { n.close(context.Background()) }

func (n *Node) close(ctx context.Context) {
	n.mu.Lock()
	first := !n.closed.Swap(true)
	listeners := n.listeners
	n.mu.Unlock()
	if first {
		n.cancel(errNodeClosed)
		n.disconnect(listeners)
		n.ended.Set(struct{}{}, errNodeClosed)
	}
	ctx, cancel := sched.WithTimeout(ctx, n.host, sched.CloseGrace)
	defer cancel()
	_ = n.ended.Wait(ctx, "another Close") // it is given up with the rest
	n.loop.CloseWithin(ctx)
	if sched.CurrentLoop() == nil {
		_ = n.poll(ctx, func() bool { return n.handlers.Running() == 0 }) // the stuck ones are their owner's
	}
	n.log.Flush()
}

func (n *Node) disconnect(listeners []transport.Listener) {
	peers := n.dialledPeers(anyPeer)
	for _, c := range n.openConns() {
		c.close(errNodeClosed)
	}
	for _, p := range peers {
		p.lock.Lock()
		p.backlog.failAll(errNodeClosed)
		p.lock.room.Broadcast()
		p.lock.Unlock()
	}
	for _, l := range listeners {
		l.Close()
	}
	n.config.Transport.Close()
}
