package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// An Outgoing is what a stub hands over: its request, or why that has no encoding.
type Outgoing struct {
	Route  *Route
	Method *Method
	Body   *Buffer
	Err    *Error // not an error, because Go keeps only four words in registers
}

// posted is a call that becomes a task on a loop when it finishes.
type posted struct {
	call Call
	loop *sched.Loop
	task sched.Task // nil if nobody wants the outcome; it releases the context that the call holds
}

func (p *posted) start(ctx context.Context, o Outgoing) {
	caller := sched.CurrentParker()
	p.loop = o.Route.node.LoopOf(caller)
	if o.Err == nil && sched.LoopOf(caller) == nil {
		// If this fails then ctx has ended, which start reports.
		_ = p.loop.AwaitRoom(ctx)
	}
	o.start(ctx, caller, &p.call, p)
}

func (p *posted) Receive(c *Call) {
	if p.task == nil {
		c.reply.release()
		return
	}
	if c.held != nil {
		c.held.Hold() // for the task
	}
	c.countReply(1)
	p.loop.Post(p.task)
}

type asyncCall[Resp any] struct {
	posted   posted
	response *Message[Resp]
	callback func(Resp, error)
}

// Async runs callback, unless it is nil, as a fiber with the call's outcome.
func Async[Resp any](ctx context.Context, o Outgoing, response *Message[Resp], callback func(Resp, error)) {
	a, ok := response.info.asyncCalls.Get().(*asyncCall[Resp])
	if !ok {
		a = &asyncCall[Resp]{response: response}
	}
	if callback != nil {
		a.callback, a.posted.task = callback, a
	}
	a.posted.start(ctx, o)
}

func (*asyncCall[Resp]) Performs() {}

func (a *asyncCall[Resp]) Run() {
	a.posted.loop.Perform(&a.posted.call.method.callingBack)
	if held := a.posted.call.held; held != nil {
		a.posted.loop.Enter(held)
		defer held.Release()
	}
	a.posted.call.countReply(-1)
	callback := a.callback
	v, err := Result(a.response, &a.posted.call)
	a.posted, a.callback = posted{}, nil
	a.response.info.asyncCalls.Put(a)
	callback(v, err)
}

// A syncCall is pooled by its node, and not globally, because its signal holds
// a channel that may belong to a synctest bubble.
type syncCall struct {
	call     Call
	finished sched.Signal
	// corks is true for a plain goroutine. A fiber's loop may be stalled.
	corks bool
}

func (s *syncCall) Receive(c *Call) {
	if s.corks && c.conn != nil {
		c.conn.cork.woken.Add(1)
	}
	s.finished.Raise()
}

// Invoke makes the call, and parks until its receiver resumes it.
func Invoke[Resp any](ctx context.Context, o Outgoing, response *Message[Resp]) (Resp, error) {
	s := o.invoke(ctx)
	v, err := Result(response, &s.call)
	s.recycle()
	return v, err
}

func (o Outgoing) invoke(ctx context.Context) *syncCall {
	caller := sched.CurrentParker()
	onFiber := sched.LoopOf(caller) != nil
	s, ok := o.Route.node.syncCalls.Get().(*syncCall)
	if !ok {
		s = new(syncCall)
	}
	c := &s.call
	c.receiver, c.unordered, s.corks = s, true, caller == nil
	// A goroutine watches ctx itself, which is cheaper. A fiber does not, so
	// that cancellation travels even while its loop is stalled.
	if err := o.launch(ctx, c, launch{watch: onFiber, block: !onFiber}); err != nil {
		c.fail(err)
		yieldFiber()
	}
	waitCtx := ctx
	// The link polls the call's context, which an interceptor may have cut off from ctx.
	if onFiber || c.polled && len(o.Route.node.config.ClientInterceptors) == 0 {
		waitCtx = context.Background()
	}
	if err := s.finished.Wait(waitCtx, o.Method.awaiting); err != nil {
		c.abandon(Interrupted(waitCtx, err))
		s.finished.Block(o.Method.awaiting)
	}
	if s.corks && c.conn != nil {
		c.conn.resumed()
	}
	return s
}

//go:noinline
func (s *syncCall) recycle() {
	n := s.call.node
	s.call = Call{}
	n.syncCalls.Put(s)
}

type box[T any] = opaque.Box[T]

// A Future is a cell for a call's outcome, which is filled without the help of any loop.
type Future[Resp any] struct {
	box[sched.Event] // the outcome, for package loop to watch

	method   *Method
	response *Message[Resp]
	value    Resp
	outcome  sched.Cell[struct{}]
}

// NewFuture makes the call.
func NewFuture[Resp any](ctx context.Context, o Outgoing, response *Message[Resp]) *Future[Resp] {
	f := &Future[Resp]{method: o.Method, response: response}
	f.box = opaque.Of[sched.Event](&f.outcome)
	o.start(ctx, sched.CurrentParker(), newCall(), f)
	return f
}

// Receive implements Receiver.
func (f *Future[Resp]) Receive(c *Call) {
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

func awaitOutcome(ctx context.Context, outcome *sched.Cell[struct{}], m *Method) error {
	if err := outcome.Wait(ctx, m.awaiting); err != nil {
		return Interrupted(ctx, err)
	}
	_, err := outcome.Outcome()
	if err != nil {
		yieldFiber()
	}
	return err
}
