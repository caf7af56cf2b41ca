package engine

import (
	"context"
	"io"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A StreamCall is the caller's side of a streaming method.
type StreamCall struct {
	call     Call
	parent   context.Context
	ctx      context.Context // ends with the call
	cancel   context.CancelCauseFunc
	finished sched.Cell[struct{}]
}

// Open starts a streaming call as start does. Close must follow.
func (o Outgoing) Open(ctx context.Context) *StreamCall {
	s := &StreamCall{parent: ctx}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.call.stream, s.call.unordered = newStream(o.Route.node), true
	o.start(ctx, sched.CurrentParker(), &s.call, s)
	if s.finished.Ready() {
		yieldFiber()
	}
	return s
}

// Receive implements Receiver.
func (s *StreamCall) Receive(c *Call) {
	s.finished.Set(struct{}{}, nil)
	if c.err != nil {
		c.stream.finish(c.err)
		s.cancel(c.err)
	} else {
		c.stream.finish(io.EOF)
		s.cancel(ErrStreamOver)
	}
}

var errStoppedReading = Errorf(Canceled, "the caller stopped reading the stream")

// Close cancels the call if it is still going.
func (s *StreamCall) Close() {
	s.call.abandon(errStoppedReading)
	s.call.stream.freeLeftovers()
}

// Wait returns the call once it has finished.
func (s *StreamCall) Wait() *Call {
	if err := s.finished.Wait(context.Background(), s.call.method.awaiting); err != nil {
		s.call.abandon(Interrupted(context.Background(), err))
		s.finished.Block(s.call.method.awaiting)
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
				err = s.call.stream.closeSend(s.ctx)
			}
		}, func(abnormal error) {
			if abnormal != nil {
				s.call.node.config.Log.Error("rpcgen: panic in the request stream of "+s.call.method.fullName, "panic", abnormal)
				err = Errorf(Internal, "the request stream panicked")
			}
			if err != nil {
				s.call.abandon(failure(err, false))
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
