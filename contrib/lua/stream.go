package lua

import (
	"context"
	"errors"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A stream is a call whose items a chunk receives, and perhaps sends, one at a time.
type stream struct {
	in       *interpreter
	batch    *batch
	received *loop.Chan[reflection.Value]
	sent     *loop.Chan[[]byte]
	// method is nil if the call has ended without starting to send.
	method loop.Var[*reflection.Method]
	closed bool // for sending, by a chunk
	seen   bool // a chunk has had the call's error
}

// startStream starts a call that ends with ctx. If no chunk has had its error when it and this chunk
// have both ended, that is logged, unless the call ended because the chunk did.
func (in *interpreter) startStream(ctx context.Context, l *glua.LState, sends bool) *stream {
	p, r := in.plan(l)
	if p.many {
		misuse(l, "a stream goes to one member")
	}
	// The room for one item lets a call with a single result end before that is received.
	t, s := taskOf(l), &stream{in: in, received: loop.NewChan[reflection.Value](1), sent: loop.NewChan[[]byte](0)}
	if r.each = s.received.Send; sends {
		r.feed = func(ctx context.Context, method *reflection.Method) reflection.Stream {
			_ = s.method.Bind(method) // this is the first
			return func(yield func([]byte, error) bool) {
				defer s.sent.Close() // items that nobody receives may keep the call pending
				s.sent.All(ctx)(yield)
			}
		}
	}
	p.then = func(b *batch) {
		_ = s.method.Bind(nil)
		s.received.Close()
		s.sent.Close()
		if (sends || !t.ended) && b.replies[0].failure != nil {
			t.afterEnd(func() {
				if !s.seen {
					in.report(b)
				}
			})
		}
	}
	s.batch = in.launch(ctx, l, p)
	return s
}

// stream is rpc.stream. Its call ends with the chunk at the latest.
func (in *interpreter) stream(l *glua.LState) int {
	t := taskOf(l)
	s := in.startStream(t.caller, l, false)
	t.afterEnd(s.batch.cancel)
	return push(l, l.NewFunction(s.receive))
}

// openStream is rpc.open. Its call outlives the chunk, because each input to a console is a chunk.
func (in *interpreter) openStream(l *glua.LState) int {
	if l.Get(4) != glua.LNil {
		misuse(l, "rpc.open takes no items: pass each to send")
	}
	raiseFailure(l, in.scheduler.mayWait(taskOf(l)))
	s := in.startStream(taskOf(l).values, l, true)
	var method *reflection.Method
	opened := false
	defer func() {
		if !opened { // no chunk can reach the call
			s.seen = true
			s.batch.cancel()
		}
	}()
	in.scheduler.wait(l, func(ctx context.Context) (err error) {
		method, err = s.method.Await(ctx)
		return err
	})
	if opened = method != nil; !opened {
		s.raiseError(l)
	}
	return push(l, l.SetFuncs(l.CreateTable(0, 3), map[string]glua.LGFunction{
		"send":    func(l *glua.LState) int { return s.send(l, method) },
		"receive": s.receive,
		"close": func(*glua.LState) int {
			s.closed = true
			s.sent.Close()
			return 0
		},
	}))
}

// send is s:send(item). It returns false if the call takes no more, and is not yet known to have failed.
func (s *stream) send(l *glua.LState, method *reflection.Method) int {
	if l.GetTop() != 2 {
		misuse(l, "send takes one item: write s:send(item)")
	}
	c := converter{l: l, room: new(maxCopied)}
	item := s.in.argument(c, 2)
	var unfit error
	taken := false
	s.in.scheduler.wait(l, func(ctx context.Context) error {
		var encoded []byte
		if unfit = convert(maxCopied-*c.room, func() (err error) {
			encoded, err = method.FromValue(schema.In, item)
			return blame(err, "the item")
		}); unfit != nil {
			return nil
		}
		err := s.sent.Send(ctx, encoded)
		if taken = err == nil; errors.Is(err, loop.ErrChanClosed) {
			return nil
		}
		return err
	})
	raiseFailure(l, unfit)
	if !taken && s.closed {
		raiseFailure(l, rpc.Errorf(rpc.FailedPrecondition, "the stream is closed for sending"))
	} else if !taken {
		s.raiseError(l)
	}
	return push(l, glua.LBool(taken))
}

// receive returns the next item, or nil at the end.
func (s *stream) receive(l *glua.LState) int {
	item, ended := reply{place: s.batch.replies[0].place}, false
	s.in.scheduler.wait(l, func(ctx context.Context) (err error) {
		if item.value, err = s.received.Recv(ctx); errors.Is(err, loop.ErrChanClosed) {
			ended, err = true, nil
		}
		return err
	})
	if ended {
		s.raiseError(l)
		return push(l, glua.LNil)
	}
	value, err := s.in.open(l, item)
	if err != glua.LNil {
		l.Error(err, 0)
	}
	if value == glua.LNil {
		value = s.in.messages.null
	}
	return push(l, value)
}

// raiseError raises that of the call, which has ended, if it has one.
func (s *stream) raiseError(l *glua.LState) {
	if r := s.batch.replies[0]; r.failure != nil {
		s.seen = true
		_, err := s.in.open(l, r)
		l.Error(err, 0)
	}
}
