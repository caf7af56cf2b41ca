package grpcin

import (
	"context"
	"iter"
	"time"

	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type (
	order  = *pb.StreamingOutputCallRequest
	output = *pb.StreamingOutputCallResponse
)

// testService implements grpc.testing.TestService as gRPC's interoperability cases describe it.
type testService struct{}

func echoMetadata(ctx context.Context) error {
	echo := func(key string) error {
		if value := rpc.RequestMetadata(ctx).Get(key); value != "" {
			return rpc.AddResponseMetadata(ctx, key, value)
		}
		return nil
	}
	if err := echo("x-grpc-test-echo-initial"); err != nil {
		return err
	}
	if err := rpc.SendResponseMetadata(ctx); err != nil {
		return err
	}
	return echo("x-grpc-test-echo-trailing-bin")
}

func echoStatus(status *pb.EchoStatus) error {
	if status.GetCode() == 0 {
		return nil
	}
	return rpc.Errorf(rpc.Code(status.Code), "%s", status.Message)
}

func (testService) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return nil, nil }

func (testService) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if err := echoMetadata(ctx); err != nil {
		return nil, err
	}
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: make([]byte, req.ResponseSize)}}, echoStatus(req.ResponseStatus)
}

func (s testService) CacheableUnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return s.UnaryCall(ctx, req)
}

func (s testService) StreamingOutputCall(ctx context.Context, req order) iter.Seq2[output, error] {
	return s.FullDuplexCall(ctx, func(yield func(order, error) bool) { yield(req, nil) })
}

func (testService) StreamingInputCall(_ context.Context, reqs iter.Seq2[*pb.StreamingInputCallRequest, error]) (*pb.StreamingInputCallResponse, error) {
	total := 0
	for req, err := range reqs {
		if err != nil {
			return nil, err
		}
		total += len(req.Payload.GetBody())
	}
	return &pb.StreamingInputCallResponse{AggregatedPayloadSize: int32(total)}, nil
}

func (testService) FullDuplexCall(ctx context.Context, reqs iter.Seq2[order, error]) iter.Seq2[output, error] {
	return func(yield func(output, error) bool) {
		if err := echoMetadata(ctx); err != nil {
			yield(nil, err)
			return
		}
		for req, err := range reqs {
			if err == nil {
				err = echoStatus(req.ResponseStatus)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, wanted := range req.ResponseParameters {
				err := loop.Sleep(ctx, time.Duration(wanted.IntervalUs)*time.Microsecond)
				if !yield(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: make([]byte, wanted.Size)}}, err) {
					return
				}
			}
		}
	}
}

// HalfDuplexCall is in none of the cases.
func (testService) HalfDuplexCall(context.Context, iter.Seq2[order, error]) iter.Seq2[output, error] {
	return func(yield func(output, error) bool) { yield(nil, errUnimplemented) }
}

func (testService) UnimplementedCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	return nil, errUnimplemented
}

var errUnimplemented = rpc.Errorf(rpc.Unimplemented, "the test service leaves this method out")

// hiddenService would succeed, were it exposed.
type hiddenService struct{}

func (hiddenService) UnimplementedCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	return nil, nil
}
