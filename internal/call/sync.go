package call

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A syncCall is pooled by its node, and not globally, because its signal holds
// a channel that may belong to a synctest bubble.
type syncCall struct {
	call     engine.Call
	finished sched.Signal
	// holdsWrite is true for a plain goroutine. A fiber's loop may be stalled.
	holdsWrite bool
}

func (s *syncCall) Receive(c *engine.Call) {
	if s.holdsWrite {
		c.HoldWrite()
	}
	s.finished.Raise()
}

// Invoke makes the call, and waits for its outcome.
func Invoke[Resp any](ctx context.Context, r engine.Request, response *Message[Resp]) (Resp, error) {
	s := invoke(ctx, r, nil)
	v, err := Result(response, &s.call)
	s.recycle()
	return v, err
}

// InvokeRaw is Invoke for a caller who reads the outcome itself, in finished.
// Between started and that, any goroutine may abandon the call.
func InvokeRaw(ctx context.Context, r engine.Request, started, finished func(*engine.Call)) {
	s := invoke(ctx, r, started)
	finished(&s.call)
	s.recycle()
}

func invoke(ctx context.Context, r engine.Request, started func(*engine.Call)) *syncCall {
	caller := sched.CurrentParker()
	s, ok := r.Route.Node().SyncCalls().Get().(*syncCall)
	if !ok {
		s = new(syncCall)
	}
	s.holdsWrite = caller == nil
	options := engine.StartOptions{Unordered: true, Inline: started == nil}
	// A goroutine watches ctx itself, which is cheaper. A fiber does not, so
	// that cancellation travels even while its loop is stalled.
	if sched.LoopOf(caller) == nil {
		options.Watcher, options.Blocks = engine.CallerWatches, true
	}
	watched, rejection := r.Start(ctx, &s.call, s, options)
	if started != nil {
		started(&s.call)
	}
	if rejection != nil {
		sched.YieldFiber()
	}
	if watched {
		ctx = context.Background()
	}
	if err := s.finished.Wait(ctx, r.Method.Awaiting()); err != nil {
		s.call.Abandon(status.Interrupted(ctx, err))
		s.finished.Block(r.Method.Awaiting())
	}
	if s.holdsWrite {
		s.call.ReleaseWrite()
	}
	return s
}

//go:noinline
func (s *syncCall) recycle() {
	n := s.call.Node()
	s.call = engine.Call{}
	n.SyncCalls().Put(s)
}
