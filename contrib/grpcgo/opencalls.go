package grpcgo

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
)

var (
	errClosing = grpc.ErrClientConnClosing //nolint:staticcheck // programs compare with it
	errClosed  = rpcstatus.Failure(errClosing, false)
)

// openCalls are those that closing a Conn must end.
type openCalls struct {
	closed atomic.Bool

	mu    sync.Mutex
	calls ring.List[openCall]
}

// An openCall is a unary call or a stream.
type openCall struct {
	link   ring.Link[openCall]
	call   *engine.Call
	stream *clientStream
	// ended is set once close has taken the call, and raised when it has done with it.
	ended *sched.Signal
}

func (c *openCall) end() {
	if c.stream != nil {
		c.stream.stop(errClosing)
	} else {
		c.call.Abandon(errClosed)
	}
}

// add ends the call if the Conn has been closed meanwhile.
func (o *openCalls) add(c *openCall) {
	o.mu.Lock()
	closed := o.closed.Load()
	if c.ended = nil; !closed {
		o.calls.Push(&c.link, c)
	}
	o.mu.Unlock()
	if closed {
		c.end()
	}
}

// remove lets the engine reuse a unary call.
func (o *openCalls) remove(c *openCall) {
	o.mu.Lock()
	c.link.Remove()
	ended := c.ended
	o.mu.Unlock()
	if ended != nil && c.stream == nil {
		ended.Block("a connection to close")
	}
}

// close reports whether it is the first.
func (o *openCalls) close() bool {
	if o.closed.Swap(true) {
		return false
	}
	for {
		ended := new(sched.Signal)
		o.mu.Lock()
		c := o.calls.Pop()
		if c != nil {
			c.ended = ended
		}
		o.mu.Unlock()
		if c == nil {
			return true
		}
		c.end()
		ended.Raise()
	}
}
