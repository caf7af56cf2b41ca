package grpcbridge

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"connectrpc.com/connect"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// clientAddrKey is reserved, so a client cannot set it.
const clientAddrKey = "grpc-client-addr"

var errShuttingDown = status.Errorf(status.Unavailable, "the server is shutting down")

// A bridged is a method of the node, as gRPC's clients call it.
type bridged struct {
	*handler
	method     *desc.Method
	descriptor protoreflect.MethodDescriptor
	// parameters is set for a method from Go that has a request stream.
	parameters protoreflect.MessageDescriptor
	message    call.Message[[]byte]
	contract   contract
}

func newBridged(h *handler, method *desc.Method, files *reflection.Declarations) (_ *bridged, err error) {
	b, service := &bridged{handler: h, method: method, contract: contractOf(method.Service)}, protoreflect.FullName(method.Service.Name)
	call.Describe(&b.message, "a message", method, call.RawCodec)
	if b.descriptor, err = find[protoreflect.MethodDescriptor](files.Files, service.Append(protoreflect.Name(method.Name))); err != nil {
		return nil, err
	}
	if !b.descriptor.IsStreamingClient() || method.Service.Source == "" {
		return b, nil
	}
	signatures, err := schema.Decode(method.Service.Schema)
	if err != nil {
		return nil, err
	}
	for _, signature := range signatures {
		if request := signature.Bodies[schema.Request]; signature.Name == method.Name && request != nil {
			b.parameters, err = find[protoreflect.MessageDescriptor](files.Files, files.MessageName(method.Service, schema.ShortName(request.Name)))
		}
	}
	return b, err
}

func (b *bridged) serve(ctx context.Context, x *exchange) (response []byte, err error) {
	if !b.node.Serves(nil) {
		return nil, errShuttingDown
	}
	ctx, err = metadata.WithAll(ctx, b.node.Limits().Metadata, func(add func(key, value string)) error {
		add(clientAddrKey, x.Peer().Addr)
		return fromHeader(x.RequestHeader(), add)
	})
	if err == nil && b.parameters != nil {
		x.request, err = b.readParameters(x)
	}
	if err != nil {
		return nil, err
	}
	ctx, collector := metadata.Collect(ctx)
	o := engine.Request{Route: x.route, Method: b.method}
	o.Body, o.Err = call.Encode(&b.message, o.Route.Node(), x.request)
	r := responding{exchange: x}
	if x.stream == nil {
		// A one-way call has its reply too, when its handler starts.
		response, err = call.Invoke(ctx, o, &b.message)
	} else {
		response, err = b.serveStreams(ctx, o, &r)
	}
	if status.CodeOf(err) == status.Canceled && ctx.Err() == nil && b.node.Closed() {
		err = errShuttingDown
	}
	if lost := r.finish(collector.Split()); lost != nil {
		b.node.Log().Warn("rpcgen: a response's metadata does not fit gRPC", "method", b.method.FullName(), "error", lost)
		err = cmp.Or(err, lost)
	}
	return response, b.contract.explain(err)
}

func (b *bridged) readParameters(x *exchange) (request []byte, err error) {
	binary, text := x.RequestHeader().Values(parametersKey), x.RequestHeader().Values(parametersJSONKey)
	switch {
	case len(binary)+len(text) > 1:
		return nil, status.Errorf(status.InvalidArgument, "a call takes one %s or one %s", parametersKey, parametersJSONKey)
	case len(binary) == 1:
		request, err = connect.DecodeBinaryHeader(binary[0])
	case len(text) == 1:
		request, err = fromJSON(b.parameters, []byte(text[0]))
	}
	switch {
	case err != nil:
		return nil, status.Errorf(status.InvalidArgument, "cannot read the %s in the call's header: %w", b.parameters.FullName(), err)
	case len(request) > b.maxRequest:
		return nil, tooLarge(b.maxRequest)
	}
	return request, nil
}

func (b *bridged) serveStreams(ctx context.Context, o engine.Request, r *responding) ([]byte, error) {
	stream := call.Open(ctx, o)
	if b.descriptor.IsStreamingClient() {
		items, stop := r.requests()
		defer stop()
		call.Feed(&b.message, stream, items)
	}
	defer stream.Close()
	if header, came := stream.AwaitHeader(); came {
		r.addHeader(header)
		// An HTTP/1 server throws away the rest of the request when the response begins.
		if r.r.ProtoMajor > 1 || !b.descriptor.IsStreamingClient() {
			r.begun = true
			_ = r.stream.Send(nil) // fails only if the client has gone, which ends ctx
		}
	}
	if !b.descriptor.IsStreamingServer() {
		return call.Result(&b.message, stream.Wait())
	}
	return nil, stream.PassOn(func(item []byte, more bool) error {
		r.begun = true
		return r.send(item, more)
	})
}

// requests returns the client's stream, to be ranged over once. Stop waits for
// that to end, because a body must not be read after ServeHTTP has returned.
func (x *exchange) requests() (items iter.Seq2[[]byte, error], stop func()) {
	ended := make(chan struct{})
	items = func(yield func([]byte, error) bool) {
		defer close(ended)
		for {
			item, err := x.receive()
			if err == io.EOF || !yield(item, err) || err != nil { //nolint:errorlint // an error that wraps it is not a clean end
				return
			}
		}
	}
	return items, func() {
		x.stopReceiving()
		<-ended
	}
}

// responding places a response's metadata in headers and trailers.
type responding struct {
	*exchange
	header map[string][]string // what the stream sent ahead
	begun  bool                // the headers have left
	lost   error
}

func (r *responding) addHeader(header map[string][]string) {
	r.header = header
	r.lost = cmp.Or(r.lost, toHeader(r.ResponseHeader(), header))
}

// finish returns an error if some of the metadata cannot be sent.
func (r *responding) finish(header, trailer map[string][]string) error {
	// What was sent ahead has been collected with the trailer, before its own values.
	for key, values := range r.header {
		trailer[key] = slices.Delete(trailer[key], 0, len(values))
	}
	r.addHeader(header)
	for key, values := range trailer {
		if len(values) == 0 || httpguts.ValidTrailerHeader(key) {
			continue
		}
		if delete(trailer, key); r.begun {
			r.lost = status.Errorf(status.Internal, "HTTP allows no trailer %.100q: send it ahead with rpc.SendResponseMetadata", key)
		} else {
			r.addHeader(map[string][]string{key: values})
		}
	}
	return cmp.Or(r.lost, toHeader(r.ResponseTrailer(), trailer))
}
