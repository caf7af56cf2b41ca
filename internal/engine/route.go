package engine

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Route says where calls go, to a peer or through a Dispatcher, and how.
type Route struct {
	node       *Node
	peer       *Peer
	dispatcher Dispatcher
	oneWays    *ledger.Account

	Timeout time.Duration
	Hedge   time.Duration
	// Compress is for the calls' messages in both directions.
	Compress bool
}

// A Dispatcher makes a call out of attempts on peers of its choice.
type Dispatcher interface {
	// Dispatch takes c, unless it returns an error. It ends by calling c.Conclude.
	Dispatch(c *Call, hedge time.Duration, blocks bool) *status.Error
	// Members returns the peers that it chooses from.
	Members() []*Peer
}

// NewRoute returns the route through d, whose one-way calls count in the given account.
func (n *Node) NewRoute(d Dispatcher, oneWays *ledger.Account) Route {
	return Route{node: n, dispatcher: d, oneWays: oneWays}
}

// Node returns the node that the calls leave from.
func (r *Route) Node() *Node { return r.node }

// Peer returns where the calls go, or nil if that is a dispatcher's choice among Members.
func (r *Route) Peer() *Peer { return r.peer }

// Members returns the peers that the calls may go to.
func (r *Route) Members() []*Peer {
	if r.peer != nil {
		return []*Peer{r.peer}
	}
	return r.dispatcher.Members()
}

// To returns the route to p that has r's options.
func (r *Route) To(p *Peer) *Route {
	if r.Timeout == 0 && !r.Compress {
		return p.Route()
	}
	route := *p.Route()
	route.Timeout, route.Compress = r.Timeout, r.Compress
	return &route
}

// OneWays returns the account of the peer or the dispatcher.
func (r *Route) OneWays() *ledger.Account { return r.oneWays }

func (r *Route) dispatch(c *Call, blocks bool) *status.Error {
	switch {
	case r.peer == nil:
		return r.dispatcher.Dispatch(c, r.Hedge, blocks)
	case blocks:
		return r.peer.enqueue(c, WillWait)
	}
	return r.peer.enqueue(c, CannotWait)
}

// An Abandoner stands for the attempts of a call.
type Abandoner interface{ Abandon(*status.Error) }

// Delegate has the call's Abandon passed on to a, or with nil, not any more.
func (c *Call) Delegate(a Abandoner) { c.delegate = a }

// NewAttempt returns a try of c on p, for Try. It must not race with Conclude.
// AvoidsStuck lets the peer refuse the attempt if its loop is stuck.
func (c *Call) NewAttempt(p *Peer, receiver Receiver, avoidsStuck bool) *Call {
	attempt := &Call{request: c.request, receiver: receiver, peer: p}
	attempt.movable, attempt.avoidsStuck = true, avoidsStuck
	c.body.Share()
	if c.observation != nil {
		attempt.newObservation(c.observation.Context).Attempt = true
	}
	return attempt
}

// Try sends or queues an attempt. If it returns an error then it did neither, and the receiver hears nothing.
func (c *Call) Try(mode WaitMode) *status.Error {
	if c.observation != nil {
		c.observation.Begin()
	}
	err := c.peer.enqueue(c, mode)
	if err != nil {
		c.err = err
		c.endObservation(true)
		c.Discard()
	}
	return err
}

// AvoidsStuck returns what NewAttempt was given.
func (c *Call) AvoidsStuck() bool { return c.avoidsStuck }

// Discard frees an attempt whose outcome does not count.
func (c *Call) Discard() {
	c.body.Release()
	c.reply.Release()
}

// Conclude finishes c with the outcome of one of its attempts.
func (c *Call) Conclude(decisive *Call) {
	c.body.Release()
	c.body, c.peer, c.conn = nil, decisive.peer, decisive.conn
	c.reply, c.err, c.replyMetadata = decisive.reply, decisive.err, decisive.replyMetadata
	c.endObservation(true)
	c.complete()
}

// Lagging reports whether the attempt waits for a connection, and if so marks its peer as troubled.
func (c *Call) Lagging() bool {
	p := c.peer
	p.lock.Lock()
	defer p.lock.Unlock()
	waiting := c.queue == &p.backlog
	if waiting {
		p.health.Store(troubled)
	}
	return waiting
}

// Withdraw fails the attempt, unless it has been sent by now.
func (c *Call) Withdraw() {
	c.peer.lock.Lock()
	defer c.peer.lock.Unlock()
	if c.state == callQueued {
		c.abandonLocked(status.Errorf(status.Unavailable, "%s is slow to connect", c.peer.addr))
	}
}
