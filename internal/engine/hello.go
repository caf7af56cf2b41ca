package engine

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// The fields of a greeting, and of a route within it or in a Route frame.
const (
	helloFeatures = iota + 1
	helloRequired
	helloIncarnation
	helloSession
	helloEpoch
	helloMaxMessage
	helloMaxMetadata
	helloRoute
	helloAddr
	helloBudget

	routeService = 1
	routeQueue   = 2
)

// maxAddr has room for the longest host name and a port.
const maxAddr = 300

// There is a bit for each extension of the protocol that a side speaks.
const (
	featureHeader    = 1 << iota // it takes Header frames
	featureCallbacks             // it takes calls after Last
	featureProbe                 // it answers Probe frames

	features = featureHeader | featureCallbacks | featureProbe
)

// A greeting is what a side says of itself when a connection opens.
type greeting struct {
	features    uint64
	incarnation uint64
	session     string // the dialer's name for the Peer that dialled
	epoch       uint64 // grows with each connection of a session
	maxMessage  int
	maxMetadata int
	budget      int    // for this side; Budget frames revise it
	addr        string // where it listens, if it does and tells
}

// A session is a series of connections whose calls are ordered as one.
type session struct {
	identity    string
	incarnation uint64
	name        string
}

func appendRoute(b []byte, e *Export) []byte {
	return frame.AppendNumber(frame.AppendBytes(b, routeService, e.service.Name), routeQueue, e.queue)
}

// hello is called with n.mu held, so that no route can come before it.
func (n *Node) hello(c *conn) *frame.Frame {
	b := frame.AppendNumber(nil, helloFeatures, features)
	b = frame.AppendNumber(b, helloIncarnation, n.incarnation)
	if c.dialer != nil {
		b = frame.AppendBytes(b, helloSession, c.dialer.addr)
		b = frame.AppendNumber(b, helloEpoch, c.serial)
	}
	b = frame.AppendNumber(b, helloMaxMessage, uint64(n.limits.Message))
	b = frame.AppendNumber(b, helloMaxMetadata, uint64(n.limits.Metadata))
	// A server tells only its equals where it listens behind a proxy.
	if addr := n.addr(); addr != "" && (c.dialer != nil || c.identity.Equal) {
		b = frame.AppendBytes(b, helloAddr, addr)
	}
	b = frame.AppendNumber(b, helloBudget, uint64(c.budget))
	services := *n.services.Load()
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if e := services[name]; c.routesTo(e) {
			b = frame.AppendBytes(b, helloRoute, appendRoute(nil, e))
		}
	}
	return &frame.Frame{Kind: frame.Hello, Payload: b}
}

// routesTo reports whether the peer needs to know, and may know, e's queue.
func (c *conn) routesTo(e *Export) bool { return e.queue != 0 && e.admit(c) == nil }

// readHello takes in the peer's greeting, or returns its refusal.
func (c *conn) readHello() error {
	var f frame.Frame
	if err := c.frames.Read(&f); err != nil {
		return err
	}
	if f.Kind != frame.Hello {
		return errors.New("the peer did not start with a greeting")
	}
	if f.Status != nil {
		return decodeStatus(f.Status)
	}
	c.link.lock()
	defer c.link.unlock()
	var problem error
	err := frame.Fields(f.Payload, func(f frame.Field) {
		switch f.Number {
		case helloFeatures:
			c.theirs.features = f.Value
		case helloRequired:
			if missing := f.Value &^ features; missing != 0 {
				problem = fmt.Errorf("the peer requires protocol features %#x, which only a newer rpcgen has", missing)
			}
		case helloIncarnation:
			c.theirs.incarnation = f.Value
		case helloSession:
			c.theirs.session = string(f.Bytes)
		case helloEpoch:
			c.theirs.epoch = f.Value
		case helloMaxMessage:
			c.theirs.maxMessage = int(min(f.Value, math.MaxInt))
		case helloMaxMetadata:
			c.theirs.maxMetadata = int(min(f.Value, math.MaxInt))
		case helloAddr:
			c.theirs.addr = string(f.Bytes[:min(len(f.Bytes), maxAddr)])
		case helloBudget:
			c.theirs.budget = readBudget(f.Value)
		case helloRoute:
			if problem == nil {
				problem = c.learnRoute(f.Bytes)
			}
		}
	})
	return errors.Join(err, problem)
}

