package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

func (p *Peer) observed() observe.Peer {
	if p == nil {
		return observe.Peer{}
	}
	return observe.Peer{Addr: p.addr, Bound: p.bound}
}

func (c *Call) newObservation(ctx context.Context) *observe.Call {
	o := c.node.observers.NewCall(time.Now())
	o.Method, o.Peer, o.Context, o.Metadata = c.method, c.peer.observed(), ctx, c.metadata
	c.observation = o
	return o
}

// endObservation comes before the receiver hears of the outcome.
func (c *Call) endObservation(duplicate bool) {
	if o := c.observation; o != nil {
		c.observation, o.Peer, o.Duplicate = nil, c.peer.observed(), duplicate
		o.End(c.Err())
	}
}

// observe notes the call's arrival, so that its time includes the wait for its loop.
func (in *Inbound) observe(arrival time.Time) {
	b, n := in.binding, in.conn.node
	o := n.observers.NewCall(arrival)
	o.Incoming, o.Peer, o.Requested, o.Metadata = true, in.conn.caller.observed(), &b.declared, in.ctx.EncodedMetadata()
	if b.endpoint != nil {
		o.Method, o.Context = b.endpoint.Method, in.ctx.Values()
	} else {
		o.Method, o.Context = n.services.Method(b.declared), context.Background()
	}
	in.observation = o
}

// noteFailure is called with the peer's lock held, when the caller will not get the
// handler's outcome. The first reason counts. Unless the handler runs, it ends the observation.
func (in *Inbound) noteFailure(why *status.Error) {
	running := in.state == inRunning
	if running && in.method().Shape == desc.OneWay {
		return
	}
	in.failure = cmp.Or(in.failure, why)
	if o := in.observation; o != nil {
		if !running {
			o.Refused, in.observation = true, nil
			in.conn.lock.refused = append(in.conn.lock.refused, o)
		}
		o.Abandon(why)
	}
}

// reportEnd is called with the peer's lock held, before the connection's calls are failed.
func (c *conn) reportEnd(reason *status.Error) {
	if !c.node.observers.Any() || !c.greeted {
		return
	}
	s := c.state(observe.Queues{})
	switch {
	case c.inbound.Len()+c.calls.Len() > 0, c.dialer != nil && c.dialer.Troubled():
	case c.saidBye() || c.drain.Got(frame.Away) && c.dialer == nil:
		s.Phase = observe.Left
	case c.dialer == nil && errors.Is(reason, transport.ErrClosedByPeer):
		s.Phase = observe.HungUp
	}
	c.node.observers.PeerGone(s)
}
