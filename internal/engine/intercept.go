package engine

import (
	"context"
	"slices"
)

// CallInfo tells an interceptor about a call.
type CallInfo struct {
	Method   *Method
	Peer     *Peer // nil for a call to a group
	Incoming bool
}

// An Interceptor sees a call begin and, through end, finish.
type Interceptor func(context.Context, CallInfo) (_ context.Context, end func(error), _ error)

// intercept runs the chain until one refuses. The returned end tells those that
// began, last first.
func intercept(ctx context.Context, n *Node, chain []Interceptor, info CallInfo) (_ context.Context, end func(error), err error) {
	var ends []func(error)
	end = func(outcome error) {
		defer n.survive("an interceptor")
		for _, end := range slices.Backward(ends) {
			end(outcome)
		}
	}
	returned := false
	defer func() {
		if !returned {
			end(Errorf(Internal, "an interceptor panicked"))
		}
	}()
	for _, begin := range chain {
		next, itsEnd, refused := begin(ctx, info)
		if err = refused; err != nil {
			break
		}
		if next != nil {
			ctx = next
		}
		if itsEnd != nil {
			ends = append(ends, itsEnd)
		}
	}
	returned = true
	return ctx, end, err
}
