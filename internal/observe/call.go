package observe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Call is one call as observers see it. Its Get, Set and Keys are the request's metadata.
type Call struct {
	// Method is nil if the node does not have the method that a peer asked for.
	Method *desc.Method
	// Requested has the names that the peer gave for an incoming call.
	Requested *frame.Declaration
	Incoming  bool
	// Refused means that an incoming call ended before its turn to run.
	Refused bool
	// Attempt marks a try on one member of a group. It has the Context of the whole call, and may outlast that.
	Attempt bool
	// Duplicate marks an outcome that another Call covers: that of a call which one of its
	// attempts has decided, or of an attempt which its member had no room for.
	Duplicate bool
	// Peer is zero for a call to a group, until it ends.
	Peer Peer
	// Began is when the stub was called, or when the request arrived.
	Began time.Time
	Took  time.Duration
	// Failure says why the caller of an incoming call will not get the handler's outcome, if it will not.
	Failure *status.Error
	// Context is the caller's, or for an incoming call one that has only values.
	// Begin may add to it, and the handler's context then has those values.
	Context context.Context
	// Metadata is the request's, encoded.
	Metadata []byte

	observers *Observers
}

// A Peer is the other end of a call.
type Peer struct {
	Addr string
	// Bound says that Addr is where one connection comes from, and cannot be dialled.
	Bound bool
}

var spareCalls = sync.Pool{New: func() any { return new(Call) }}

// NewCall returns a call for the engine to fill in. Its End must follow.
func (s *Observers) NewCall(began time.Time) *Call {
	c, _ := spareCalls.Get().(*Call)
	c.observers, c.Began = s, began
	return c
}

// Begin tells the observers.
func (c *Call) Begin() {
	for _, o := range c.observers.all() {
		c.tell(func() { o.Begin(c) })
	}
}

// Abandon tells the observers, unless the call has a Failure already.
func (c *Call) Abandon(why *status.Error) {
	if c.Failure == nil {
		c.Failure = why
		for _, o := range c.observers.all() {
			o.Abandoned(c)
		}
	}
}

// End tells the observers, and frees c. Took is set to the time until now, unless it is set already.
func (c *Call) End(err error) {
	if c.Took == 0 {
		c.Took = time.Since(c.Began)
	}
	for _, o := range c.observers.all() {
		c.tell(func() { o.End(c, err) })
	}
	*c = Call{}
	spareCalls.Put(c)
}

func (c *Call) tell(f func()) {
	defer c.observers.Log.Survive("telemetry")
	f()
}

// Get returns the last value of key.
func (c *Call) Get(key string) string {
	var last []byte
	metadata.Each(c.Metadata, func(k, v []byte) {
		if string(k) == key {
			last = v
		}
	})
	return string(last)
}

// Values returns all the values of key.
func (c *Call) Values(key string) (values []string) {
	metadata.Each(c.Metadata, func(k, v []byte) {
		if string(k) == key {
			values = append(values, string(v))
		}
	})
	return values
}

// Keys returns each key once.
func (c *Call) Keys() (keys []string) {
	metadata.Each(c.Metadata, func(k, _ []byte) { keys = append(keys, string(k)) })
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Set replaces the values of key in an outgoing call. It does nothing if that
// would be over the limit, because no call should fail for being observed.
func (c *Call) Set(key, value string) {
	if b := metadata.Replace(c.Metadata, key, value); len(b) <= c.observers.MaxMetadata {
		c.Metadata = b
	}
}
