package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/status"
)

type inboundState uint8

const (
	inQueued inboundState = iota
	inAssembling
	inRunning
	inDone
)

// An Inbound is an incoming call. It is reused once its handler has returned.
type Inbound struct {
	inboundCall
	small [112]byte // room for a small request
}

type inboundCall struct {
	conn     *conn
	binding  *binding
	id       uint64
	began    int64 // see Node.stamp
	ctx      *HandlerContext
	request  []byte
	body     *buffer.Buffer // holds request, unless that is small
	stream   *Stream
	accepted bool // only the handler's goroutine touches it

	// Guarded by the peer's lock.
	state     inboundState
	answered  bool // the caller has its reply, or wants none
	movable   bool
	window    uint16
	cost      int32
	held      int32 // charged to the peer's share
	expected  int32 // the room that AwaitRoom has kept for the reply
	inboxLink ring.Link[Inbound]
	failure   *status.Error // what the caller got in place of the running handler's reply
	goroutine int64         // of a parallel handler, if the call has a stamp
}

func (in *Inbound) method() *Method { return in.binding.endpoint.Method }

// Node returns the node that serves the call.
func (in *Inbound) Node() *Node { return in.conn.node }

// Caller returns the peer that calls back over the call's connection.
func (in *Inbound) Caller() *Peer { return in.conn.caller }

// Context returns the call's own context, which interceptors cannot replace.
func (in *Inbound) Context() context.Context { return in.ctx }

// Request returns the encoded request, which is valid until Accept.
func (in *Inbound) Request() []byte { return in.request }

// Stream returns the items of a streaming call, or nil.
func (in *Inbound) Stream() *Stream { return in.stream }

// SetStarted stands in for Accept in a handler that passes its call on, and learns later whether that started.
func (in *Inbound) SetStarted(started bool) { in.accepted = started }

// Reserve counts more bytes against the limit on memory until the call ends, or with a negative number, fewer.
func (in *Inbound) Reserve(bytes int) *status.Error {
	in.conn.lock.Lock()
	defer in.conn.lock.Unlock()
	if bytes > 0 {
		if err := in.conn.lock.memory.Afford(bytes, "receiver"); err != nil {
			return err
		}
	}
	in.hold(bytes)
	return nil
}

func (in *Inbound) setRequest(body *buffer.Buffer) { in.request, in.body = body.Data(), body }

func (in *Inbound) dropRequest() {
	in.body.Release()
	in.setRequest(nil)
}

func (in *Inbound) hold(bytes int) {
	in.held += int32(bytes)
	in.conn.lock.memory.Charge(bytes)
}

// obstacle returns why the call can never start, if it cannot.
func (in *Inbound) obstacle() *status.Error {
	switch end := in.binding.endpoint; {
	case in.conn.superseded:
		return errSuperseded
	case end.withdrawn.Load():
		return status.Errorf(status.Unavailable, "%s is withdrawn", end.Method.fullName)
	case in.ctx.expired():
		return status.Errorf(status.DeadlineExceeded, "the deadline passed before the call could start")
	case end.export.loop != nil && end.export.loop.Closed():
		return status.Errorf(status.Unavailable, "the loop that serves %s is closed", end.Method.Service.Name)
	}
	return nil
}

// admit takes the call from its inbox to run it. If it reports false, the call is refused or must wait.
func (in *Inbound) admit() bool {
	c := in.conn
	if err := in.obstacle(); err != nil {
		in.refuse(err)
		return false
	}
	if !c.claimRoom(in) {
		if c.gate.refusing {
			in.refuse(c.deadlockError())
		}
		return false
	}
	in.leaveInbox()
	in.state = inRunning
	in.noteStart()
	return true
}

func (in *Inbound) leaveInbox() {
	in.binding.inbox.remove(in)
	in.conn.returnCredit(in)
	in.conn.advanceDrain()
}

// refuse answers a call that has not started, and never will.
func (in *Inbound) refuse(err *status.Error) {
	in.conn.sendRefusal(in.id, err)
	in.drop(err, true)
}

// drop stops answering the call. If its handler runs, cancel says whether to tell it.
// A one-way handler owes its caller nothing, and is never told.
func (in *Inbound) drop(why *status.Error, cancel bool) {
	c := in.conn
	in.observeFailure(why)
	if in.state != inRunning {
		in.dropRequest()
		in.forget()
		in.leaveInbox()
		in.binding.inbox.pump()
		return
	}
	in.answered = true
	c.dropInput(in.id)
	if cancel && in.method().Shape != OneWay {
		in.ctx.cancel()
	}
	if in.stream != nil {
		in.stream.Finish(why)
	}
}

// abort fails the call from this side.
func (in *Inbound) abort(err *status.Error) {
	switch {
	case in.state != inRunning:
		in.refuse(err)
	case !in.answered:
		in.conn.sendBulk(&frame.Frame{Kind: frame.Reply, ID: in.id, Status: status.EncodePlain(err.Code, err.Text, false)})
		in.drop(err, true)
	}
}

func (in *Inbound) forget() {
	c := in.conn
	in.state = inDone
	c.inbound.Remove(in.id)
	c.dropInput(in.id)
	in.hold(-int(in.held))
	if in.stream != nil {
		c.servedStreams--
	}
	if c.closed != nil {
		c.node.orphans.update(c)
		c.lock.memory.Sync()
	}
}

