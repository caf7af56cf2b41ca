package engine

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// features are the extensions of the protocol that this side speaks.
const features = frame.FeatureHeader | frame.FeatureCallbacks | frame.FeatureProbe | frame.FeatureDetour | frame.FeatureCompress

// origin is who is at the other end of a connection. It is fixed after the greeting, apart from the budget.
type origin struct {
	serial   uint64
	dialer   *Peer         // nil if the connection was accepted
	caller   *Peer         // what handlers call back through
	bridge   *bridgeConn   // nil unless the other end speaks another protocol
	upstream *upstreamConn // nil unless that is a server
	tuned    bool          // see Config.Tuned
	identity export.Identity
	theirs   frame.Greeting
}

// hello is called with n.mu held, so that no route can come before it.
func (n *Node) hello(c *conn) *frame.Frame {
	g := frame.Greeting{Features: features, Incarnation: n.incarnation, MaxMessage: n.limits.Message, MaxMetadata: n.limits.Metadata, Budget: c.credit.Budget}
	if !c.offersDetours() {
		g.Features &^= frame.FeatureDetour
	}
	if n.unlisted {
		g.Features |= frame.FeatureUnlisted
	}
	if c.dialer != nil {
		g.Session, g.Epoch = c.dialer.addr, c.serial
	}
	// A server that is behind a proxy tells its own address only to holders of its key.
	if c.dialer != nil || c.identity.SameKey {
		g.Addr = n.addr()
	}
	for _, e := range n.services.All() {
		if route, ok := e.RouteFor(c.asCaller()); ok {
			g.Routes = append(g.Routes, route)
		}
	}
	return &frame.Frame{Kind: frame.Hello, Payload: g.Encode()}
}

func (c *conn) readHello() error {
	var f frame.Frame
	if err := c.frames.Read(&f); err != nil {
		return err
	}
	return c.takeHello(&f)
}

// takeHello takes in the peer's greeting, or returns its refusal.
func (c *conn) takeHello(f *frame.Frame) error {
	if f.Kind != frame.Hello {
		return errors.New("the peer did not start with a greeting")
	}
	if f.Status != nil {
		return status.Decode(f.Status)
	}
	g, err := frame.ReadGreeting(f.Payload)
	// This comes first, because it may be why the rest cannot be read.
	if missing := g.Required &^ features; missing != 0 {
		return fmt.Errorf("the peer requires protocol features %#x, which only a newer rpcgen has", missing)
	}
	if err != nil {
		return err
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.theirs, c.theirs.Routes = g, nil
	c.allowDetours()
	if c.setBudget(mux.NoBudget); g.Budget != 0 {
		c.setBudget(mux.ReadBudget(uint64(g.Budget)))
	}
	for _, r := range g.Routes {
		if err := c.learnRoute(r); err != nil {
			return err
		}
	}
	return nil
}

// open returns a connection that is ready for calls. That takes the server's
// greeting: TLS lets a client finish before its certificate has been judged.
func (n *Node) open(p *Peer, dialled transport.Conn) (*conn, error) {
	a, _ := dial.ParseAddress(p.addr) // it has been dialled
	c := newConn(p.lock, dialled, p)
	err := c.greet(n.config.Timings.Dial, func() error {
		if a.Identity != "" && c.identity.Name != a.Identity {
			return status.Errorf(status.Unauthenticated, "it proved to be %q, not %q", c.identity.Name, a.Identity)
		}
		if err := n.adopt(c); err != nil {
			return err
		}
		err := c.readHello()
		if err == nil && a.Incarnation != 0 && c.theirs.Incarnation != a.Incarnation {
			return errors.New("that run of the node has ended, and another has its address")
		}
		return err
	})
	return c, err
}

// Accept greets a connection that a peer has made, and then serves it.
func (n *Node) Accept(accepted transport.Conn) {
	n.host.Go(sched.Plumbing, func() {
		var first frame.Frame
		c := newConn(newPeerLock(n), accepted, nil)
		switch err := c.greet(n.config.Timings.Accept(), func() error { return c.answer(&first) }); {
		case err == nil && first.Kind == frame.Join:
			n.acceptRoad(accepted, c.identity, &first, c.frames)
		case err == nil:
			n.recognize(c)
			if c.theirs.Features&frame.FeatureUnlisted == 0 {
				n.presence.Arrive(c.caller)
			}
			c.serve()
		case n.drainCtx.Err() == nil && !errors.Is(err, transport.ErrClosedByPeer):
			n.log.Warn("rpcgen: a connection was not accepted", "peer", accepted.RemoteAddr(), "error", err)
		}
	})
}

// answer is open's other side. It reads the first frame, and readies c to be served unless that is the start of a road.
func (c *conn) answer(first *frame.Frame) error {
	if err := c.frames.Read(first); err != nil || first.Kind == frame.Join {
		return err
	}
	if err := c.takeHello(first); err != nil {
		return err
	}
	if err := c.node.adopt(c); err != nil {
		c.turnAway(err)
		return err
	}
	return nil
}

// greet identifies the peer and runs exchange, within a time limit. If either
// fails, it closes the connection.
func (c *conn) greet(limit time.Duration, exchange func() error) error {
	n := c.node
	errSilent := status.Errorf(status.Unavailable, "the peer sent no greeting within %v", limit)
	stopTimer := n.host.AfterFunc(limit, func() { c.closeSoon(errSilent) })
	defer n.host.OnDone(n.ctx, func() { c.closeSoon(errNodeClosed) })()
	var err error
	if c.identity, err = c.identify(); err == nil {
		err = classify(exchange())
	}
	if err == nil {
		// Reverify did not see this connection before the exchange.
		_, err = c.identify()
	}
	if !stopTimer() {
		err = errSilent
	}
	if err != nil {
		c.close(status.Failure(err, false))
	}
	return err
}

// classify gives a failure of TLS its own code.
func classify(err error) error {
	if errors.Is(err, transport.ErrHandshake) {
		return status.Errorf(status.Unauthenticated, "%w", err)
	}
	return err
}

// turnAway answers a greeting with the reason for refusing it, and lets the
// peer close the connection once it has read that.
func (c *conn) turnAway(reason *status.Error) {
	lane := c.lanes[0].home
	f := frame.Frame{Kind: frame.Hello, Status: status.EncodePlain(reason.Code, reason.Text, true)}
	if _, err := lane.Write(f.Append(nil)); err == nil {
		_, _ = io.Copy(io.Discard, lane)
	}
}
