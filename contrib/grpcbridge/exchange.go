package grpcbridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// minCompressed is the smallest response that is worth compressing.
const minCompressed = 1 << 10

// A transfer is the HTTP side of a call, which connect-go does not pass on.
type transfer struct {
	w http.ResponseWriter
	r *http.Request
}

type transferKey struct{}

// An exchange is a client's call of any shape, with its messages in protobuf's encoding.
type exchange struct {
	connect.CallInfo
	transfer
	request []byte                       // unless the client streams
	stream  connect.StreamingHandlerConn // nil for a unary call
	drained atomic.Bool                  // the client's stream has ended, or been given up
}

// A serveFunc returns the response, unless that is a stream.
type serveFunc func(context.Context, *exchange) ([]byte, error)

// receive returns the next item, or io.EOF itself after the last of a complete stream.
func (x *exchange) receive() ([]byte, error) {
	var m encoded
	err := x.stream.Receive(&m)
	switch {
	case err == nil:
		return m.bytes, nil
	case errors.Is(err, io.EOF) && connect.CodeOf(err) == connect.CodeUnknown:
		x.drained.Store(true)
		return nil, io.EOF
	}
	return nil, fromConnect(err)
}

func (x *exchange) send(item []byte) error {
	if err := x.stream.Send(&encoded{item}); err != nil {
		return fromConnect(err)
	}
	return nil
}

// stopReceiving ends a receive that waits for the client, and keeps the response from waiting for it.
func (x *exchange) stopReceiving() {
	if x.drained.Swap(true) {
		return
	}
	if x.r.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close") // the deadline spoils it
	}
	// Middleware may hide either way, and over HTTP/1 Close alone waits for that read.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Unix(1, 0))
	_ = x.r.Body.Close()
}

// mount serves a method at its path.
func (h *handler) mount(method protoreflect.MethodDescriptor, serve serveFunc) {
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	options := connect.WithHandlerOptions(
		connect.WithCodec(passThrough{}),
		connect.WithCodec(jsonCodec{"json", method}),
		connect.WithCodec(jsonCodec{"json; charset=utf-8", method}),
		limitedGzip(h.maxRequest),
		connect.WithCompressMinBytes(minCompressed),
	)
	run := func(ctx context.Context, request []byte, stream connect.StreamingHandlerConn) (*encoded, error) {
		info, _ := connect.CallInfoForHandlerContext(ctx)
		x := &exchange{CallInfo: info, transfer: ctx.Value(transferKey{}).(transfer), request: request, stream: stream}
		if method.IsStreamingClient() {
			defer x.stopReceiving()
		}
		response, err := serve(ctx, x)
		if err != nil {
			return nil, toConnect(err)
		}
		return &encoded{response}, nil
	}
	switch in, out := method.IsStreamingClient(), method.IsStreamingServer(); {
	case in && out:
		h.paths[path] = connect.NewBidiStreamHandler(path, func(ctx context.Context, s *connect.BidiStream[encoded, encoded]) error {
			_, err := run(ctx, nil, s.Conn())
			return err
		}, options)
	case in:
		h.paths[path] = connect.NewClientStreamHandlerSimple(path, func(ctx context.Context, s *connect.ClientStream[encoded]) (*encoded, error) {
			return run(ctx, nil, s.Conn())
		}, options)
	case out:
		h.paths[path] = connect.NewServerStreamHandlerSimple(path, func(ctx context.Context, request *encoded, s *connect.ServerStream[encoded]) error {
			_, err := run(ctx, request.bytes, s.Conn())
			return err
		}, options)
	default:
		h.paths[path] = connect.NewUnaryHandlerSimple(path, func(ctx context.Context, request *encoded) (*encoded, error) {
			return run(ctx, request.bytes, nil)
		}, options)
	}
}
