package grpcout

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestDeadlineMetadataAndCancellationArrive(t *testing.T) {
	hold, began, _ := holding()
	peer := newNode(t).Peer(serve(t, hold).addr())
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, pair := range [][2]string{{"Twice", "a"}, {"twice", "b, c"}} {
		ctx = rpc.WithMetadata(ctx, pair[0], pair[1])
	}
	start(metadata.AppendToOutgoingContext(ctx, "twice", "not rpcgen's"), peer)
	handler := await(t, began)
	if deadline, _ := handler.Deadline(); (time.Until(deadline) - time.Hour).Abs() > time.Minute {
		t.Errorf("the handler's deadline is %v", deadline)
	}
	if m, _ := metadata.FromIncomingContext(handler); !slices.Equal(m["twice"], []string{"a", "b, c"}) {
		t.Errorf("the handler's metadata is %q", m)
	}
	cancel()
	await(t, handler.Done())
}

func TestDetails(t *testing.T) {
	detail := &pb.EchoStatus{Code: 7, Message: "more"}
	failure, err := status.New(codes.NotFound, "100% gone").WithDetails(detail, &pb.Empty{})
	ok(t, err)
	ctx, received := rpc.ResponseMetadata(limited(t))
	err = ping(ctx, dial(t, serve(t, before(func(ctx context.Context) error {
		return grpc.SetTrailer(ctx, metadata.Pairs("why", "so"))
	}), before(func(context.Context) error { return failure.Err() })).addr()))
	details := grpcbridge.Details(err)
	if err.Error() != "NotFound: 100% gone" || len(details) != 2 || !details[1].MessageIs(&pb.Empty{}) || !slices.Equal(received()["why"], []string{"so"}) {
		t.Fatal(err, details, received())
	}
	if got, err := details[0].UnmarshalNew(); err != nil || !proto.Equal(got, detail) {
		t.Fatal(got, err)
	}
}

func TestCompressedResponse(t *testing.T) {
	s := serve(t, before(func(ctx context.Context) error { return grpc.SetSendCompressor(ctx, gzip.Name) }))
	ctx, client := limited(t), dial(t, s.addr(), rpc.Limit(rpc.Limits{Message: 1 << 20}))
	reply, err := client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 5000})
	if err != nil || len(reply.GetPayload().GetBody()) != 5000 {
		t.Fatal(err)
	}
	_, err = client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 2 << 20})
	wantError(t, err, rpc.ResourceExhausted, mayHaveRun, "1048576")
}

func TestCompressMeansGzip(t *testing.T) {
	encodings := make(chan string, 1)
	note := func(ctx context.Context) error {
		encodings <- grpc.ServerTransportStreamFromContext(ctx).(interface{ RecvCompress() string }).RecvCompress()
		return nil
	}
	s := serve(t, before(note), around(func(s grpc.ServerStream, handler func() error) error {
		return errors.Join(note(s.Context()), handler())
	}))
	ctx, client := limited(t), stubs.NewTestServiceClient(rpc.With(newNode(t).Peer(s.addr()), rpc.Compress()))
	reply, err := client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 5000, Payload: &pb.Payload{Body: make([]byte, 5000)}})
	if err != nil || len(reply.GetPayload().GetBody()) != 5000 || await(t, encodings) != gzip.Name {
		t.Fatal("the call was not made with gzip:", err)
	}
	for _, err := range client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{}) {
		ok(t, err)
	}
	if got := await(t, encodings); got != gzip.Name {
		t.Errorf("the stream had the encoding %q", got)
	}
}

func TestLimits(t *testing.T) {
	ctx, s := limited(t), serve(t, grpc.MaxHeaderListSize(1000), grpc.MaxRecvMsgSize(1000))
	client := dial(t, s.addr(), rpc.Limit(rpc.Limits{Message: 100_000}))
	wantError(t, ping(rpc.WithMetadata(ctx, "long", strings.Repeat("x", 2000)), client), rpc.Internal, notExecuted, "1000 bytes")
	wantError(t, ping(rpc.WithMetadata(ctx, "name", "Zoë"), client), rpc.InvalidArgument, notExecuted, "-bin")
	wantError(t, ping(rpc.WithMetadata(ctx, "grpc-timeout", "1n"), client), rpc.InvalidArgument, notExecuted, "reserved")
	_, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: payload(50_000)})
	wantError(t, err, rpc.ResourceExhausted, mayHaveRun, "1000")
	_, err = client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 200_000})
	wantError(t, err, rpc.ResourceExhausted, mayHaveRun, "100000")
	ok(t, ping(ctx, client))

	frugal := dial(t, s.addr(), rpc.Limit(rpc.Limits{Memory: 4 << 20}))
	_, err = frugal.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 16 << 20})
	wantError(t, err, rpc.ResourceExhausted, mayHaveRun, "memory limit")
	// What has been passed on no longer counts.
	if sizes, err := sizesOf(frugal.StreamingOutputCall(ctx, asking(slices.Repeat([]int{100_000}, 160)...))); err != nil || len(sizes) != 160 {
		t.Fatal(len(sizes), err)
	}
}

func TestSlowReaderHoldsBackOnlyItsOwnStream(t *testing.T) {
	const itemSize = 64 << 10
	var sent atomic.Int64
	ended := make(chan struct{})
	ctx, client := limited(t), dial(t, serve(t, around(func(s grpc.ServerStream, _ func() error) error {
		defer close(ended)
		for s.SendMsg(&pb.StreamingOutputCallResponse{Payload: payload(itemSize)}) == nil {
			sent.Add(itemSize)
		}
		return nil
	})).addr())
	for _, err := range client.StreamingOutputCall(ctx, asking()) {
		ok(t, err)
		for range 500 {
			ok(t, ping(ctx, client))
		}
		break
	}
	if await(t, ended); sent.Load() > 3<<20 {
		t.Fatalf("the server got rid of %d bytes", sent.Load())
	}
}

func TestFailedRequestStreamIsNotComplete(t *testing.T) {
	began, ended := make(chan struct{}), make(chan error, 1)
	client := dial(t, serve(t, around(func(_ grpc.ServerStream, handler func() error) error {
		close(began)
		ended <- handler()
		return nil
	})).addr())
	broken := errors.New("the disk broke")
	_, err := client.StreamingInputCall(limited(t), func(yield func(*pb.StreamingInputCallRequest, error) bool) {
		yield(&pb.StreamingInputCallRequest{}, nil)
		<-began
		yield(nil, broken)
	})
	if handled := await(t, ended); !errors.Is(err, broken) || status.Code(handled) != codes.Canceled {
		t.Fatal(err, handled)
	}
}

func TestUnreadItemCountsAtItsDecompressedSize(t *testing.T) {
	ended := make(chan struct{})
	ctx, client := limited(t), dial(t, serve(t, around(func(s grpc.ServerStream, handler func() error) error {
		defer close(ended)
		err := errors.Join(grpc.SetSendCompressor(s.Context(), gzip.Name), handler())
		<-s.Context().Done()
		return err
	})).addr(), rpc.Limit(rpc.Limits{Memory: 4 << 20}))
	var last error
	// The second item fills the window, so the third waits in the bridge.
	for _, last = range client.StreamingOutputCall(ctx, asking(1, 300<<10, 8<<20)) {
		await(t, ended)
	}
	wantError(t, last, rpc.ResourceExhausted, mayHaveRun, "memory limit")
}
