package engine

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/status"
)

// CallInfo tells an interceptor about a call.
type CallInfo struct {
	Method   *desc.Method
	Peer     *Peer // nil for a call to a group
	Incoming bool
}

// An Interceptor sees a call begin and, through end, finish.
type Interceptor func(context.Context, CallInfo) (_ context.Context, end func(error), _ error)

// endings are the end functions of the interceptors that began. Most calls have
// one at most, which takes no allocation.
type endings struct {
	first func(error)
	rest  []func(error)
}

// intercept runs the chain until one refuses.
func (e *endings) intercept(ctx context.Context, chain []Interceptor, info CallInfo) (context.Context, error) {
	for _, begin := range chain {
		next, end, err := begin(ctx, info)
		if err != nil {
			return ctx, err
		}
		if next != nil {
			ctx = next
		}
		if e.first == nil {
			e.first = end
		} else if end != nil {
			e.rest = append(e.rest, end)
		}
	}
	return ctx, nil
}

// tell gives them the outcome, last first. There must be one.
func (e *endings) tell(n *Node, outcome error) {
	defer n.log.Survive("an interceptor")
	for _, end := range slices.Backward(e.rest) {
		end(outcome)
	}
	e.first(outcome)
}

// intercept runs the node's interceptors for an outgoing call.
func (c *Call) intercept() (err error) {
	var ends endings
	returned := false
	defer func() {
		switch {
		case ends.first == nil:
		case returned:
			c.receiver = &intercepted{ends, c.receiver}
		default:
			ends.tell(c.node, status.Errorf(status.Internal, "an interceptor panicked"))
		}
	}()
	c.ctx, err = ends.intercept(c.ctx, c.node.config.ClientInterceptors, CallInfo{Method: c.method, Peer: c.peer})
	returned = true
	return err
}

type intercepted struct {
	ends endings
	next Receiver
}

func (i *intercepted) Receive(c *Call) {
	i.ends.tell(c.node, c.Err())
	i.next.Receive(c)
}
