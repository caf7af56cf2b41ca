package grpcout

import (
	"context"
	"iter"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const plain = "grpc+plaintext://"

// A server is grpc-go's interop server, with a count of its unary calls.
type server struct {
	*grpc.Server
	hostPort string
	calls    atomic.Int64
}

func listen(t testing.TB, hostPort string) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", hostPort)
	ok(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func serve(t testing.TB, options ...grpc.ServerOption) *server {
	t.Helper()
	return serveAt(t, "127.0.0.1:0", options...)
}

func serveAt(t testing.TB, hostPort string, options ...grpc.ServerOption) *server {
	t.Helper()
	l := listen(t, hostPort)
	s := &server{hostPort: l.Addr().String()}
	count := before(func(context.Context) error { s.calls.Add(1); return nil })
	s.Server = grpc.NewServer(append([]grpc.ServerOption{count}, options...)...)
	pb.RegisterTestServiceServer(s.Server, interop.NewTestServer())
	go func() { _ = s.Serve(l) }()
	t.Cleanup(s.Stop)
	return s
}

func (s *server) addr() string { return plain + s.hostPort }

// before runs f ahead of each unary handler.
func before(f func(context.Context) error) grpc.ServerOption {
	return grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if err := f(ctx); err != nil {
			return nil, err
		}
		return next(ctx, request)
	})
}

// around stands between the server and each streaming handler.
func around(f func(s grpc.ServerStream, handler func() error) error) grpc.ServerOption {
	return grpc.StreamInterceptor(func(service any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return f(s, func() error { return next(service, s) })
	})
}

func newNode(t testing.TB, options ...rpc.NodeOption) *rpc.Node {
	t.Helper()
	node, err := rpc.NewNode(rpc.NewKey(), append([]rpc.NodeOption{grpcbridge.Outbound()}, options...)...)
	ok(t, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func dial(t testing.TB, addr string, options ...rpc.NodeOption) *stubs.TestServiceClient {
	t.Helper()
	return stubs.NewTestServiceClient(newNode(t, options...).Peer(addr))
}

// limited keeps a test that would hang from doing so for long.
func limited(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	notExecuted = true
	mayHaveRun  = false
)

func wantError(t testing.TB, err error, code rpc.Code, unstarted bool, text string) {
	t.Helper()
	if err == nil || rpc.CodeOf(err) != code || rpc.NotExecuted(err) != unstarted || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v (not executed: %v), want %v with %q (not executed: %v)", err, rpc.NotExecuted(err), code, text, unstarted)
	}
}

func ping(ctx context.Context, c *stubs.TestServiceClient) error {
	_, err := c.UnaryCall(ctx, &pb.SimpleRequest{})
	return err
}

func payload(size int) *pb.Payload { return &pb.Payload{Body: make([]byte, size)} }

// asking returns a request for responses of the given sizes.
func asking(sizes ...int) *pb.StreamingOutputCallRequest {
	request := new(pb.StreamingOutputCallRequest)
	for _, size := range sizes {
		request.ResponseParameters = append(request.ResponseParameters, &pb.ResponseParameters{Size: int32(size)})
	}
	return request
}

func streamOf[T any](items ...T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// unfinished yields items and then stays open until ctx ends.
func unfinished[T any](ctx context.Context, items ...T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		streamOf(items...)(yield)
		<-ctx.Done()
	}
}

func sizesOf(responses iter.Seq2[*pb.StreamingOutputCallResponse, error]) (sizes []int, _ error) {
	for response, err := range responses {
		if err != nil {
			return sizes, err
		}
		sizes = append(sizes, len(response.GetPayload().GetBody()))
	}
	return sizes, nil
}

func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-limited(t).Done():
		t.Fatal("the event never came")
		panic("unreachable")
	}
}
