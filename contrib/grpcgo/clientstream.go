package grpcgo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// A clientStream is the caller's side of a call of any shape. Unless the client
// streams, the request opens the engine's call, and so that waits for SendMsg.
type clientStream struct {
	clientCall
	asked shape // what the caller expects, which may not be the method's
	// streamCtx is what Context gives. It ends with the stream.
	streamCtx context.Context
	cancel    context.CancelFunc

	call engine.Call
	// started holds whether call was made. Answered is filled when that has its outcome.
	started  sched.Cell[bool]
	answered sched.Cell[struct{}]

	// One goroutine waits for the response to begin, on behalf of all.
	headerClaimed atomic.Bool
	header        sched.Cell[metadata.MD]

	// The engine's streams take one sender and one receiver.
	sending, receiving sync.Mutex
	sentLast           bool
	replyRead          bool

	mu       sync.Mutex
	starting bool
	unwatch  func() bool
	finished sched.Cell[struct{}] // with the outcome, which is io.EOF for success
	reported sched.Cell[struct{}] // once the stats handlers and the call's options have that outcome
}

var (
	errSendClosed = status.Error(codes.Internal, "SendMsg called after CloseSend")
	errNoRequest  = status.Error(codes.Internal, "cardinality violation: received no request message from non-client-streaming RPC")
	errTwoRequest = status.Error(codes.Internal, "cardinality violation: received multiple request messages for non-client-streaming RPC")
)

func (c *Conn) newStream(ctx context.Context, sd *grpc.StreamDesc, path string, options []grpc.CallOption) (grpc.ClientStream, error) {
	s := &clientStream{asked: shape{sd.ClientStreams, sd.ServerStreams}}
	s.conn, s.method, s.open.stream = c, calledMethod(methodKey{path, s.asked, !c.settings.noRetries}), s
	if err := cmp.Or(s.begin(ctx, path, s.asked, options), toStatus(ctx.Err())); err != nil {
		s.end(&outcome{err: err})
		return nil, err
	}
	s.streamCtx, s.cancel = context.WithCancel(s.ctx)
	if s.method.clientStreams {
		if err := s.start(nil); err != nil {
			return nil, s.finish(err)
		}
	}
	c.calls.add(&s.open)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished.Ready() {
		s.unwatch = c.route.Node().Host().OnDone(ctx, func() { s.stop(toStatus(ctx.Err())) })
	}
	return s, nil
}

// start makes the engine's call. It returns an error if this side has refused that.
func (s *clientStream) start(request *buffer.Buffer) error {
	s.mu.Lock()
	over := s.finished.Ready()
	s.starting = !over
	s.mu.Unlock()
	if over {
		request.Release()
		return nil
	}
	r := engine.Request{Route: s.route(), Method: s.method.Method, Body: request}
	_, rejection := r.Start(s.carrying, &s.call, s, engine.StartOptions{Blocks: sched.CurrentLoop() == nil, Unordered: true})
	s.started.Set(true, nil)
	if rejection != nil {
		return toStatus(s.call.Err())
	}
	return nil
}

// Receive implements engine.Receiver.
func (s *clientStream) Receive(c *engine.Call) {
	s.answered.Set(struct{}{}, nil)
	if items := c.Stream(); items != nil {
		items.Finish(cmp.Or(c.Err(), io.EOF))
	}
}

// awaitStart reports whether the engine's call has been made. If not, the stream has finished.
func (s *clientStream) awaitStart() bool {
	if err := s.started.Wait(context.Background(), "a stream's request"); err != nil {
		_ = s.finish(toStatus(err))
		return false
	}
	made, _ := s.started.Outcome()
	return made
}

// finish is stop, and returns the stream's outcome once the call's options have been given it.
func (s *clientStream) finish(err error) error {
	s.stop(err)
	s.reported.Block("a stream to end")
	return s.finished.Err()
}

// stop ends the stream, unless it has ended already. It does not wait.
func (s *clientStream) stop(err error) {
	s.mu.Lock()
	first, starting, unwatch := s.finished.TrySet(struct{}{}, err), s.starting, s.unwatch
	s.mu.Unlock()
	if !first {
		return
	}
	sched.StopAll(unwatch)
	s.conn.calls.remove(&s.open)
	if !starting {
		s.started.Set(false, nil)
		s.report(new(outcome))
		return
	}
	s.started.Notify(func() {
		if !s.answered.Ready() {
			s.call.Abandon(rpcstatus.Failure(err, false))
		}
		s.answered.Notify(s.reportCall)
	})
}

// reportCall is report for a stream whose engine's call was made, and has been answered.
func (s *clientStream) reportCall() {
	if items := s.call.Stream(); items != nil {
		items.FreeLeftovers()
	}
	o := &outcome{link: s.call.Link()}
	if s.header.Ready() {
		o.header, _ = s.header.Outcome()
	}
	_, o.trailer = s.replyMetadata(&s.call, o.header != nil)
	s.report(o)
}

func (s *clientStream) report(o *outcome) {
	if err := s.finished.Err(); err != io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
		o.err = err
	}
	defer s.reported.Set(struct{}{}, nil)
	defer s.cancel()
	s.end(o)
}

// Context implements grpc.ClientStream.
func (s *clientStream) Context() context.Context {
	if s.started.Ready() && s.call.Stream() != nil {
		if link := s.call.Stream().Link(); link != nil && !s.finished.Ready() {
			return peer.NewContext(s.streamCtx, s.conn.connections.of(link).peer)
		}
	}
	return peer.NewContext(s.streamCtx, s.expectedPeer())
}

// SendMsg implements grpc.ClientStream.
func (s *clientStream) SendMsg(v any) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	switch {
	case s.sentLast:
		_ = s.finish(errSendClosed)
		return errSendClosed
	case !s.method.clientStreams && s.started.Ready() && !s.finished.Ready():
		return s.finish(errTwoRequest)
	}
	encoded, err := s.format.encode(&s.method.input, v)
	if err != nil {
		_ = s.finish(err)
		return err
	}
	size := encoded.Size()
	if s.method.clientStreams {
		err = s.sendItem(encoded)
	} else {
		err = s.start(encoded)
	}
	switch {
	case err == nil && !s.finished.Ready():
		s.conn.settings.stats.sent(s.ctx, true, v, size)
	case err != nil && err != io.EOF: //nolint:errorlint // only io.EOF itself says to ask RecvMsg
		_ = s.finish(err)
		return err
	}
	if !s.asked.clientStreams {
		s.closeSend()
		return nil // generated code would drop the stream, and with it the call's error
	}
	return err
}

func (s *clientStream) sendItem(item *buffer.Buffer) error {
	// The engine watches the context, and its end stops the stream.
	switch err := s.call.Stream().Send(context.Background(), item); {
	case err == nil:
		return nil
	case errors.Is(err, stream.ErrOver):
		return io.EOF
	default:
		return toStatus(err)
	}
}

// CloseSend implements grpc.ClientStream. As in grpc-go, RecvMsg has any error.
func (s *clientStream) CloseSend() error {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.closeSend()
	return nil
}

func (s *clientStream) closeSend() {
	switch {
	case s.sentLast:
	case s.ctx.Err() != nil: // the handler must not take a cancelled stream for a complete one
	case s.method.clientStreams:
		_ = s.call.Stream().CloseSend(context.Background())
	case !s.started.Ready():
		_ = s.finish(errNoRequest)
	}
	s.sentLast = true
}
