package call

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

type box[T any] = opaque.Box[T]

// A Future is a cell for a call's outcome, which is filled without the help of any loop.
type Future[Resp any] struct {
	box[sched.Event] // the outcome, for package loop to watch

	method   *desc.Method
	response *Message[Resp]
	value    Resp
	outcome  sched.Cell[struct{}]
}

// spareCalls serve futures, which outlive their calls and so should not hold one.
var spareCalls = sync.Pool{New: func() any { return new(engine.Call) }}

func newCall() *engine.Call {
	c, _ := spareCalls.Get().(*engine.Call)
	return c
}

func recycleCall(c *engine.Call) {
	*c = engine.Call{}
	spareCalls.Put(c)
}

// NewFuture makes the call.
func NewFuture[Resp any](ctx context.Context, r engine.Request, response *Message[Resp]) *Future[Resp] {
	f := &Future[Resp]{method: r.Method, response: response}
	f.box = opaque.Of[sched.Event](&f.outcome)
	start(ctx, r, sched.CurrentParker(), newCall(), f)
	return f
}

// Receive implements engine.Receiver.
func (f *Future[Resp]) Receive(c *engine.Call) {
	var err error
	f.value, err = Result(f.response, c)
	recycleCall(c)
	f.outcome.Set(struct{}{}, err)
}

// Ready reports whether f's call has finished.
func Ready[Resp any](f *Future[Resp]) bool { return f.outcome.Ready() }

// Await waits for the outcome of f's call. Giving up leaves the call running.
func Await[Resp any](ctx context.Context, f *Future[Resp]) (v Resp, err error) {
	if err = awaitOutcome(ctx, &f.outcome, f.method); err == nil {
		v = f.value
	}
	return v, err
}

func awaitOutcome(ctx context.Context, outcome *sched.Cell[struct{}], m *desc.Method) error {
	if err := outcome.Wait(ctx, m.Awaiting()); err != nil {
		return status.Interrupted(ctx, err)
	}
	_, err := outcome.Outcome()
	if err != nil {
		sched.YieldFiber()
	}
	return err
}
