package grpcgo_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

type (
	connTag struct{}
	callTag struct{}
)

// A recorder notes the events of one side.
type recorder struct {
	*trial
	side             string
	callEnd, connEnd chan struct{}
}

func newRecorder(r *trial, side string) recorder {
	return recorder{r, side, make(chan struct{}, 1), make(chan struct{}, 1)}
}

func (r recorder) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	r.note(r.side+" connection", info.RemoteAddr.Network(), info.LocalAddr.Network())
	return context.WithValue(ctx, connTag{}, "connection")
}

func (r recorder) HandleConn(ctx context.Context, event stats.ConnStats) {
	r.note(r.side+" connection", fmt.Sprintf("%T", event), event.IsClient(), ctx.Value(connTag{}))
	if _, end := event.(*stats.ConnEnd); end {
		r.connEnd <- struct{}{}
	}
}

func (r recorder) TagRPC(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	r.note(r.side, info.FullMethodName, info.FailFast, metadata.ValueFromIncomingContext(ctx, "trace"), ctx.Value(connTag{}))
	return metadata.AppendToOutgoingContext(context.WithValue(ctx, callTag{}, r.side), "trace", "1")
}

func (r recorder) HandleRPC(ctx context.Context, event stats.RPCStats) {
	topic, seen := r.side, []any{fmt.Sprintf("%T", event), event.IsClient(), ctx.Value(callTag{})}
	// On grpc-go, a client's transport reports headers and trailers by itself, so they have no order among the rest.
	switch e := event.(type) {
	case *stats.Begin:
		seen = append(seen, e.FailFast, e.IsClientStream, e.IsServerStream)
	case *stats.InHeader:
		topic, seen = topic+" header", append(seen, e.FullMethod, e.Header, e.RemoteAddr != nil)
	case *stats.InTrailer:
		topic, seen = topic+" trailer", append(seen, e.Trailer)
	case *stats.OutHeader:
		seen = append(seen, e.FullMethod, e.Header, e.RemoteAddr != nil)
	case *stats.OutTrailer:
		seen = append(seen, e.Trailer)
	case *stats.InPayload:
		seen = append(seen, fmt.Sprintf("%T", e.Payload), e.Length, e.CompressedLength, e.WireLength)
	case *stats.OutPayload:
		seen = append(seen, fmt.Sprintf("%T", e.Payload), e.Length, e.CompressedLength, e.WireLength)
	case *stats.End:
		seen = append(seen, e.Error, e.EndTime.Before(e.BeginTime))
		defer func() { r.callEnd <- struct{}{} }()
	default:
		return // it concerns the balancer
	}
	r.note(topic, seen...)
}

func TestStatsHandlersHearWhatGRPCTellsThem(t *testing.T) {
	compare(t, func(r *trial) {
		server, client := newRecorder(r, "server"), newRecorder(r, "client")
		r.unmountable = true
		r.serverOptions, r.dialOptions = []grpc.ServerOption{grpc.StatsHandler(server)}, []grpc.DialOption{grpc.WithStatsHandler(client)}
		r.unary = func(ctx context.Context, q *request) (*response, error) {
			r.note("handler", ctx.Value(connTag{}), ctx.Value(callTag{}))
			if check(grpc.SetTrailer(ctx, metadata.Pairs("t", "1"))); q.FillUsername {
				return nil, status.Error(codes.NotFound, "no")
			}
			check(grpc.SetHeader(ctx, metadata.Pairs("h", "1")))
			return mirror(ctx, q)
		}
		stub, settle := r.start(), func() { <-server.callEnd; <-client.callEnd }
		for _, fails := range []bool{false, true} {
			_, _ = stub.UnaryCall(r.ctx, &request{Payload: payload(10), FillUsername: fails}, grpc.WaitForReady(fails))
			settle()
		}
		s := must(stub.FullDuplexCall(r.ctx))
		check(s.Send(&ask{Payload: payload(20)}))
		must(s.Recv())
		check(s.CloseSend())
		r.drain(s)
		settle()
		r.stopServer()
		<-server.connEnd
		<-client.connEnd
	})
}
