package grpcout

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	stubs "github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// demanding refuses calls whose header has another value.
func demanding(key, want string) grpc.ServerOption {
	return before(func(ctx context.Context) error {
		if got := metadata.ValueFromIncomingContext(ctx, key); len(got) != 1 || got[0] != want {
			return status.Errorf(codes.FailedPrecondition, "%s is %q", key, got)
		}
		return nil
	})
}

func withOptions(options ...grpc.DialOption) rpc.NodeOption {
	return grpcbridge.Outbound(grpcbridge.DialOptions(options...))
}

func TestEachTargetHasItsOptions(t *testing.T) {
	ctx, ours, theirs := limited(t), newAuthority(t), newAuthority(t)
	usual := serve(t, ours.server(false), demanding("content-type", "application/grpc"))
	special := serve(t, theirs.server(false), demanding(":authority", "store.test"))
	node := newNode(t, grpcbridge.Outbound(
		grpcbridge.Target(special.hostPort, grpcbridge.TLS(theirs.client()), grpcbridge.DialOptions(grpc.WithAuthority("store.test"))),
		grpcbridge.TLS(ours.client())))
	for _, s := range []*server{usual, special} {
		ok(t, ping(ctx, stubs.NewTestServiceClient(node.Peer("grpc://"+s.hostPort))))
	}
}

func TestServerNameIsNotTheAuthority(t *testing.T) {
	ca := newAuthority(t)
	s := serve(t, ca.server(false), demanding(":authority", "front"))
	named := grpcbridge.TLS(&tls.Config{RootCAs: ca.roots, ServerName: "store.test"})
	ok(t, ping(limited(t), dial(t, "store.test@grpc://"+s.hostPort+"?authority=front", grpcbridge.Outbound(grpcbridge.Target("front", named)))))
}

func TestUnixSocket(t *testing.T) {
	folder, err := os.MkdirTemp("", "grpc") //nolint:usetesting // a socket's path must be short
	ok(t, err)
	defer os.RemoveAll(folder)
	ctx, path := limited(t), filepath.Join(folder, "a b.sock")
	l, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	ok(t, err)
	s := serve(t, demanding(":authority", "localhost"))
	go func() { _ = s.Serve(l) }()
	ok(t, ping(ctx, dial(t, plain+"unix:"+path)))
	ok(t, ping(ctx, dial(t, plain+"unix://"+path)))
	wantError(t, ping(ctx, dial(t, plain+"unix:"+path+"x")), rpc.Unavailable, notExecuted, "b.sockx")
}

func TestOwnDialerAndCredentials(t *testing.T) {
	ctx, ca := limited(t), newAuthority(t)
	s := serve(t, ca.server(false))
	tunnel := grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		if addr != "store.test:443" {
			return nil, errors.New("the tunnel is shut")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", s.hostPort)
	})
	own := withOptions(tunnel, grpc.WithTransportCredentials(credentials.NewTLS(ca.client())))
	ok(t, ping(ctx, dial(t, "grpc://store.test:443", own)))
	ok(t, ping(ctx, dial(t, "store.test@grpc://store.test:443", grpcbridge.Outbound(grpcbridge.TLS(ca.client()), grpcbridge.DialOptions(tunnel)))))
	wantError(t, ping(ctx, dial(t, "grpc://other.test:443", own)), rpc.Unavailable, notExecuted, "the tunnel is shut")
}

func TestRetryPolicyCannotRunACallTwice(t *testing.T) {
	s := serve(t, before(func(context.Context) error { return status.Error(codes.Unavailable, "later") }))
	err := ping(limited(t), dial(t, s.addr(), withOptions(grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy":
		{"maxAttempts": 3, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`))))
	if err == nil || err.Error() != "Unavailable: later" || rpc.NotExecuted(err) || s.calls.Load() != 1 {
		t.Fatal(err, s.calls.Load())
	}
}

func TestInterceptorsLeaveNotExecutedTrue(t *testing.T) {
	var sends atomic.Bool
	ctx, s := limited(t), serve(t)
	client := dial(t, s.addr(), withOptions(grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if sends.Load() {
				ok(t, invoke(ctx, method, request, reply, conn, options...))
			}
			// grpc-go refuses this attempt before it is sent.
			return invoke(metadata.AppendToOutgoingContext(ctx, "bad key", ""), method, request, reply, conn, options...)
		})))
	wantError(t, ping(ctx, client), rpc.Internal, notExecuted, "bad key")
	sends.Store(true)
	wantError(t, ping(ctx, client), rpc.Internal, mayHaveRun, "bad key")
}

func TestGroupFollowsDNS(t *testing.T) {
	ctx, l := limited(t), listen(t, "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(l.Addr().String())
	s := serve(t, demanding(":authority", "localhost:"+port))
	go func() { _ = s.Serve(l) }()
	group, stop, err := cluster.Follow(ctx, newNode(t), cluster.DNS(plain+"localhost:"+port, nil))
	ok(t, err)
	defer stop()
	ok(t, ping(ctx, stubs.NewTestServiceClient(group)))
}

func TestInterceptorWithAContextOfItsOwnCannotHideThatACallRan(t *testing.T) {
	s := serve(t, before(func(context.Context) error { return status.Error(codes.Unavailable, "too late") }))
	client := dial(t, s.addr(), withOptions(grpc.WithUnaryInterceptor(
		func(_ context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return invoke(t.Context(), method, request, reply, conn, options...)
		})))
	wantError(t, ping(limited(t), client), rpc.Unavailable, mayHaveRun, "too late")
}
