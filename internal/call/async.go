package call

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// start makes a call whose context the engine watches. It waits for room in the send queue unless caller is a fiber.
func start(ctx context.Context, r engine.Request, caller sched.Parker, c *engine.Call, receiver engine.Receiver) {
	_, _ = r.Start(ctx, c, receiver, engine.StartOptions{Blocks: sched.LoopOf(caller) == nil}) // the receiver hears of a rejection
}

type asyncCall[Resp any] struct {
	call     engine.Call
	response *Message[Resp]
	callback func(Resp, error)
}

// Async runs callback, unless it is nil, as a fiber with the call's outcome.
func Async[Resp any](ctx context.Context, r engine.Request, response *Message[Resp], callback func(Resp, error)) {
	a, ok := response.info.asyncCalls.Get().(*asyncCall[Resp])
	if !ok {
		a = &asyncCall[Resp]{response: response}
	}
	var task sched.Task
	if callback != nil {
		a.callback, task = callback, a
	}
	startAsync(ctx, r, &a.call, task)
}

func startAsync(ctx context.Context, r engine.Request, c *engine.Call, task sched.Task) {
	caller := sched.CurrentParker()
	l := r.Route.Node().LoopOf(caller)
	if r.Err == nil && sched.LoopOf(caller) == nil {
		_ = l.AwaitRoom(ctx) // if this fails then ctx has ended, which the call reports
	}
	start(ctx, r, caller, c, c.PostTo(l, task))
}

// Performs implements sched.Performer.
func (*asyncCall[Resp]) Performs() {}

func (a *asyncCall[Resp]) Run() {
	if held := a.call.BeginTask(); held != nil {
		defer held.Release()
	}
	callback := a.callback
	v, err := Result(a.response, &a.call)
	a.call, a.callback = engine.Call{}, nil
	a.response.info.asyncCalls.Put(a)
	callback(v, err)
}
