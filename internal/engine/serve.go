package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/intercept"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Accept marks the start of the user's code, which acknowledges a one-way call.
func (in *Inbound) Accept(decoded bool) {
	in.dropRequest()
	in.accepted = decoded
	if decoded && in.method().Shape == desc.OneWay {
		in.ctx.MarkReplied()
		c := in.conn
		c.lock.Lock()
		in.answered = true
		if ack := (frame.Frame{Kind: frame.Reply, ID: in.id}); in.downstream != nil {
			in.downstream.answer(&ack, nil)
		} else {
			c.send(&ack)
		}
		c.lock.Unlock()
	}
}

// AwaitRoom keeps a burst of parallel handlers from encoding more large replies
// than can be sent. A fiber must not wait here: its result could change meanwhile.
func (in *Inbound) AwaitRoom() {
	expected := in.binding.largeReply.Load()
	if in.binding.inbox.loop != nil || expected == 0 && !in.binding.paused.Load() {
		return
	}
	c := in.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	// Off a loop, neither wait can fail.
	for waited := false; !waited || in.binding.paused.Load() && c.closed == nil; waited = true {
		if in.binding.paused.Load() && c.closed == nil {
			_ = c.unpaused.Wait(context.Background(), c.lock, "the caller to take replies")
		}
		_ = c.largeReplies.Await(context.Background(), c.lock)
	}
	if in.expected = expected; expected > 0 {
		c.largeReplies.Add(int(expected))
	}
}

// serve runs the handler and sends its outcome, however it ends.
func (in *Inbound) serve() {
	var (
		end      = in.binding.endpoint
		n        = in.conn.node
		reply    *buffer.Buffer
		encoded  []byte
		err      error
		returned bool
		run      intercept.Run
	)
	defer func() {
		if !returned {
			err = in.crashed(recover())
			encoded = status.EncodePlain(status.Internal, err.Error(), !in.accepted)
		}
		if run.Pending() {
			run.End(n.log, err)
		}
		in.finish(reply, encoded, err)
	}()
	if o := in.observation; o != nil {
		o.Begin()
		in.ctx.SetValues(o.Context)
	}
	if in.inflated != 0 {
		err = in.inflateRequest()
	}
	switch chain := &end.Handler.options.Chain; {
	case err != nil:
	case chain.Empty():
		reply, err = end.Handler.Serve(in.ctx, in)
	default:
		reply, err = in.intercept(chain, &run)
	}
	if size := reply.Size(); size > frame.PartSize {
		in.binding.largeReply.Store(int32(size)) // now, because a burst of other handlers may be waiting for the lock
	}
	if in.compress {
		in.conn.deflate(reply)
	}
	switch {
	case err == nil:
	case in.accepted && end.Method.Shape == desc.OneWay:
		n.log.Warn("rpcgen: a one-way handler failed", "method", end.Method.FullName(), "error", err)
	default:
		encoded = status.Encode(err, !in.accepted)
	}
	returned = true
}

// crashed logs a handler's panic or Goexit. The caller learns no more than that it happened.
func (in *Inbound) crashed(cause any) error {
	end := in.binding.endpoint
	if cause == nil {
		cause = "runtime.Goexit"
	}
	in.conn.node.log.Panic("the handler of "+end.Method.FullName(), cause)
	if end.Handler.options.CrashOnPanic {
		// On a goroutine of its own, where nothing recovers it.
		report := fmt.Sprintf("%v [in the handler of %s]\n\n%s", cause, end.Method.FullName(), debug.Stack())
		go panic(report)
		select {}
	}
	return status.Errorf(status.Internal, "the handler of %s panicked; the server's log has the details", end.Method.FullName())
}

func (in *Inbound) finish(reply *buffer.Buffer, encoded []byte, err error) {
	c, observed := in.conn, in.observation
	if observed != nil {
		observed.Took = time.Since(observed.Began) // before the caller can hear of the end
	}
	in.dropRequest()
	var f frame.Frame // a literal would be built aside, and copied
	f.Kind, f.ID, f.Status, f.Metadata = frame.Reply, in.id, encoded, in.ctx.MarkReturned()
	c.lock.Lock()
	in.hold(-int(in.held)) // first, to make room for the reply
	if in.answered {
		reply.Release()
	} else if unsent := in.sendReply(&f, reply); unsent != nil {
		defer c.node.LogUnsent(unsent)
	}
	if in.expected > 0 {
		c.removeLargeReply(int(in.expected))
	}
	if observed != nil && err == nil && in.ctx.Expired() {
		in.noteFailure(errLate) // the caller's word that it has given up is still on its way
	}
	c.freeRoom(in)
	in.forget()
	c.advanceDrain()
	stream, ctx := in.stream, in.ctx
	c.recycle(in)
	if observed == nil {
		c.node.handlers.Free() // before the caller can hear of the end, and call again
		c.lock.Unlock()
	} else {
		c.lock.Unlock()
		if err == nil && observed.Failure != nil {
			err = observed.Failure
		}
		observed.End(err)
		c.node.handlers.Free() // so that Shutdown waits for the span
	}
	c.node.passRoom()
	if stream != nil {
		stream.Finish(errHandlerReturned)
		ctx.Complete() // its producers wait for this
	}
	ctx.Release()
}

var (
	errHandlerReturned = status.Errorf(status.Canceled, "the stream's handler has returned")
	errLate            = status.Errorf(status.DeadlineExceeded, "the handler returned after the deadline")
)

// LogUnsent tells of a handler's response that its caller will not get. No peer's lock may be held.
func (n *Node) LogUnsent(why *status.Error) {
	n.log.Error("rpcgen: a handler's response could not be sent", "error", why)
}

// sendReply returns the error that it sent in the reply's place, if any.
func (in *Inbound) sendReply(f *frame.Frame, reply *buffer.Buffer) (err *status.Error) {
	if in.downstream != nil {
		in.downstream.answer(f, reply)
		return nil
	}
	c, size := in.conn, reply.Size()
	reply = reply.Shrink()
	f.Inflated = uint64(reply.InflatedSize())
	switch sent := reply.Size(); {
	case size > c.theirs.MaxMessage:
		err = status.OverLimit("the response of "+in.method().FullName(), size, c.theirs.MaxMessage, "receiver")
	case len(f.Metadata) > c.theirs.MaxMetadata:
		err = status.OverLimit("the response's metadata", len(f.Metadata), c.theirs.MaxMetadata, "receiver")
	case sent > frame.PartSize:
		if err = c.lock.memory.Afford(sent, "sender"); err == nil {
			c.sendLarge(*f, reply, sent)
			return nil
		}
	}
	if err == nil {
		f.Payload = reply.Data()
	} else {
		in.noteFailure(err)
		f.Status, f.Metadata, f.Inflated = status.EncodePlain(err.Code, err.Text, !in.accepted), nil, 0
	}
	if in.stream != nil {
		if c.unread.Keep(in.id, &in.stream.carrier.sent, c.node.limits.ConnectionStreams) {
			f.Flags |= frame.Unread
		}
		c.sendBulk(f)
	} else {
		c.sendAs(f, true)
	}
	reply.Release()
	return err
}
