package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// An UpstreamCall is a call as its Upstream sees it. It is valid until Invoke returns.
type UpstreamCall struct {
	Method   *desc.Method
	Metadata []byte
	Compress bool // see Route.Compress
	// Reply and ReplyMetadata are for Invoke to set.
	Reply         *buffer.Buffer
	ReplyMetadata []byte

	conn   *conn
	call   *Call // nil once it has finished; guarded by the peer's lock
	ctx    context.Context
	cancel context.CancelFunc // nil if it runs in Start
	body   *buffer.Buffer
	window *window
	slots  int // of the window
	// The server's side of a streaming call, and its way to the caller's.
	stream *stream.Stream
	pipe   *stream.Pipe
}

// Request returns the encoded request.
func (u *UpstreamCall) Request() []byte { return u.body.Data() }

// Receive returns the next item of the request stream, which is valid until the next call, or io.EOF.
func (u *UpstreamCall) Receive(ctx context.Context) ([]byte, error) { return u.stream.Receive(ctx) }

// Send takes over an item of the response stream, and waits until the caller has room for it.
func (u *UpstreamCall) Send(ctx context.Context, item *buffer.Buffer) error {
	return u.pipe.Forward(ctx, item)
}

// SendHeader passes on a stream's header, ahead of its items.
func (u *UpstreamCall) SendHeader(header []byte) {
	l := u.conn.lock
	l.Lock()
	defer l.Unlock()
	if u.call != nil {
		_ = u.conn.takeHeader(u.call, header) // a second header is left out
	}
}

func (u *UpstreamCall) join(callers *Stream) {
	l := u.conn.lock
	u.stream, u.pipe, callers.carrier = new(stream.Stream), new(stream.Pipe), carrier{conn: u.conn}
	u.pipe.Join(u.stream, &callers.Stream, l, &l.memory)
}

var errNoOutcome = status.Errorf(status.Internal, "the call's goroutine panicked or exited")

func (u *UpstreamCall) run() {
	var err error = errNoOutcome
	defer func() { u.finish(err) }()
	err = u.conn.upstream.Invoke(u.ctx, u)
}

func (u *UpstreamCall) finish(err error) {
	var failed *status.Error
	if err != nil {
		unstarted := status.NotExecuted(err)
		if u.ctx.Err() != nil {
			err = status.Interrupted(u.ctx, u.ctx.Err())
		}
		failed = status.Failure(err, unstarted)
	}
	u.body.Release()
	c := u.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if size := u.Reply.Size(); failed == nil && size > frame.PartSize {
		failed = c.lock.memory.Afford(size, "receiver")
	}
	if call := u.call; call != nil {
		if call.replyMetadata = u.ReplyMetadata; failed == nil {
			call.reply, u.Reply = u.Reply, nil
		}
		c.settle(call, failed)
	}
	if u.Reply.Release(); u.pipe != nil {
		u.pipe.Free()
	}
	u.window.used -= u.slots
	c.releaseWaiting(u.window)
	c.closeIfDrained()
}

// detach cuts u off from its call, which is being settled.
func (u *UpstreamCall) detach() {
	if u.call = nil; u.cancel != nil {
		u.cancel()
	}
	if u.pipe != nil {
		u.pipe.Close()
	}
}
