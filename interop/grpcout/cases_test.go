package grpcout

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The sizes of gRPC's interoperability cases.
var (
	requestSizes  = []int{27182, 8, 1828, 45904}
	responseSizes = []int{31415, 9, 2653, 58979}
)

// A trial is one case's own server, and a stub that calls it.
type trial struct {
	*testing.T
	ctx    context.Context
	peer   *rpc.Peer
	client *stubs.TestServiceClient
	// began and ended tell of the server's streaming handlers.
	began chan struct{}
	ended chan error
}

func TestInteropCases(t *testing.T) {
	ca := newAuthority(t)
	for name, run := range map[string]func(trial){
		"empty_unary": emptyUnary, "large_unary": largeUnary,
		"client_streaming": clientStreaming, "server_streaming": serverStreaming, "ping_pong": pingPong, "empty_stream": emptyStream,
		"custom_metadata": customMetadata, "status_code_and_message": statusWith("test status message"),
		"special_status_message":      statusWith("\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n"),
		"cancel_after_begin":          cancelAfterBegin,
		"cancel_after_first_response": cancelAfterFirstResponse,
		"timeout_on_sleeping_server":  timeoutOnSleepingServer,
		"unimplemented_method":        unimplementedMethod, "unimplemented_service": unimplementedService,
	} {
		for _, scheme := range []string{"grpc://", plain} {
			t.Run(name+" at "+scheme[:len(scheme)-3], func(t *testing.T) {
				c := trial{T: t, ctx: limited(t), began: make(chan struct{}, 4), ended: make(chan error, 4)}
				options := []grpc.ServerOption{around(func(_ grpc.ServerStream, handler func() error) error {
					c.began <- struct{}{}
					err := handler()
					c.ended <- err
					return err
				})}
				if scheme != plain {
					options = append(options, ca.server(false))
				}
				c.peer = newNode(t, grpcbridge.Outbound(grpcbridge.TLS(ca.client()))).Peer(scheme + serve(t, options...).hostPort)
				c.client = stubs.NewTestServiceClient(c.peer)
				run(c)
			})
		}
	}
}

func emptyUnary(t trial) {
	reply, err := t.client.EmptyCall(t.ctx, &pb.Empty{})
	if err != nil || reply == nil {
		t.Fatal(reply, err)
	}
}

func largeUnary(t trial) {
	reply, err := t.client.UnaryCall(t.ctx, &pb.SimpleRequest{ResponseSize: 314159, Payload: payload(271828)})
	ok(t, err)
	if body := reply.GetPayload().GetBody(); !slices.Equal(body, make([]byte, 314159)) {
		t.Fatalf("got %d bytes, not 314159 zeros", len(body))
	}
}

func clientStreaming(t trial) {
	var requests []*pb.StreamingInputCallRequest
	for _, size := range requestSizes {
		requests = append(requests, &pb.StreamingInputCallRequest{Payload: payload(size)})
	}
	reply, err := t.client.StreamingInputCall(t.ctx, streamOf(requests...))
	if err != nil || reply.GetAggregatedPayloadSize() != 74922 {
		t.Fatal(reply, err)
	}
}

func serverStreaming(t trial) {
	if sizes, err := sizesOf(t.client.StreamingOutputCall(t.ctx, asking(responseSizes...))); err != nil || !slices.Equal(sizes, responseSizes) {
		t.Fatal(sizes, err)
	}
}

func pingPong(t trial) {
	answered := make(chan struct{}, len(requestSizes))
	var sizes []int
	for reply, err := range t.client.FullDuplexCall(t.ctx, func(yield func(*pb.StreamingOutputCallRequest, error) bool) {
		for i, size := range requestSizes {
			request := asking(responseSizes[i])
			if request.Payload = payload(size); !yield(request, nil) {
				return
			}
			<-answered
		}
	}) {
		ok(t, err)
		sizes = append(sizes, len(reply.GetPayload().GetBody()))
		answered <- struct{}{}
	}
	if !slices.Equal(sizes, responseSizes) {
		t.Fatal(sizes)
	}
}

