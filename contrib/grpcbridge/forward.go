package grpcbridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/relay"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Forward implements relay.Foreign.
func (u *upstream) Forward(ctx context.Context, call *relay.Forwarded) error {
	sched.GrowStack[sched.HTTPStack]()
	handler := handlerctx.Of(ctx)
	x := &trip{upstream: u, call: call, answered: make(chan struct{})}
	if metadata := handler.Metadata(); len(metadata) > 0 {
		x.header = http.Header{}
		if err := toHeader(x.header, metadata); err != nil {
			return status.Failure(status.Errorf(status.InvalidArgument, "%s", toConnect(err).Message()), true)
		}
	}
	ctx = context.WithValue(ctx, tripKey{}, x)
	deadline, timed := ctx.Deadline()
	// grpc-timeout has eight digits, so the server's deadline is up to this much earlier.
	rounding := max(time.Millisecond, time.Until(deadline)/100_000)

	var err error
	if shape := call.Method().Shape; shape == desc.ClientStream || shape == desc.BidiStream {
		err = x.converse(ctx)
	} else {
		err = x.ask(ctx)
	}
	if err != nil && handler.Err() != nil {
		return status.Interrupted(handler, handler.Err())
	}
	// A server resets the stream at its own deadline.
	if timed && status.CodeOf(x.failure) == status.Canceled && time.Until(deadline) < rounding {
		return status.Interrupted(handler, context.DeadlineExceeded)
	}
	return err
}

func (u *upstream) client(m *desc.Method) *connect.Client[encoded, encoded] {
	found, ok := u.clients.Load(m)
	if !ok {
		found, _ = u.clients.LoadOrStore(m, connect.NewClient[encoded, encoded](trips{}, u.origin+"/"+m.FullName(),
			connect.WithGRPC(), connect.WithCodec(passThrough{}), connect.WithReadMaxBytes(u.limits.Message)))
	}
	client, _ := found.(*connect.Client[encoded, encoded])
	return client
}

// ask makes a call with one request. On the wire, a unary call is a stream of one response.
func (x *trip) ask(ctx context.Context) error {
	stream, err := x.upstream.client(x.call.Method()).CallServerStream(ctx, connect.NewRequest(&encoded{x.call.Request()}))
	if err != nil {
		return cmp.Or(x.failure, fromStatus(err))
	}
	return x.receive(ctx, func() (*encoded, error) {
		if stream.Receive() {
			return stream.Msg(), nil
		}
		return nil, cmp.Or(stream.Err(), io.EOF)
	})
}

// converse makes a call with a stream of requests.
func (x *trip) converse(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := x.upstream.client(x.call.Method()).CallBidiStream(ctx)
	if parameters := x.call.Request(); len(parameters) > 0 {
		stream.RequestHeader().Set(parametersKey, connect.EncodeBinaryHeader(parameters))
	}
	_ = stream.Send(nil) // starts the request; a failure shows in the response
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		send := func(item []byte, more bool) error {
			x.coming.announce(item, more)
			return stream.Send(&encoded{item})
		}
		// A stream that breaks off is not closed but reset, so that the server cannot take it for complete.
		if x.call.Requests(ctx, send) == nil {
			_ = stream.CloseRequest()
		}
	}()
	err := x.receive(ctx, stream.Receive)
	cancel()
	_ = stream.CloseRequest() // frees the sender; receive has reset the stream
	<-fed
	return err
}

// receive passes on the response, with its headers and trailers.
func (x *trip) receive(ctx context.Context, next func() (*encoded, error)) error {
	if <-x.answered; x.failure != nil {
		return x.failure
	}
	defer x.Close()
	handler := handlerctx.Of(ctx)
	if err := addResponseMetadata(handler, x.response.Header); err != nil {
		return err
	}
	shape := x.call.Method().Shape
	single := shape == desc.Unary || shape == desc.ClientStream
	// With a status in them, the headers are the whole response.
	if shape != desc.Unary && x.response.Header.Get("Grpc-Status") == "" {
		if err := engine.SendHeader(handler); err != nil {
			return err
		}
	}
	for count := 0; ; count++ {
		item, err := next()
		switch {
		case x.failure != nil:
			return x.failure
		case err != nil:
			unfit := addResponseMetadata(handler, x.response.Trailer)
			if !errors.Is(err, io.EOF) {
				return fromStatus(err)
			}
			if single && count == 0 {
				return status.Errorf(status.Internal, "%s ended without a response", x.call.Method().FullName())
			}
			return unfit
		case !single:
			x.unreserved = 0
			if err := x.call.Send(ctx, item.bytes); err != nil {
				return err
			}
		case count > 0:
			return status.Errorf(status.Internal, "%s has one response, and the server sent more", x.call.Method().FullName())
		default:
			x.call.Reply(item.bytes)
		}
	}
}

func addResponseMetadata(handler *handlerctx.Context, h http.Header) (tooMuch error) {
	err := fromHeader(h, func(key, value string) {
		if tooMuch == nil {
			tooMuch = handler.AddReplyMetadata(key, value)
		}
	})
	if err != nil {
		return status.Errorf(status.Internal, "in the response, %s", toConnect(err).Message())
	}
	return tooMuch
}
