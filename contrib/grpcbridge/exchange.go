package grpcbridge

import (
	"cmp"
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
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// minCompressed is the smallest response that is worth compressing.
	minCompressed = 1 << 10

	grpcType          = "application/grpc"
	acceptedEncodings = "Grpc-Accept-Encoding"
)

// An httpMethod is a method at its path.
type httpMethod struct {
	http.Handler
	service   *engine.Export // nil for health and reflection
	output    protoreflect.MessageDescriptor
	streamsIn bool
}

// An exchange is a client's call of any shape over HTTP. It implements incoming.
type exchange struct {
	connect.CallInfo
	method   *httpMethod
	client   *client
	stopping bool // the node's Shutdown stops the server

	// The HTTP side, which connect-go does not pass on.
	w    *responseWriter
	r    *http.Request
	body requestBody

	request []byte                       // unless the client streams
	stream  connect.StreamingHandlerConn // nil for a unary call
	drained atomic.Bool                  // the client's stream has ended, or been given up
	flushed bool                         // the headers have left
	json    bool
	unsent  reservation
}

type exchangeKey struct{}

// A serveFunc returns the response, unless that is a stream.
type serveFunc func(context.Context, *exchange) ([]byte, error)

// exchange serves one call, or returns why it does not.
func (h *handler) exchange(method *httpMethod, w *responseWriter, r *http.Request) error {
	identity, err := h.identify(r.Context(), method.service, r.TLS)
	if err != nil {
		return err
	}
	from := h.clients.enter(clientKey{addr: r.RemoteAddr, identity: identity})
	defer h.clients.leave(from)
	age, own := r.Context().Value(ownConnection{h.node}).(*connectionAge)
	if cmp.Or(age, &from.age).reached() {
		w.Header().Set("Connection", "close") // which net/http turns into GOAWAY for HTTP/2
	}
	x := &exchange{method: method, client: from, stopping: own, w: w, r: r, json: isJSON(r), unsent: reservation{client: from.Downstream}}
	defer x.unsent.clear()
	x.body = requestBody{limit: h.maxRequest, single: !method.streamsIn, message: reservation{client: from.Downstream}}
	x.body.open(w.ResponseWriter, r)
	defer x.body.release()

	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	r.Body = &x.body
	// Most of gRPC's clients always accept gzip, and expect it only in answer to gzip.
	if w.grpc && r.Header[acceptedEncodings] != nil {
		r.Header = maps.Clone(r.Header)
		delete(r.Header, acceptedEncodings)
	}
	if _, flushes := w.ResponseWriter.(http.Flusher); flushes {
		method.ServeHTTP(w, r)
	} else {
		method.ServeHTTP(unflushable{w}, r)
	}
	return nil
}

func isJSON(r *http.Request) bool {
	if r.Method == http.MethodGet {
		return strings.Contains(r.URL.Query().Get("encoding"), "json")
	}
	return strings.Contains(contentType(r), "json")
}

// serveHTTP is the serveFunc of a method of the node.
func (b *bridged) serveHTTP(ctx context.Context, x *exchange) ([]byte, error) {
	x.body.message.clear() // the node counts the request from here on
	return b.serve(ctx, x.client, x, x.request, x.stopping)
}

func (x *exchange) readMetadata(pairs *pairList) error {
	return fromHeader(x.RequestHeader(), pairs.add)
}

func (x *exchange) parameterHeaders() (binary, text []string, _ error) {
	for _, value := range x.RequestHeader().Values(parametersKey) {
		decoded, err := connect.DecodeBinaryHeader(value)
		if err != nil {
			return nil, nil, err
		}
		binary = append(binary, string(decoded))
	}
	return binary, x.RequestHeader().Values(parametersJSONKey), nil
}

func (x *exchange) setHeader(header map[string][]string, sendNow bool) error {
	lost := toHeader(x.ResponseHeader(), header)
	x.w.begun = x.w.begun || sendNow || len(header) > 0
	// An HTTP/1 server throws away the rest of the request when the response begins.
	if sendNow && (x.r.ProtoMajor > 1 || !x.method.streamsIn) {
		x.flushed = true
		_ = x.stream.Send(nil) // fails only if the client has gone, which ends the call's context
	}
	return lost
}

// setTrailer moves the keys that HTTP bars from trailers to the header, if it is not too late.
func (x *exchange) setTrailer(trailer map[string][]string) (lost error) {
	for key, values := range trailer {
		if httpguts.ValidTrailerHeader(key) {
			continue
		}
		if delete(trailer, key); x.flushed {
			lost = status.Errorf(status.Internal, "HTTP allows no trailer %.100q: send it ahead with rpc.SendResponseMetadata", key)
		} else {
			lost = cmp.Or(lost, toHeader(x.ResponseHeader(), map[string][]string{key: values}))
		}
	}
	return cmp.Or(lost, toHeader(x.ResponseTrailer(), trailer))
}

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

func (x *exchange) send(item []byte, more bool) error {
	m, err := x.prepare(item)
	if err != nil {
		return err
	}
	x.w.more, x.flushed = more, true
	err = x.stream.Send(m)
	x.w.more = false
	x.unsent.clear()
	if err != nil {
		return fromConnect(err)
	}
	return nil
}

// stopReceiving waits, because a body must not be read after ServeHTTP has returned.
func (x *exchange) stopReceiving(stopped <-chan struct{}) {
	x.closeBody()
	<-stopped
}

// closeBody ends a receive that waits for the client, and keeps the response from waiting for it.
func (x *exchange) closeBody() {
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

// handle serves a method at its path.
func (h *handler) handle(method protoreflect.MethodDescriptor, serve serveFunc) {
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	options := connect.WithHandlerOptions(
		connect.WithCodec(passThrough{}),
		connect.WithCodec(jsonCodec{"json", method.Input()}),
		connect.WithCodec(jsonCodec{"json; charset=utf-8", method.Input()}),
		limitedGzip(h.maxRequest),
		connect.WithCompressMinBytes(minCompressed),
		connect.WithIdempotency(idempotency(method)),
	)
	in, out := method.IsStreamingClient(), method.IsStreamingServer()
	m := &httpMethod{service: h.exposed[string(method.Parent().FullName())], output: method.Output(), streamsIn: in}
	h.paths[path] = m
	run := func(ctx context.Context, request []byte, stream connect.StreamingHandlerConn) (response *encoded, err error) {
		x := ctx.Value(exchangeKey{}).(*exchange)
		x.CallInfo, _ = connect.CallInfoForHandlerContext(ctx)
		x.request, x.stream = request, stream
		if in {
			defer x.closeBody()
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

// idempotency lets Connect's clients use GET for a method that is declared free of side effects.
func idempotency(method protoreflect.MethodDescriptor) connect.IdempotencyLevel {
	if options, _ := method.Options().(*descriptorpb.MethodOptions); options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
		return connect.IdempotencyNoSideEffects
	}
	return connect.IdempotencyUnknown
}
