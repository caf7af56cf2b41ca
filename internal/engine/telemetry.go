package engine

import (
	"context"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Telemetry follows every call of a node, those that reach no handler too.
// Unlike an interceptor it cannot change a call, apart from adding metadata.
// Its methods run on any goroutine, with no peer's lock held, and must not wait.
type Telemetry interface {
	// Attach is told of the node before anything uses it. Detach runs when it closes.
	Attach(*Node) (detach func())
	// Begin comes before a call is sent, or before its handler runs or it is refused.
	Begin(*Observation)
	// Attempted reports a try on one member of a group: with a nil error that it
	// begins, and otherwise that it failed. It may race with End.
	Attempted(o *Observation, member *Peer, err error)
	// End follows each Begin once.
	End(*Observation, error)
}

// An Observation is one call as Telemetry sees it. Its Get, Set and Keys are the request's metadata.
type Observation struct {
	// Method is nil if the node does not have the method that a peer asked for.
	Method   *Method
	Incoming bool
	// Refused means that an incoming call ended before its turn to run.
	Refused bool
	// Peer is nil for a call to a group, until it ends.
	Peer *Peer
	// Began is when the stub was called, or when the request arrived.
	Began, Ended time.Time
	// Context is the caller's, or for an incoming call one that has only values.
	// Begin may add to it, and the handler's context then has those values.
	Context context.Context
	// State is Telemetry's own.
	State any

	node     *Node
	binding  *binding
	metadata []byte
	failure  *status.Error // what the caller got in place of the handler's reply; guarded by the peer's lock
	next     Receiver      // of an outgoing call
	room     [72]byte      // for the metadata of a call that carries only a W3C traceparent
}

// Requested returns the names that a peer gave for an incoming call.
func (o *Observation) Requested() (service, method string) {
	return o.binding.service, o.binding.method
}

// Bound reports whether p stands for one connection, and not for an address that can be dialled.
func (p *Peer) Bound() bool { return p.bound }

// Get returns the last value of key.
func (o *Observation) Get(key string) string {
	var last []byte
	metadata.Each(o.metadata, func(k, v []byte) {
		if string(k) == key {
			last = v
		}
	})
	return string(last)
}

// Values returns all the values of key.
func (o *Observation) Values(key string) (values []string) {
	metadata.Each(o.metadata, func(k, v []byte) {
		if string(k) == key {
			values = append(values, string(v))
		}
	})
	return values
}

// Keys returns each key once.
func (o *Observation) Keys() (keys []string) {
	metadata.Each(o.metadata, func(k, _ []byte) { keys = append(keys, string(k)) })
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Set replaces the values of key in an outgoing call. It does nothing if that
// would be over the limit, because no call should fail for being observed.
// Nor does it in a simulation, whose runs must repeat although traces have random IDs.
func (o *Observation) Set(key, value string) {
	if o.node.host.Simulated() {
		return
	}
	if b := metadata.Replace(o.room[:0], o.metadata, key, value); len(b) <= o.node.limits.Metadata {
		o.metadata = b
	}
}

// HasMetadata reports whether the request carries any.
func (o *Observation) HasMetadata() bool { return len(o.metadata) > 0 }

func (o *Observation) begin() {
	defer o.node.survive("telemetry")
	o.node.config.Telemetry.Begin(o)
}

func (o *Observation) end(err error) {
	defer o.node.survive("telemetry")
	o.node.config.Telemetry.End(o, err)
}

// Observation returns that of a call which Start is dispatching, or nil.
func (c *Call) Observation() *Observation {
	o, _ := c.receiver.(*Observation)
	return o
}

// Attempted tells the node's Telemetry. It does nothing on a nil Observation.
func (o *Observation) Attempted(member *Peer, err error) {
	if o != nil {
		defer o.node.survive("telemetry")
		o.node.config.Telemetry.Attempted(o, member, err)
	}
}

// beginObservation becomes the call's outermost receiver, where Observation finds it.
func (c *Call) beginObservation() {
	o := &Observation{Method: c.method, Peer: c.peer, Began: time.Now(), Context: c.ctx, node: c.node, metadata: c.metadata, next: c.receiver}
	o.begin()
	c.metadata, c.receiver = o.metadata, o
}

// Receive implements Receiver.
func (o *Observation) Receive(c *Call) {
	if o.Refused {
		o.begin()
		o.Ended = time.Now()
		o.end(c.err)
		return
	}
	o.Peer, o.Ended = c.peer, time.Now()
	o.end(c.Err())
	o.next.Receive(c)
}

// observe notes the call's arrival, so that its time includes the wait for its loop.
// It keeps a copy of metadata for the handler too.
func (in *Inbound) observe(now time.Time, pairs []byte) {
	both := new(struct {
		extras      contextExtras
		observation Observation
	})
	c, x, o := in.conn, &both.extras, &both.observation
	o.Incoming, o.Peer, o.Began, o.node, o.binding = true, c.caller, now, c.node, in.binding
	o.metadata = append(o.room[:0], pairs...)
	x.observation, x.metadata = o, o.metadata
	in.ctx.rare.Store(x)
}

func (h *HandlerContext) observation() *Observation {
	if x := h.rare.Load(); x != nil {
		return x.observation
	}
	return nil
}

// beginServing runs where the handler will.
func (o *Observation) beginServing() {
	end := o.binding.endpoint
	o.Method, o.Context = end.Method, end.labels
	o.begin()
}

// endServing takes what the handler returned. The connection has forgotten the call.
func (o *Observation) endServing(err error) {
	if err == nil && o.failure != nil {
		err = o.failure
	}
	o.end(err)
}

// observeFailure is called with the peer's lock held, when the caller will not get
// the handler's outcome. Unless the handler runs, that ends the call.
func (in *Inbound) observeFailure(why *status.Error) {
	if in.state == inRunning {
		if in.method().Shape != OneWay {
			in.noteFailure(why)
		}
		return
	}
	in.reportRefusal(why)
	if o := in.ctx.observation(); o != nil {
		o.Refused, o.Context, o.Method = true, context.Background(), in.binding.known()
		// The lock delivers finished calls once it is unlocked.
		in.conn.lock.finish(&Call{receiver: o}, why)
	}
}
