package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/sched"
)

type asyncCall[Resp any] struct {
	Call
	response *Message[Resp]
	loop     *sched.Loop
	callback func(Resp, error)
}

// Async is Start with a callback, which runs as a fiber. It may be nil.
func Async[Resp any](ctx context.Context, r *Route, m *Method, body *Buffer, encodeErr error, response *Message[Resp], callback func(Resp, error)) {
	caller := sched.CurrentParker()
	a, ok := response.asyncCalls.Get().(*asyncCall[Resp])
	if !ok {
		a = &asyncCall[Resp]{response: response}
	}
	a.loop, a.callback = r.node.LoopOf(caller), callback
	if encodeErr == nil && sched.LoopOf(caller) == nil {
		// If this fails then ctx has ended, which Start reports.
		_ = a.loop.AwaitRoom(ctx)
	}
	r.Start(ctx, caller, &a.Call, m, body, encodeErr, a)
}

func (a *asyncCall[Resp]) Receive(c *Call) {
	if a.callback == nil {
		c.reply.release()
		return
	}
	a.loop.Post(a)
}

func (a *asyncCall[Resp]) Run() {
	callback := a.callback
	v, err := a.response.Result(&a.Call)
	a.Call, a.loop, a.callback = Call{}, nil, nil
	a.response.asyncCalls.Put(a)
	callback(v, err)
}

// A Future is a call and a cell for its outcome.
type Future[Resp any] struct {
	call     Call
	response *Message[Resp]
	outcome  sched.Cell[Resp]
}

// NewFuture is Start with a cell, which is filled without the help of any loop.
func NewFuture[Resp any](ctx context.Context, r *Route, m *Method, body *Buffer, encodeErr error, response *Message[Resp]) *Future[Resp] {
	f := &Future[Resp]{response: response}
	r.Start(ctx, sched.CurrentParker(), &f.call, m, body, encodeErr, f)
	return f
}

// Receive implements Receiver.
func (f *Future[Resp]) Receive(c *Call) { f.outcome.Set(f.response.Result(c)) }

// Ready reports whether the call has finished.
func (f *Future[Resp]) Ready() bool { return f.outcome.Ready() }

// Await waits for the call's outcome. Giving up leaves the call running.
func (f *Future[Resp]) Await(ctx context.Context) (Resp, error) {
	if err := f.outcome.Wait(ctx, f.call.method.awaiting); err != nil {
		var zero Resp
		return zero, Interrupted(ctx, err)
	}
	v, err := f.outcome.Outcome()
	if err != nil {
		YieldFiber()
	}
	return v, err
}