// Accept marks the start of the user's code, which acknowledges a one-way call.
func (in *Inbound) Accept(decoded bool) {
	in.dropRequest()
	in.accepted = decoded
	if decoded && in.method().Shape == OneWay {
		in.ctx.markReplied()
		c := in.conn
		c.lock.Lock()
		in.answered = true
		c.send(&frame.Frame{Kind: frame.Reply, ID: in.id})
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
		_ = c.largeReplies.await(context.Background(), c)
	}
	if in.expected = expected; expected > 0 {
		c.largeReplies.add(int(expected))
	}
}

// serve runs the handler and sends its outcome, however it ends.
func (in *Inbound) serve() {
	var (
		end      = in.binding.endpoint
		n        = in.conn.node
		ctx      = context.Context(in.ctx)
		reply    *buffer.Buffer
		encoded  []byte
		err      error
		returned bool
		ends     endings
	)
	defer func() {
		if !returned {
			err = in.crashed(recover())
			encoded = status.EncodePlain(status.Internal, err.Error(), !in.accepted)
		}
		if ends.first != nil {
			ends.tell(n, err)
		}
		in.finish(reply, encoded, err)
	}()
	if o := in.ctx.observation(); o != nil {
		o.beginServing()
	}
	if interceptors := end.export.options.Interceptors; len(interceptors) > 0 {
		ctx, err = ends.intercept(ctx, interceptors, CallInfo{Method: end.Method, Peer: in.conn.caller, Incoming: true})
	}
	if err == nil {
		reply, err = end.Serve(ctx, in)
	}
	if size := reply.Size(); size > frame.PartSize {
		in.binding.largeReply.Store(int32(size)) // now, because a burst of other handlers may be waiting for the lock
	}
	switch {
	case err == nil:
	case in.accepted && end.Method.Shape == OneWay:
		n.Warn("rpcgen: a one-way handler failed", "method", end.Method.fullName, "error", err)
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
	in.conn.node.LogPanic("the handler of "+end.Method.fullName, cause)
	if end.export.options.CrashOnPanic {
		// On a goroutine of its own, where nothing recovers it.
		report := fmt.Sprintf("%v [in the handler of %s]\n\n%s", cause, end.Method.fullName, debug.Stack())
		go panic(report)
		select {}
	}
	return status.Errorf(status.Internal, "the handler of %s panicked; the server's log has the details", end.Method.fullName)
}

func (in *Inbound) finish(reply *buffer.Buffer, encoded []byte, err error) {
	c, observed := in.conn, in.ctx.observation()
	if observed != nil {
		observed.Ended = time.Now()
	}
	var returned *status.Error
	if err != nil && in.began != 0 {
		returned = in.readError(err)
	}
	in.dropRequest()
	var f frame.Frame // a literal would be built aside, and copied
	f.Kind, f.ID, f.Status, f.Metadata = frame.Reply, in.id, encoded, in.ctx.markReturned()
	c.lock.Lock()
	in.hold(-int(in.held)) // first, to make room for the reply
	if in.answered {
		reply.Release()
	} else if unsent := in.sendReply(&f, reply); unsent != nil {
		defer c.node.LogUnsent(unsent)
	}
	if in.expected > 0 {
		c.largeReplies.remove(c, int(in.expected))
	}
	if observed != nil || in.began != 0 {
		in.conclude(returned)
	}
	c.freeRoom(in)
	in.forget()
	c.advanceDrain()
	stream, ctx := in.stream, in.ctx
	c.recycle(in)
	if observed == nil {
		c.node.handlers.Add(-1) // before the caller can hear of the end, and call again
		c.lock.Unlock()
	} else {
		c.lock.Unlock()
		observed.endServing(err)
		c.node.handlers.Add(-1) // so that Shutdown waits for the span
	}
	c.node.passRoom()
	if stream != nil {
		stream.Finish(errHandlerReturned)
		ctx.end(completed) // its producers wait for this
	}
	ctx.Release()
}

var errHandlerReturned = status.Errorf(status.Canceled, "the stream's handler has returned")

// sendReply returns the error that it sent in the reply's place, if any.
func (in *Inbound) sendReply(f *frame.Frame, reply *buffer.Buffer) (err *status.Error) {
	c := in.conn
	switch size := reply.Size(); {
	case size > c.theirs.MaxMessage:
		err = status.OverLimit("the response of "+in.method().fullName, size, c.theirs.MaxMessage, "receiver")
	case len(f.Metadata) > c.theirs.MaxMetadata:
		err = status.OverLimit("the response's metadata", len(f.Metadata), c.theirs.MaxMetadata, "receiver")
	case size > frame.PartSize:
		if err = c.lock.memory.Afford(size, "sender"); err == nil {
			c.sendLarge(*f, reply, size)
			return nil
		}
	}
	if err == nil {
		f.Payload = reply.Data()
	} else {
		in.observeFailure(err)
		f.Status, f.Metadata = status.EncodePlain(err.Code, err.Text, !in.accepted), nil
	}
	if in.stream != nil {
		c.keepCounting(in.stream, f)
		c.sendBulk(f)
	} else {
		c.send(f)
	}
	reply.Release()
	return err
}
