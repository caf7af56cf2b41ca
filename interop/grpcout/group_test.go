package grpcout

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"

	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestAsyncAndFuture(t *testing.T) {
	const calls = 300
	ctx, node := limited(t), newNode(t)
	peer := node.Peer(serve(t).addr())
	check := func(size int, reply *pb.SimpleResponse, err error) {
		if got := len(reply.GetPayload().GetBody()); err != nil || got != size {
			t.Errorf("call %d: got %d bytes and %v", size, got, err)
		}
	}
	left, done := calls, make(chan struct{}) // only the loop touches left
	ok(t, node.Do(ctx, func(context.Context) error {
		var futures []*rpc.Future[*pb.SimpleResponse]
		for size := range calls {
			request := &pb.SimpleRequest{ResponseSize: int32(size)}
			futures = append(futures, stubs.NewTestServiceFuture(peer).UnaryCall(ctx, request))
			stubs.NewTestServiceAsync(peer).UnaryCall(ctx, request, func(reply *pb.SimpleResponse, err error) {
				check(size, reply, err)
				if left--; left == 0 {
					close(done)
				}
			})
		}
		for size, future := range futures {
			reply, err := future.Await(ctx)
			check(size, reply, err)
		}
		return nil
	}))
	await(t, done)
}

// native is a node's implementation of the one method that these tests call.
type native struct {
	stubs.TestService
	calls atomic.Int64
}

func (n *native) UnaryCall(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	n.calls.Add(1)
	return &pb.SimpleResponse{}, nil
}

func TestBroadcastToMixedGroup(t *testing.T) {
	ctx, node, own := limited(t), newNode(t), new(native)
	stubs.RegisterTestService(node, own, rpc.OnLoop)
	ok(t, node.Listen("127.0.0.1:0"))
	a, b, down := serve(t), serve(t), serve(t)
	down.Stop()
	replies := stubs.NewTestServiceBroadcast(node.Group(a.addr(), b.addr(), down.addr(), node.Addr())).UnaryCall(ctx, &pb.SimpleRequest{})
	_, err := replies.Quorum(ctx, 3)
	ok(t, err)
	all, _ := replies.All(ctx)
	from := map[string]error{}
	for _, reply := range all {
		from[reply.From.Addr] = reply.Err
	}
	wantError(t, from[down.addr()], rpc.Unavailable, notExecuted, "cannot connect")
	if len(from) != 4 || a.calls.Load() != 1 || b.calls.Load() != 1 || own.calls.Load() != 1 {
		t.Fatal(from, a.calls.Load(), b.calls.Load(), own.calls.Load())
	}
}

func TestOneServerVotesOnce(t *testing.T) {
	ctx, a, b := limited(t), serve(t), serve(t)
	group := newNode(t).Group(a.addr(), strings.Replace(a.addr(), "127.0.0.1", "localhost", 1), b.addr())
	replies := stubs.NewTestServiceBroadcast(group).UnaryCall(ctx, &pb.SimpleRequest{})
	_, err := replies.All(ctx)
	ok(t, err)
	_, err = replies.Quorum(ctx, 2)
	ok(t, err)
	_, err = replies.Quorum(ctx, 3)
	wantError(t, err, rpc.Unavailable, mayHaveRun, "out of reach")
}

func TestFailover(t *testing.T) {
	ctx, down, drained, last := limited(t), serve(t), serve(t), serve(t)
	down.Stop()
	client := stubs.NewTestServiceClient(newNode(t).Group(down.addr(), drained.addr(), last.addr()))
	for range 6 {
		_, err := client.StreamingInputCall(ctx, streamOf(&pb.StreamingInputCallRequest{}))
		ok(t, err)
	}
	const callers, each = 8, 100
	failures := make(chan error)
	for caller := range callers {
		go func() {
			var err error
			for i := 0; i < each && err == nil; i++ {
				if err = ping(ctx, client); caller == 0 && i == each/2 {
					drained.GracefulStop()
				}
			}
			failures <- err
		}()
	}
	for range callers {
		ok(t, await(t, failures))
	}
	if a, b := drained.calls.Load(), last.calls.Load(); a == 0 || b == 0 || a+b != callers*each {
		t.Fatalf("the servers ran %d and %d of %d calls", a, b, callers*each)
	}
}
