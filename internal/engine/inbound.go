package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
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
	conn       *conn
	binding    *binding
	id         uint64
	ctx        *handlerctx.Context
	request    []byte
	body       *buffer.Buffer // holds request, unless that is small
	stream     *Stream
	downstream *DownstreamCall // nil unless the caller is a Downstream
	accepted   bool            // only the handler's goroutine touches it
	compress   bool            // the caller wants the response compressed
	inflated   int32           // the size of a request that came compressed

	// Guarded by the peer's lock.
	state       inboundState
	answered    bool // the caller has its reply, or wants none
	movable     bool
	window      uint16
	cost        int32
	held        int32 // charged to the peer's share
	expected    int32 // the room that AwaitRoom has kept for the reply
	inboxLink   ring.Link[Inbound]
	failure     *status.Error // what the caller got in place of the running handler's reply
	observation *observe.Call // nil on a node without observers
	goroutine   int64         // of a parallel handler, if the call is observed
}

func (in *Inbound) method() *desc.Method { return in.binding.endpoint.Method }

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
	case end.Withdrawn():
		return status.Errorf(status.Unavailable, "%s is withdrawn", end.Method.FullName())
	case in.ctx.Expired():
		return status.Errorf(status.DeadlineExceeded, "the deadline passed before the call could start")
	case end.Service.Loop() != nil && end.Service.Loop().Closed():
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
	if in.observation != nil && in.binding.inbox.loop == nil {
		in.goroutine = sched.GoroutineID()
	}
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
	if in.noteFailure(why); in.downstream != nil {
		in.downstream.fail(why)
	}
	if in.state != inRunning {
		in.dropRequest()
		in.forget()
		in.leaveInbox()
		in.binding.inbox.pump()
		return
	}
	in.answered = true
	c.dropInput(in.id)
	if cancel && in.method().Shape != desc.OneWay {
		in.ctx.Cancel()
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
		c.noteOrphan()
		c.lock.memory.Sync()
	}
}
