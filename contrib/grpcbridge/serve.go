package grpcbridge

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// clientAddrKey is reserved, so a client cannot set it.
const clientAddrKey = "grpc-client-addr"

var errShuttingDown = status.Errorf(status.Unavailable, "the server is shutting down")

// A bridged is a method of the node, as gRPC's clients call it.
type bridged struct {
	*gateway
	method     *desc.Method
	descriptor protoreflect.MethodDescriptor
	// parameters is set for a method from Go that has a request stream.
	parameters protoreflect.MessageDescriptor
	contract   contract
}

// An incoming is a client's call, as its server carries it. Messages are in protobuf's encoding.
type incoming interface {
	// readMetadata adds the request's to pairs, without the reserved keys.
	readMetadata(pairs *pairList) error
	// parameterHeaders returns the values of parametersKey, decoded, and of parametersJSONKey.
	parameterHeaders() (binary, text []string, err error)
	// receive returns the next item, which is valid until the next call, or io.EOF itself after the last of a complete stream.
	receive() ([]byte, error)
	// stopReceiving comes when the call is over, while a receive may be waiting. Stopped is closed after the last one.
	stopReceiving(stopped <-chan struct{})
	// send may keep item back if more is set, and then another send or the call's end follows at once.
	send(item []byte, more bool) error
	// setHeader and setTrailer leave out, and report, what they cannot carry.
	setHeader(header map[string][]string, sendNow bool) error
	setTrailer(trailer map[string][]string) error
}

func newBridged(g *gateway, method *desc.Method, files *reflection.Declarations) (_ *bridged, err error) {
	b, service := &bridged{gateway: g, method: method, contract: contractOf(method.Service)}, protoreflect.FullName(method.Service.Name)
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

// serve makes a client's call on the node, and returns the response unless that is a stream. For a
// one-way call it returns when the handler starts. Stopping says that the node's Shutdown stops the server.
func (b *bridged) serve(ctx context.Context, from *client, in incoming, request []byte, stopping bool) ([]byte, error) {
	if !stopping && b.node.Draining() {
		return nil, errShuttingDown
	}
	started, err := b.start(ctx, from, in, request)
	if err != nil {
		return nil, err
	}
	var lost error
	if b.method.Streams() {
		defer context.AfterFunc(ctx, started.Interrupt)()
		if b.descriptor.IsStreamingClient() {
			defer in.stopReceiving(b.feed(ctx, started, in))
		}
		if header, came := started.Stream().AwaitHeader(); came {
			lost = in.setHeader(header, true)
		}
		err = call.PassOn(ctx, started.Stream(), in.send)
	}
	if err != nil {
		started.Abandon(status.Failure(err, false))
	}
	reply, pairs, outcome := started.Wait()
	err = cmp.Or(err, outcome) // a handler that has ended cannot know that its items were lost
	if status.CodeOf(err) == status.Canceled && ctx.Err() == nil && b.node.Closed() {
		err = errShuttingDown
	}
	if len(pairs) > 0 {
		header, trailer := metadata.Split(pairs)
		lost = cmp.Or(lost, in.setHeader(header, false), in.setTrailer(trailer))
	}
	if lost != nil {
		b.node.Log().Warn("rpcgen: a response's metadata does not fit gRPC", "method", b.method.FullName(), "error", lost)
	}
	if err = cmp.Or(err, lost); err != nil {
		return nil, b.contract.explain(err)
	}
	return unpool(reply), nil
}

func (b *bridged) start(ctx context.Context, from *client, in incoming, request []byte) (_ *engine.DownstreamCall, err error) {
	if b.parameters != nil {
		request, err = b.readParameters(in)
	}
	pairs, _ := pairLists.Get().(*pairList)
	defer pairLists.Put(pairs)
	pairs.encoded, pairs.limit = metadata.Append(pairs.encoded[:0], clientAddrKey, from.addr), b.node.Limits().Metadata
	if err = cmp.Or(err, b.checkSize(request), in.readMetadata(pairs)); err != nil {
		return nil, err
	}
	// What middleware has added comes last, and so wins.
	if added := metadata.Of(ctx); added != nil {
		pairs.encoded = append(pairs.encoded, added.Request...)
	}
	if len(pairs.encoded) > pairs.limit {
		return nil, status.Errorf(status.ResourceExhausted, "the metadata is over the server's limit of %d bytes", pairs.limit)
	}
	return from.Call(ctx, b.method, pairs.encoded, request), nil
}

// A pairList is a request's metadata, which stops growing once it is over its limit.
type pairList struct {
	encoded []byte
	limit   int
}

var pairLists = sync.Pool{New: func() any { return new(pairList) }}

func (l *pairList) add(key, value string) {
	if len(l.encoded) <= l.limit {
		l.encoded = metadata.Append(l.encoded, key, value)
	}
}

// unpool returns bytes that may be kept. Only a small buffer is worth a copy.
func unpool(b *buffer.Buffer) []byte {
	if b.Size() > frame.PartSize {
		return b.Bytes
	}
	defer b.Release()
	return slices.Clone(b.Data())
}

func (b *bridged) checkSize(message []byte) error {
	if len(message) > b.maxRequest {
		return tooLarge(b.maxRequest)
	}
	return nil
}

func (b *bridged) readParameters(in incoming) (request []byte, err error) {
	binary, text, err := in.parameterHeaders()
	switch {
	case len(binary)+len(text) > 1:
		return nil, status.Errorf(status.InvalidArgument, "a call takes one %s or one %s", parametersKey, parametersJSONKey)
	case len(binary) == 1:
		request = []byte(binary[0])
	case len(text) == 1:
		request, err = fromJSON(b.parameters, []byte(text[0]))
	}
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "cannot read the %s in the call's header: %w", b.parameters.FullName(), err)
	}
	return request, nil
}

// feed passes the client's stream on. If that breaks, so does the call, and the handler never sees a clean end.
func (b *bridged) feed(ctx context.Context, started *engine.DownstreamCall, in incoming) (stopped <-chan struct{}) {
	var err error
	ended := make(chan struct{})
	go sched.Guard(func() { err = b.passRequests(ctx, started.Stream(), in) }, func(abnormal error) {
		// The server's interceptors run here, out of the reach of one that recovers.
		if abnormal != nil {
			b.node.Log().Error("rpcgen: panic in the request stream of "+b.method.FullName(), "panic", abnormal)
			err = status.Errorf(status.Internal, "the request stream panicked")
		}
		if err != nil {
			started.Abandon(status.Failure(err, false))
		}
		close(ended)
	})
	return ended
}

func (b *bridged) passRequests(ctx context.Context, to *engine.Stream, in incoming) error {
	for {
		item, err := in.receive()
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			return to.CloseSend(ctx)
		}
		if err = cmp.Or(err, b.checkSize(item)); err == nil {
			err = to.Send(ctx, buffer.Of(item))
		}
		if err != nil {
			return err
		}
	}
}
