package grpcbridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// minCompressed is the smallest response that is worth compressing.
	minCompressed = 1 << 10

	grpcType          = "application/grpc"
	acceptedEncodings = "Grpc-Accept-Encoding"
)

// A mounted is a method at its path.
type mounted struct {
	http.Handler
	output    protoreflect.MessageDescriptor
	streamsIn bool
}

// An exchange is a client's call of any shape, with its messages in protobuf's encoding.
type exchange struct {
	connect.CallInfo
	method *mounted
	route  *engine.Route

	// The HTTP side, which connect-go does not pass on.
	w    flushSaver
	r    *http.Request
	body requestBody

	request []byte                       // unless the client streams
	stream  connect.StreamingHandlerConn // nil for a unary call
	drained atomic.Bool                  // the client's stream has ended, or been given up
	json    bool
	unsent  tab
}

type exchangeKey struct{}

// A serveFunc returns the response, unless that is a stream.
type serveFunc func(context.Context, *exchange) ([]byte, error)

// exchange serves one call.
func (h *handler) exchange(method *mounted, w http.ResponseWriter, r *http.Request) {
	route, account := h.ways.enter(r.RemoteAddr)
	defer h.ways.leave(r.RemoteAddr)
	kind := contentType(r)
	x := &exchange{method: method, route: route, w: flushSaver{ResponseWriter: w}, r: r, json: strings.Contains(kind, "json"), unsent: tab{account: account}}
	defer x.unsent.clear()
	x.body = requestBody{limit: h.maxRequest, single: !method.streamsIn, message: tab{account: account}}
	x.body.open(w, r)
	defer x.body.release()

	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	r.Body = &x.body
	if strings.HasPrefix(kind, grpcType) && !strings.HasPrefix(kind, webType) {
		w.Header()["Date"] = nil
		// Most of gRPC's clients always accept gzip, and expect it only in answer to gzip.
		if r.Header[acceptedEncodings] != nil {
			r.Header = maps.Clone(r.Header)
			delete(r.Header, acceptedEncodings)
		}
	}
	if _, flushes := w.(http.Flusher); flushes { // if not, connect-go refuses streams
		w = &x.w
	}
	method.ServeHTTP(w, r)
}

// A flushSaver lets items that follow one another at once leave together. connect-go flushes after each.
type flushSaver struct {
	http.ResponseWriter
	more bool
}

func (f *flushSaver) Flush() {
	if !f.more {
		f.ResponseWriter.(http.Flusher).Flush()
	}
}

// receive returns the next item, or io.EOF itself after the last of a complete stream.
func (x *exchange) receive() ([]byte, error) {
	x.body.message.clear()
	var m encoded
	err := x.stream.Receive(&m)
	switch {
	case err == nil:
		return m.bytes, x.body.decoded(m.bytes)
	case errors.Is(err, io.EOF) && connect.CodeOf(err) == connect.CodeUnknown:
		x.drained.Store(true)
		return nil, io.EOF
	}
	return nil, fromConnect(err)
}

// prepare returns a response in the client's encoding, and counts it as unsent.
func (x *exchange) prepare(response []byte) (_ *encoded, err error) {
	if x.json {
		if response, err = toJSON(x.method.output, response); err != nil {
			return nil, status.Errorf(status.Internal, "cannot write the response as JSON: %w", err)
		}
	}
	return &encoded{response}, x.unsent.set(len(response), "sender")
}

// send may keep item back if more is set, and then another send or the call's end must follow at once.
func (x *exchange) send(item []byte, more bool) error {
	m, err := x.prepare(item)
	if err != nil {
		return err
	}
	x.w.more = more
	err = x.stream.Send(m)
	x.w.more = false
	x.unsent.clear()
	if err != nil {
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
	_ = http.NewResponseController(x.w.ResponseWriter).SetReadDeadline(time.Unix(1, 0))
	_ = x.r.Body.Close()
}

// mount serves a method at its path.
func (h *handler) mount(method protoreflect.MethodDescriptor, serve serveFunc) {
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	options := connect.WithHandlerOptions(
		connect.WithCodec(passThrough{}),
		connect.WithCodec(jsonCodec{"json", method.Input()}),
		connect.WithCodec(jsonCodec{"json; charset=utf-8", method.Input()}),
		limitedGzip(h.maxRequest),
		connect.WithCompressMinBytes(minCompressed),
	)
	in, out := method.IsStreamingClient(), method.IsStreamingServer()
	m := &mounted{output: method.Output(), streamsIn: in}
	h.paths[path] = m
	run := func(ctx context.Context, request []byte, stream connect.StreamingHandlerConn) (response *encoded, err error) {
		x := ctx.Value(exchangeKey{}).(*exchange)
		x.CallInfo, _ = connect.CallInfoForHandlerContext(ctx)
		x.request, x.stream = request, stream
		if in {
			defer x.stopReceiving()
		}
		var result []byte
		if err = x.body.decoded(request); err == nil {
			result, err = serve(ctx, x)
		}
		if err == nil && !out {
			response, err = x.prepare(result)
		}
		if err != nil {
			return nil, toConnect(err)
		}
		return response, nil
	}
	switch {
	case in && out:
		m.Handler = connect.NewBidiStreamHandler(path, func(ctx context.Context, s *connect.BidiStream[encoded, encoded]) error {
			_, err := run(ctx, nil, s.Conn())
			return err
		}, options)
	case in:
		m.Handler = connect.NewClientStreamHandlerSimple(path, func(ctx context.Context, s *connect.ClientStream[encoded]) (*encoded, error) {
			return run(ctx, nil, s.Conn())
		}, options)
	case out:
		m.Handler = connect.NewServerStreamHandlerSimple(path, func(ctx context.Context, request *encoded, s *connect.ServerStream[encoded]) error {
			_, err := run(ctx, request.bytes, s.Conn())
			return err
		}, options)
	default:
		m.Handler = connect.NewUnaryHandlerSimple(path, func(ctx context.Context, request *encoded) (*encoded, error) {
			return run(ctx, request.bytes, nil)
		}, options)
	}
}
