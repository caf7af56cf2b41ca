package grpcgo

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
)

// A serverCall is a handler's side of a call of any shape. Goroutines may go on using it after the handler has returned.
type serverCall struct {
	registrar *Registrar
	method    *method
	format    format
	link      *engine.Link
	stream    *engine.Stream  // nil for a unary call
	in        *engine.Inbound // only for the handler's own goroutine, since the engine reuses it

	handler *handlerctx.Context
	parent  context.Context // that, with what rpcgen's interceptors have added
	tagged  context.Context // has the connection's values, if there are stats handlers
	ctx     context.Context // what the program sees
	waitCtx context.Context // ends the waits of SendMsg and RecvMsg: parent, or what the tap has derived

	metadata atomic.Pointer[decodedMetadata]

	// The engine's streams take one sender and one receiver.
	sending, receiving sync.Mutex
	request            []byte // unless the client streams
	requestRead        bool
	done               <-chan struct{} // waitCtx's, once an item has been asked for

	response
}

var errPanicked = status.Error(codes.Internal, "the handler panicked")

// serve runs one call. The deferred functions see it to its end even if run panics.
func (r *Registrar) serve(parent context.Context, in *engine.Inbound, m *method, run func(*serverCall) error) (reply *buffer.Buffer, err error) {
	c := &serverCall{registrar: r, method: m, link: in.Link(), stream: in.Stream(), in: in, parent: parent, waitCtx: parent, request: in.Request()}
	c.handler, c.ctx = in.Context().(*handlerctx.Context), (*serverContext)(c)
	defer c.handler.Complete()
	if err := c.admit(); err != nil {
		return nil, err
	}
	if c.stream == nil {
		defer in.Accept(true) // which frees the request
	} else {
		c.request = slices.Clone(c.request)
		in.Accept(true)
	}
	var began time.Time
	if r.settings.stats.any() {
		began = c.reportBegin()
	}
	err = errPanicked
	defer func() {
		if reply, err = c.end(err); r.settings.stats.any() {
			c.reportEnd(began, err)
		}
	}()
	return nil, withCode(run(c))
}

// admit chooses the codec, and lets the tap refuse the call.
func (c *serverCall) admit() (err error) {
	s := &c.registrar.settings
	c.format = format{node: c.registrar.node, codec: s.codec, limits: s.limits}
	if s.codec == nil {
		c.format.codec = requestedCodec(c.handler.EncodedMetadata())
	}
	if s.stats.any() {
		c.tagged = c.registrar.connections.of(c.link).tagged
	}
	if s.tap != nil {
		if c.ctx, err = s.tap(c.ctx, &tap.Info{FullMethodName: c.method.path, Header: c.incoming().Copy()}); err != nil {
			if _, ok := status.FromError(err); !ok {
				err = status.Error(codes.PermissionDenied, err.Error())
			}
		}
		c.waitCtx = c.ctx
	}
	return err
}

func (c *serverCall) reportBegin() time.Time {
	handlers, m, p, now := c.registrar.settings.stats, c.method, c.peer(), time.Now()
	c.ctx = handlers.tagCall(c.ctx, &stats.RPCTagInfo{FullMethodName: m.path})
	handlers.tell(c.ctx, &stats.InHeader{FullMethod: m.path, RemoteAddr: p.Addr, LocalAddr: p.LocalAddr, Header: c.incoming().Copy(), WireLength: len(c.handler.EncodedMetadata())})
	handlers.tell(c.ctx, &stats.Begin{BeginTime: now, IsClientStream: m.clientStreams, IsServerStream: m.serverStreams})
	return now
}

func (c *serverCall) reportEnd(began time.Time, err error) {
	handlers := c.registrar.settings.stats
	handlers.tell(c.ctx, &stats.OutTrailer{Trailer: c.trailer.Copy()})
	handlers.tell(c.ctx, &stats.End{BeginTime: began, EndTime: time.Now(), Error: toStatus(err)})
}
