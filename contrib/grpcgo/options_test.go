package grpcgo_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
			t.Errorf("the panic is %q, and should have %q", got, want)
		}
	}()
	f()
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestOptionsThatCannotBeHonouredAreRefused(t *testing.T) {
	node := rpctest.NewNetwork(t).Node("a")
	for want, option := range map[string]grpc.ServerOption{
		"grpc.Creds cannot":          grpc.Creds(credentials.NewTLS(nil)),
		"rpc.Timing":                 grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Hour}),
		"ConnectionHandlers":         grpc.MaxConcurrentStreams(10),
		"grpc.MaxHeaderListSize":     grpc.MaxHeaderListSize(10),
		"grpc.UnknownServiceHandler": grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return nil }),
		"grpc.NumStreamWorkers":      grpc.NumStreamWorkers(2),
		"a window's size":            grpc.InitialWindowSize(1 << 20),
		"for buffers":                grpc.WriteBufferSize(0),
	} {
		wantPanic(t, want, func() { grpcgo.NewRegistrar(node, grpc.MaxRecvMsgSize(1), option) })
	}
	for want, option := range map[string]grpc.DialOption{
		"rpc.TLS":                       grpc.WithTransportCredentials(credentials.NewTLS(nil)),
		"grpc.WithTransportCredentials": grpc.WithTransportCredentials(insecure.NewCredentials()),
		"a service config":              grpc.WithDefaultServiceConfig("{}"),
		"grpc.WithKeepaliveParams":      grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Hour}),
		"WithIdleTimeout":               grpc.WithIdleTimeout(0),
		"no registered compressor":      grpc.WithDefaultCallOptions(grpc.UseCompressor("unregistered")),
		"for buffers":                   grpc.WithReadBufferSize(1),
	} {
		wantPanic(t, want, func() { grpcgo.NewConn(node.Peer("b"), grpc.WithNoProxy(), grpc.WithDisableRetry(), option) })
	}
	client := pb.NewTestServiceClient(grpcgo.NewConn(node.Peer("b")))
	for _, option := range []grpc.CallOption{grpc.UseCompressor("unregistered"), grpc.CallContentSubtype("unregistered")} {
		var finished error
		_, err := client.UnaryCall(t.Context(), nil, option, grpc.OnFinish(func(err error) { finished = err }))
		wantCode(t, err, codes.Internal)
		wantCode(t, finished, codes.Internal)
		_, err = client.FullDuplexCall(t.Context(), option)
		wantCode(t, err, codes.Internal)
	}
}

func TestALimitAboveTheNodesIsReported(t *testing.T) {
	for size, reported := range map[int]bool{1 << 20: false, 100 << 20: true, math.MaxInt32: false} {
		var log bytes.Buffer
		grpcgo.NewRegistrar(newCluster(t).node(rpc.Logger(slog.New(slog.NewTextHandler(&log, nil)))), grpc.MaxRecvMsgSize(size))
		if strings.Contains(log.String(), "rpc.Limit") != reported {
			t.Errorf("for %d the log has %q", size, &log)
		}
	}
}

func TestMistakesInRegisteringPanic(t *testing.T) {
	registrar := grpcgo.NewRegistrar(rpctest.NewNetwork(t).Node("a"))
	wantPanic(t, "does not satisfy", func() { registrar.RegisterService(&pb.TestService_ServiceDesc, "text") })
	pb.RegisterTestServiceServer(registrar, new(script))
	wantPanic(t, "already registered", func() { pb.RegisterTestServiceServer(registrar, new(script)) })
}

func TestRPCGensOptionsApplyToTheServices(t *testing.T) {
	network := rpctest.NewNetwork(t)
	server := network.Node("server")
	registrar := grpcgo.NewRegistrar(server, grpcgo.ServiceOptions(rpc.Allow("alice")))
	pb.RegisterTestServiceServer(registrar, &script{unary: func(ctx context.Context, q *request) (*response, error) {
		if q.FillUsername {
			panic("secret")
		}
		return &response{Username: rpc.Caller(ctx).Identity()}, nil
	}})
	as := func(name string) pb.TestServiceClient {
		return pb.NewTestServiceClient(grpcgo.NewConn(network.Node(name).Peer(server.Addr())))
	}
	_, err := as("mallory").UnaryCall(t.Context(), nil)
	wantCode(t, err, codes.PermissionDenied)
	alice := as("alice")
	_, err = alice.UnaryCall(t.Context(), &request{FillUsername: true})
	wantCode(t, err, codes.Internal)
	if name := must(alice.UnaryCall(t.Context(), nil)).Username; name != "alice" {
		t.Errorf("the caller is %q", name)
	}
	registrar.Exports()[0].Withdraw("UnaryCall")
	_, err = alice.UnaryCall(t.Context(), nil)
	wantCode(t, err, codes.Unavailable)
}
