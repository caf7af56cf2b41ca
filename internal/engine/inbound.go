package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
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
	body     *Buffer // holds request, unless that is small
	stream   *Stream
	accepted bool // only the handler's goroutine touches it

	// Guarded by the link.
	state     inboundState
	answered  bool // the caller has its reply, or wants none
	movable   bool
	window    uint16
	cost      int32
	held      int32 // charged to the link
	expected  int32 // the room that awaitRoom has kept for the reply
	inboxLink ring.Link[Inbound]
	failure   *Error // what the caller got in place of the running handler's reply
	goroutine int64  // of a parallel handler, if the call has a stamp
}

func (in *Inbound) method() *Method { return in.binding.endpoint.Method }

func (in *Inbound) setRequest(body *Buffer) { in.request, in.body = body.data(), body }

func (in *Inbound) dropRequest() {
	in.body.release()
	in.setRequest(nil)
}

func (in *Inbound) hold(bytes int) {
	in.held += int32(bytes)
	in.conn.link.charge(bytes)
}

// obstacle returns why the call can never start, if it cannot.
func (in *Inbound) obstacle() *Error {
	switch end := in.binding.endpoint; {
	case in.conn.superseded:
		return errSuperseded
	case end.withdrawn.Load():
		return Errorf(Unavailable, "%s is withdrawn", end.Method.fullName)
	case in.ctx.expired():
		return Errorf(DeadlineExceeded, "the deadline passed before the call could start")
	case end.export.loop != nil && end.export.loop.Closed():
		return Errorf(Unavailable, "the loop that serves %s is closed", end.Method.Service.Name)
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
func (in *Inbound) refuse(err *Error) {
	in.conn.sendRefusal(in.id, err)
	in.drop(err, true)
}

// drop stops answering the call. If its handler runs, cancel says whether to tell it.
// A one-way handler owes its caller nothing, and is never told.
func (in *Inbound) drop(why *Error, cancel bool) {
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
		in.stream.finish(why)
	}
}

// abort fails the call from this side.
func (in *Inbound) abort(err *Error) {
	switch {
	case in.state != inRunning:
		in.refuse(err)
	case !in.answered:
		in.conn.sendBulk(&frame.Frame{Kind: frame.Reply, ID: in.id, Status: plainStatus(err.code, err.text, false)})
		in.drop(err, true)
	}
}

func (in *Inbound) forget() {
	c := in.conn
	in.state = inDone
	c.inbound.remove(in.id)
	c.dropInput(in.id)
	in.hold(-int(in.held))
	if in.stream != nil {
		c.serving--
	}
	if c.closed != nil {
		c.node.orphans.update(c)
		c.link.tell()
	}
}

// accept marks the start of the user's code, which acknowledges a one-way call.
func (in *Inbound) accept(decoded bool) {
	in.dropRequest()
	in.accepted = decoded
	if decoded && in.method().Shape == OneWay {
		in.ctx.markReplied()
		c := in.conn
		c.link.lock()
		in.answered = true
		c.send(&frame.Frame{Kind: frame.Reply, ID: in.id})
		c.link.unlock()
	}
}

// awaitRoom keeps a burst of parallel handlers from encoding more large replies
// than can be sent. A fiber must not wait here: its result could change meanwhile.
func (in *Inbound) awaitRoom() {
	expected := in.binding.largeReply.Load()
	if in.binding.inbox.loop != nil || expected == 0 && !in.binding.paused.Load() {
		return
	}
	c := in.conn
	c.link.lock()
	defer c.link.unlock()
	// Off a loop, neither wait can fail.
	for waited := false; !waited || in.binding.paused.Load() && c.closed == nil; waited = true {
		if in.binding.paused.Load() && c.closed == nil {
			_ = c.unpaused.Wait(context.Background(), &c.link.mu, "the caller to take replies")
		}
		_ = c.largeReplies.await(context.Background(), c)
	}
	if in.expected = expected; expected > 0 {
		c.largeReplies.add(int(expected))
	}
}

// noteReply comes before the link is locked, for which a burst of other handlers may be waiting.
func (in *Inbound) noteReply(reply *Buffer) {
	if size := reply.size(); size > partSize {
		in.binding.largeReply.Store(int32(size))
	}
}

// serve runs the handler and sends its outcome, however it ends.
func (in *Inbound) serve() {
	var (
		end      = in.binding.endpoint
		n        = in.conn.node
		ctx      = context.Context(in.ctx)
		reply    *Buffer
		status   []byte
		err      error
		returned bool
		ends     endings
	)
	defer func() {
		if !returned {
			err = in.crashed(recover())
			status = plainStatus(Internal, err.Error(), !in.accepted)
		}
		if ends.first != nil {
			ends.tell(n, err)
		}
		in.finish(reply, status, err)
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
	switch {
	case err == nil:
	case in.accepted && end.Method.Shape == OneWay:
		n.Warn("rpcgen: a one-way handler failed", "method", end.Method.fullName, "error", err)
	default:
		status = encodeStatus(err, !in.accepted)
	}
	returned = true
}

// crashed logs a handler's panic or Goexit. The caller learns no more than that it happened.
func (in *Inbound) crashed(cause any) error {
	end := in.binding.endpoint
	if cause == nil {
		cause = "runtime.Goexit"
	}
	in.conn.node.logPanic("the handler of "+end.Method.fullName, cause)
	if end.export.options.CrashOnPanic {
		// On a goroutine of its own, where nothing recovers it.
		report := fmt.Sprintf("%v [in the handler of %s]\n\n%s", cause, end.Method.fullName, debug.Stack())
		go panic(report)
		select {}
	}
	return Errorf(Internal, "the handler of %s panicked; the server's log has the details", end.Method.fullName)
}

func (in *Inbound) finish(reply *Buffer, status []byte, err error) {
	c, observed := in.conn, in.ctx.observation()
	if observed != nil {
		observed.Ended = time.Now()
	}
	var returned *Error
	if err != nil && in.began != 0 {
		returned = in.readError(err)
	}
	in.dropRequest()
	var f frame.Frame // a literal would be built aside, and copied
	f.Kind, f.ID, f.Status, f.Metadata = frame.Reply, in.id, status, in.ctx.markReturned()
	c.link.lock()
	in.hold(-int(in.held)) // first, to make room for the reply
	if in.answered {
		reply.release()
	} else if unsent := in.sendReply(&f, reply); unsent != nil {
		defer c.node.logUnsent(unsent)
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
		c.link.unlock()
	} else {
		c.link.unlock()
		observed.endServing(err)
		c.node.handlers.Add(-1) // so that Shutdown waits for the span
	}
	c.node.passRoom()
	if stream != nil {
		stream.finish(errHandlerReturned)
		ctx.end(completed) // its producers wait for this
	}
	ctx.Release()
}

var errHandlerReturned = Errorf(Canceled, "the stream's handler has returned")

// sendReply returns the error that it sent in the reply's place, if any.
func (in *Inbound) sendReply(f *frame.Frame, reply *Buffer) (err *Error) {
	c := in.conn
	switch size := reply.size(); {
	case size > c.theirs.maxMessage:
		err = overLimit("the response of "+in.method().fullName, size, c.theirs.maxMessage, "receiver")
	case len(f.Metadata) > c.theirs.maxMetadata:
		err = overLimit("the response's metadata", len(f.Metadata), c.theirs.maxMetadata, "receiver")
	case size > partSize:
		if err = c.link.afford(size, "sender"); err == nil {
			c.sendLarge(*f, reply, size)
			return nil
		}
	}
	if err == nil {
		f.Payload = reply.data()
	} else {
		in.observeFailure(err)
		f.Status, f.Metadata = plainStatus(err.code, err.text, !in.accepted), nil
	}
	if in.stream != nil {
		c.keepCounting(in.stream, f)
		c.sendBulk(f)
	} else {
		c.send(f)
	}
	reply.release()
	return err
}
