package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// An Errand is a call in a Courier's hands. It is valid until Carry returns.
type Errand struct {
	Method   *desc.Method
	Metadata []byte
	// Reply and ReplyMetadata are for the courier to set.
	Reply         *buffer.Buffer
	ReplyMetadata []byte

	conn   *conn
	call   *Call // nil once it has finished; guarded by the peer's lock
	ctx    context.Context
	cancel context.CancelFunc // nil if the caller runs the errand
	body   *buffer.Buffer
	window *window
	places int            // in the window
	stream *stream.Stream // the server's side
	unread int            // bytes of the response stream that are charged to the peer; guarded by its lock
}

// Request returns the encoded request.
func (e *Errand) Request() []byte { return e.body.Data() }

// Receive returns the next item of the request stream, which is valid until the next call, or io.EOF.
func (e *Errand) Receive(ctx context.Context) ([]byte, error) { return e.stream.Receive(ctx) }

// Send takes over an item of the response stream, and waits until the caller has room for it.
func (e *Errand) Send(ctx context.Context, item *buffer.Buffer) error {
	l, cost := e.conn.lock, item.Size()+mux.ItemOverhead
	l.Lock()
	err := l.memory.Afford(cost, "receiver")
	if err == nil {
		e.charge(cost)
	}
	l.Unlock()
	if err != nil {
		return err
	}
	return e.stream.Send(ctx, item)
}

func (e *Errand) charge(bytes int) {
	e.unread += bytes
	e.conn.lock.memory.Charge(bytes)
}

// SendHeader passes on a stream's header, ahead of its items.
func (e *Errand) SendHeader(header []byte) {
	l := e.conn.lock
	l.Lock()
	defer l.Unlock()
	if e.call != nil {
		_ = e.conn.takeHeader(e.call, header) // one that is a second is left out
	}
}

var errNoOutcome = status.Errorf(status.Internal, "the call's goroutine panicked or exited")

func (e *Errand) run() {
	var err error = errNoOutcome
	defer func() { e.finish(err) }()
	err = e.conn.courier.Carry(e.ctx, e)
}

func (e *Errand) finish(err error) {
	var failed *status.Error
	if err != nil {
		unstarted := status.NotExecuted(err)
		if e.ctx.Err() != nil {
			err = status.Interrupted(e.ctx, e.ctx.Err())
		}
		failed = status.Failure(err, unstarted)
	}
	e.body.Release()
	c := e.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if size := e.Reply.Size(); failed == nil && size > frame.PartSize {
		failed = c.lock.memory.Afford(size, "receiver")
	}
	if call := e.call; call != nil {
		if call.replyMetadata = e.ReplyMetadata; failed == nil {
			call.reply, e.Reply = e.Reply, nil
		}
		c.settle(call, failed)
	}
	e.Reply.Release()
	e.charge(-e.unread)
	e.window.used -= e.places
	c.releaseWaiting(e.window)
}

func (e *Errand) joinStream(callers *Stream) {
	e.stream, callers.carrier = new(stream.Stream), carrier{conn: e.conn}
	e.stream.Attach(shortcut{e, &callers.Stream})
	callers.Attach(shortcut{e, e.stream})
}

// A shortcut is a stream.Carrier that hands its frames straight to the stream's other side.
type shortcut struct {
	errand *Errand
	to     *stream.Stream
}

func (s shortcut) pass(f *frame.Frame, large *buffer.Buffer) error {
	l := s.errand.conn.lock
	l.Lock()
	defer l.Unlock()
	if s.errand.call == nil { // the caller's side may belong to another attempt by now
		return stream.ErrOver
	}
	if f.Kind == frame.More && s.to == s.errand.stream {
		s.errand.charge(-int(f.Size))
	}
	if wake := s.to.Take(f, large); wake != nil {
		l.raise(wake)
	}
	return nil
}

func (s shortcut) Queue(_ context.Context, item *buffer.Buffer) error {
	if item.Size() > mux.MaxPacked {
		return s.pass(&frame.Frame{Kind: frame.Item}, item)
	}
	err := s.pass(&frame.Frame{Kind: frame.Item, Payload: item.Data()}, nil)
	if err == nil {
		item.Release()
	}
	return err
}

// QueueEnd and Grant have nothing to do for a call that is over.
func (s shortcut) QueueEnd() { _ = s.pass(&frame.Frame{Kind: frame.End}, nil) }

func (s shortcut) Grant(g stream.Grant) (growth int) {
	_ = s.pass(&frame.Frame{Kind: frame.More, Size: uint64(g.Read)}, nil)
	return 0
}