func emptyStream(t trial) {
	if sizes, err := sizesOf(t.client.FullDuplexCall(t.ctx, streamOf[*pb.StreamingOutputCallRequest]())); err != nil || sizes != nil {
		t.Fatal(sizes, err)
	}
}

const (
	headerKey, headerValue   = "x-grpc-test-echo-initial", "test_initial_metadata_value"
	trailerKey, trailerValue = "x-grpc-test-echo-trailing-bin", "\xab\x00,\xab"
)

func customMetadata(t trial) {
	sending := rpc.WithMetadata(rpc.WithMetadata(t.ctx, headerKey, headerValue), trailerKey, trailerValue)
	check := func(m rpc.Metadata) {
		t.Helper()
		if len(m) != 2 || !slices.Equal(m[headerKey], []string{headerValue}) || !slices.Equal(m[trailerKey], []string{trailerValue}) {
			t.Fatalf("got the metadata %q", m)
		}
	}
	ctx, received := rpc.ResponseMetadata(sending)
	ok(t, ping(ctx, t.client))
	check(received())

	ctx, received = rpc.ResponseMetadata(sending)
	_, err := t.client.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.Aborted)}})
	wantError(t, err, rpc.Aborted, mayHaveRun, "")
	check(received())

	ctx, received = rpc.ResponseMetadata(sending)
	for _, err := range t.client.FullDuplexCall(ctx, streamOf(asking(1))) {
		ok(t, err)
		if received().Get(headerKey) != headerValue {
			t.Fatal("the header did not come before the first item")
		}
	}
	check(received())
}

func statusWith(message string) func(trial) {
	return func(t trial) {
		for code := rpc.Canceled; code <= rpc.Unauthenticated; code++ {
			echo := &pb.EchoStatus{Code: int32(code), Message: message}
			_, err := t.client.UnaryCall(t.ctx, &pb.SimpleRequest{ResponseStatus: echo})
			if wantError(t, err, code, mayHaveRun, ""); err.Error() != code.String()+": "+message {
				t.Fatalf("got the text %q", err)
			}
			_, err = sizesOf(t.client.FullDuplexCall(t.ctx, unfinished(t.ctx, &pb.StreamingOutputCallRequest{ResponseStatus: echo})))
			wantError(t, err, code, mayHaveRun, message)
			await(t, t.began)
			_ = await(t, t.ended)
		}
	}
}

// wantCancelled checks that the handler did not take the request stream for complete.
func (t trial) wantCancelled(err error) {
	t.Helper()
	wantError(t, err, rpc.Canceled, mayHaveRun, "")
	if err := await(t, t.ended); status.Code(err) != codes.Canceled {
		t.Fatalf("the server's handler ended with %v", err)
	}
}

func cancelAfterBegin(t trial) {
	ctx, cancel := context.WithCancel(t.ctx)
	go func() {
		<-t.began
		cancel()
	}()
	_, err := t.client.StreamingInputCall(ctx, unfinished[*pb.StreamingInputCallRequest](ctx))
	t.wantCancelled(err)
}

func cancelAfterFirstResponse(t trial) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	var last error
	for _, last = range t.client.FullDuplexCall(ctx, unfinished(ctx, asking(31415))) {
		cancel()
	}
	t.wantCancelled(last)
}

func timeoutOnSleepingServer(t trial) {
	ok(t, t.peer.Connect(t.ctx))
	ctx, cancel := context.WithTimeout(t.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := sizesOf(t.client.FullDuplexCall(ctx, unfinished(ctx, &pb.StreamingOutputCallRequest{Payload: payload(27182)})))
	if rpc.CodeOf(err) != rpc.DeadlineExceeded || !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

func unimplementedMethod(t trial) {
	_, err := t.client.UnimplementedCall(t.ctx, &pb.Empty{})
	wantError(t, err, rpc.Unimplemented, mayHaveRun, "UnimplementedCall")
}

func unimplementedService(t trial) {
	_, err := stubs.NewUnimplementedServiceClient(t.peer).UnimplementedCall(t.ctx, &pb.Empty{})
	wantError(t, err, rpc.Unimplemented, mayHaveRun, "grpc.testing.UnimplementedService")
}
