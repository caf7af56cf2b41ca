package grpcout

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/stats"

	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// holding returns an option whose unary handlers report to began, and wait for release or their call's end.
func holding() (option grpc.ServerOption, began chan context.Context, release func()) {
	began, released := make(chan context.Context, 1<<13), make(chan struct{})
	return before(func(ctx context.Context) error {
		began <- ctx
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}), began, func() { close(released) }
}

func start(ctx context.Context, target rpc.Target) *rpc.Future[*pb.SimpleResponse] {
	return stubs.NewTestServiceFuture(target).UnaryCall(ctx, &pb.SimpleRequest{})
}

func TestCrashAndRestart(t *testing.T) {
	hold, began, _ := holding()
	ctx, first := limited(t), serve(t, hold)
	peer := newNode(t).Peer(first.addr())
	client := stubs.NewTestServiceClient(peer)
	call := start(ctx, peer)
	await(t, began)
	var last error
	for _, last = range client.FullDuplexCall(ctx, unfinished(ctx, asking(1))) {
		first.Stop()
	}
	wantError(t, last, rpc.Unavailable, mayHaveRun, "outcome is unknown")
	_, err := call.Await(ctx)
	wantError(t, err, rpc.Unavailable, mayHaveRun, "outcome is unknown")
	wantError(t, ping(ctx, client), rpc.Unavailable, notExecuted, "")

	second := serveAt(t, first.hostPort)
	ok(t, peer.Connect(ctx))
	ok(t, ping(ctx, client))
	if first.calls.Load() != 1 || second.calls.Load() != 1 {
		t.Fatalf("the two runs had %d and %d calls", first.calls.Load(), second.calls.Load())
	}
}

// connections counts those that a server has accepted.
type connections struct{ atomic.Int64 }

func (c *connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c.Add(1)
	return ctx
}
func (*connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (*connections) HandleRPC(context.Context, stats.RPCStats)                       {}
func (*connections) HandleConn(context.Context, stats.ConnStats)                     {}

func TestMaxConnectionAgeFailsNoCall(t *testing.T) {
	var accepted connections
	ctx := limited(t)
	s := serve(t, grpc.StatsHandler(&accepted), grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 50 * time.Millisecond}))
	client := dial(t, s.addr())
	var (
		callers sync.WaitGroup
		made    atomic.Int64
	)
	for range 8 {
		callers.Go(func() {
			for accepted.Load() < 16 && !t.Failed() {
				made.Add(1)
				_, err := client.StreamingInputCall(ctx, streamOf(&pb.StreamingInputCallRequest{}))
				if err := errors.Join(err, ping(ctx, client)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	if s.calls.Load() != made.Load() {
		t.Fatalf("%d calls ran %d times", made.Load(), s.calls.Load())
	}
}

func TestCallsWaitForTheServersStreamLimit(t *testing.T) {
	var accepted connections
	ctx, s := limited(t), serve(t, grpc.MaxConcurrentStreams(2), grpc.StatsHandler(&accepted))
	peer := newNode(t).Peer(s.addr())
	var calls []*rpc.Future[*pb.SimpleResponse]
	for range 300 {
		calls = append(calls, start(ctx, peer))
	}
	for _, call := range calls {
		_, err := call.Await(ctx)
		ok(t, err)
	}
	if s.calls.Load() != 300 || accepted.Load() != 1 {
		t.Fatalf("%d calls ran, over %d connections", s.calls.Load(), accepted.Load())
	}
}

func TestBurstWaitsItsTurn(t *testing.T) {
	const atOnce, calls = 4096, 6000
	hold, began, release := holding()
	ctx, s := limited(t), serve(t, hold)
	peer := newNode(t).Peer(s.addr())
	futures := make([]*rpc.Future[*pb.SimpleResponse], calls)
	for i := range futures {
		futures[i] = start(ctx, peer)
	}
	for range atOnce {
		await(t, began)
	}
	for range 100 { // streams do not wait behind them
		_, err := sizesOf(stubs.NewTestServiceClient(peer).StreamingOutputCall(ctx, asking(1)))
		ok(t, err)
	}
	if s.calls.Load() == calls {
		t.Fatal("no call waited")
	}
	release()
	for _, future := range futures {
		_, err := future.Await(ctx)
		ok(t, err)
	}
}

func TestShutdownFinishesCalls(t *testing.T) {
	hold, began, release := holding()
	ctx, node := limited(t), newNode(t)
	call := start(ctx, node.Peer(serve(t, hold).addr()))
	await(t, began)
	draining, cancel := node.UntilDraining(ctx)
	defer cancel()
	context.AfterFunc(draining, release)
	ok(t, node.Shutdown(ctx))
	_, err := call.Await(ctx)
	ok(t, err)
	wantNothingLeft(t)
}

func TestCloseEndsEverything(t *testing.T) {
	hold, began, _ := holding()
	ctx, node := limited(t), newNode(t)
	peer := node.Peer(serve(t, hold).addr())
	call := start(ctx, peer)
	handler := await(t, began)
	feeding, stopFeeding := context.WithCancel(ctx)
	var last error
	for _, last = range stubs.NewTestServiceClient(peer).FullDuplexCall(ctx, unfinished(feeding, asking(1))) {
		ok(t, node.Close())
	}
	stopFeeding()
	wantError(t, last, rpc.Canceled, mayHaveRun, "closed")
	_, err := call.Await(ctx)
	wantError(t, err, rpc.Canceled, mayHaveRun, "closed")
	await(t, handler.Done())
	wantNothingLeft(t)
}

// wantNothingLeft waits for the goroutines of the engine, the bridge and grpc-go's client to end.
func wantNothingLeft(t *testing.T) {
	t.Helper()
	for ctx := limited(t); ; runtime.Gosched() {
		var stacks strings.Builder
		ok(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		if s := stacks.String(); !strings.Contains(s, "internal/engine.") && !strings.Contains(s, "internal/call.") && !strings.Contains(s, "internal/upstream.") && !strings.Contains(s, "http2Client") {
			return
		} else if ctx.Err() != nil {
			t.Fatal(s)
		}
	}
}
