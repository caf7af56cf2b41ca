package call

import (
	"context"
	"io"
	"sync"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// A StreamCall is the caller's side of a streaming method.
type StreamCall struct {
	call     engine.Call
	parent   context.Context
	ctx      context.Context // ends with the call
	cancel   context.CancelCauseFunc
	finished sched.Cell[struct{}]
}

// Open starts a streaming call. Close must follow.
func Open(ctx context.Context, r engine.Request) *StreamCall {
	s := &StreamCall{parent: ctx}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	_, _ = r.Start(ctx, &s.call, s, engine.StartOptions{Blocks: sched.CurrentLoop() == nil, Unordered: true}) // Receive hears of a rejection
	if s.finished.Ready() {
		sched.YieldFiber()
	}
	return s
}

// Receive implements engine.Receiver.
func (s *StreamCall) Receive(c *engine.Call) {
	s.finished.Set(struct{}{}, nil)
	if err := c.Err(); err != nil {
		c.Stream().Finish(err)
		s.cancel(err)
	} else {
		c.Stream().Finish(io.EOF)
		s.cancel(stream.ErrOver)
	}
}

var errStoppedReading = status.Errorf(status.Canceled, "the caller stopped reading the stream")

// Close cancels the call if it is still going.
func (s *StreamCall) Close() {
	s.call.Abandon(errStoppedReading)
	s.call.Stream().FreeLeftovers()
}

// Wait returns the call once it has finished.
func (s *StreamCall) Wait() *engine.Call {
	if err := s.finished.Wait(context.Background(), s.call.Method().Awaiting()); err != nil {
		s.call.Abandon(status.Interrupted(context.Background(), err))
		s.finished.Block(s.call.Method().Awaiting())
	}
	return &s.call
}

// feed runs produce beside the caller to send the request stream. If produce
// fails, so does the call, and the handler never sees a clean end.
//
// It runs even if the call has failed already, so that a producer always learns of that.
func (s *StreamCall) feed(produce func(ctx context.Context) error) {
	sched.Spawn(func() {
		defer startFeeding(s.ctx)()
		var err error
		sched.Guard(func() {
			// An iterator that stops because the context ended has not completed the stream.
			if err = produce(s.ctx); err == nil && s.parent.Err() == nil {
				err = s.call.Stream().CloseSend(s.ctx)
			}
		}, func(abnormal error) {
			if abnormal != nil {
				s.call.Node().Log().Error("rpcgen: panic in the request stream of "+s.call.Method().FullName(), "panic", abnormal)
				err = status.Errorf(status.Internal, "the request stream panicked")
			}
			if err != nil {
				s.call.Abandon(status.Failure(err, false))
			}
		})
	})
}

// feeding maps a goroutine that runs a stream's iterator to its call's context.
// An iterator is given nothing but yield, and that tells it of the call's end
// only when it has an item.
var feeding sync.Map

func startFeeding(ctx context.Context) (stop func()) {
	id := sched.GoroutineID()
	feeding.Store(id, ctx)
	return func() { feeding.Delete(id) }
}

// FeedContext returns the context of the call whose stream the caller
// is producing, or nil.
func FeedContext() context.Context {
	found, _ := feeding.Load(sched.GoroutineID())
	ctx, _ := found.(context.Context)
	return ctx
}