// open returns a connection that is ready for calls. That takes the server's
// greeting: TLS lets a client finish before its certificate has been judged.
func (n *Node) open(p *Peer, dialled transport.Conn) (*conn, error) {
	required, _, incarnation, _ := splitAddr(p.addr) // it has been dialled
	c := newConn(p.link, dialled, p)
	err := c.greet(n.config.Timings.Dial, func() error {
		if required != "" && c.identity.Name != required {
			return Errorf(Unauthenticated, "it proved to be %q, not %q", c.identity.Name, required)
		}
		if err := n.adopt(c); err != nil {
			return err
		}
		err := c.readHello()
		if end := c.bridged(); end != nil {
			end.introduce(c)
		}
		if err == nil && incarnation != 0 && c.theirs.incarnation != incarnation {
			return errors.New("that run of the node has ended, and another has its address")
		}
		return err
	})
	return c, err
}

// welcome greets an accepted connection and then serves it.
func (n *Node) welcome(accepted transport.Conn) {
	c, err := n.answer(accepted)
	if err == nil {
		if !c.isGuest() {
			n.recognize(c)
			n.presence.arrive(c)
		}
		c.serve()
	} else if n.drainCtx.Err() == nil && !errors.Is(err, transport.ErrClosedByPeer) {
		n.Warn("rpcgen: a connection was not accepted", "peer", accepted.RemoteAddr(), "error", err)
	}
}

// answer is open's other side: it returns a connection that is ready to be served.
func (n *Node) answer(accepted transport.Conn) (*conn, error) {
	c := newConn(&link{node: n}, accepted, nil)
	err := c.greet(n.config.Timings.Accept(), func() error {
		if err := c.readHello(); err != nil {
			return err
		}
		if err := n.adopt(c); err != nil {
			c.turnAway(err)
			return err
		}
		return nil
	})
	return c, err
}

// greet identifies the peer and runs exchange, within a time limit. If either
// fails, it closes the connection.
func (c *conn) greet(limit time.Duration, exchange func() error) error {
	n := c.node
	errSilent := Errorf(Unavailable, "the peer sent no greeting within %v", limit)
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
		c.close(failure(err, false))
	}
	return err
}

// classify gives a failure of TLS its own code.
func classify(err error) error {
	if errors.Is(err, transport.ErrHandshake) {
		return Errorf(Unauthenticated, "%w", err)
	}
	return err
}

// turnAway answers a greeting with the reason for refusing it, and lets the
// peer close the connection once it has read that.
func (c *conn) turnAway(reason *Error) {
	lane := c.transport.Lanes()[0]
	f := frame.Frame{Kind: frame.Hello, Status: plainStatus(reason.code, reason.text, true)}
	if _, err := lane.Write(f.Append(nil)); err == nil {
		_, _ = io.Copy(io.Discard, lane)
	}
}

// adopt adds c to the node and queues its greeting.
func (n *Node) adopt(c *conn) *Error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var older *conn
	key := c.session()
	if c.dialer == nil {
		older = n.sessions[key]
	}
	switch {
	case n.closed.Load():
		return Errorf(Unavailable, "the node is closed")
	case c.dialer != nil:
	case n.drainCtx.Err() != nil && !c.isToSelf() && (older != nil || !n.awaitsCallsTo(c.theirs.incarnation)):
		return Errorf(Unavailable, "the node is shutting down")
	case older != nil && older.theirs.epoch >= c.theirs.epoch:
		return Errorf(Unavailable, "a newer connection has taken this one's place")
	case older == nil && !c.isGuest() && n.accepted >= n.limits.Connections:
		return Errorf(ResourceExhausted, "the server has %d connections, and its limit is %d", n.accepted, n.limits.Connections)
	}
	if older != nil {
		older.supersede()
	}
	c.link.lock()
	defer c.link.unlock()
	if c.closed != nil {
		return c.closed
	}
	n.conns[c] = struct{}{}
	if c.dialer == nil {
		n.sessions[key] = c
	}
	if c.isAccepted() {
		n.accepted++
	}
	c.budget = c.link.budget()
	c.send(n.hello(c))
	c.sendStuckLoops()
	n.host.Go(sched.Plumbing, func() { c.write(0) })
	return nil
}

func (c *conn) session() session {
	return session{c.identity.Name, c.theirs.incarnation, c.theirs.session}
}

// forget undoes adopt.
func (n *Node) forget(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, adopted := n.conns[c]; !adopted {
		return
	}
	delete(n.conns, c)
	if c.isAccepted() {
		n.accepted--
	}
	if c.dialer == nil && n.sessions[c.session()] == c {
		delete(n.sessions, c.session())
	}
}

var errSuperseded = Errorf(Unavailable, "the peer has reconnected")

// supersede keeps calls in order across a reconnect: the dialer has given this
// connection up, so what has not started on it must never start.
func (c *conn) supersede() {
	c.link.lock()
	defer c.link.unlock()
	if !c.drain.sentStarted {
		c.superseded = true
		c.closeSoon(errSuperseded)
	}
}
