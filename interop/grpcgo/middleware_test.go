package grpcgo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"golang.org/x/oauth2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/oauth"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
)

// A hooked service runs a function at the start of a unary call or a server stream.
type hooked struct {
	pb.UnimplementedTestServiceServer
	hook func(context.Context) error
}

func (h *hooked) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), h.hook(ctx)
}

func (h *hooked) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, s pb.TestService_StreamingOutputCallServer) error {
	if err := h.hook(s.Context()); err != nil {
		return err
	}
	return s.Send(new(pb.StreamingOutputCallResponse))
}

// wantBoth makes a call of each of those shapes.
func wantBoth(t *testing.T, conn *grpcgo.Conn, want codes.Code, options ...grpc.CallOption) {
	t.Helper()
	client := pb.NewTestServiceClient(conn)
	if _, err := client.EmptyCall(t.Context(), new(pb.Empty), options...); status.Code(err) != want {
		t.Errorf("the unary call gave %v, want %v", err, want)
	}
	s, err := client.StreamingOutputCall(t.Context(), new(pb.StreamingOutputCallRequest), options...)
	for err == nil {
		_, err = s.Recv()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if status.Code(err) != want {
		t.Errorf("the stream gave %v, want %v", err, want)
	}
}

func TestAuth(t *testing.T) {
	type user struct{}
	authenticate := func(ctx context.Context) (context.Context, error) {
		token, err := auth.AuthFromMD(ctx, "bearer")
		return context.WithValue(ctx, user{}, token), err
	}
	bearer := func(token string) oauth.TokenSource {
		return oauth.TokenSource{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	}
	overBoth(t, func(t *testing.T, c *cluster) {
		server := c.serve(&hooked{hook: func(ctx context.Context) error {
			if ctx.Value(user{}) != "alice" {
				return status.Error(codes.PermissionDenied, "only for alice")
			}
			return nil
		}}, grpc.UnaryInterceptor(auth.UnaryServerInterceptor(authenticate)), grpc.StreamInterceptor(auth.StreamServerInterceptor(authenticate)))
		wantBoth(t, grpcgo.NewConn(server), codes.Unauthenticated)
		wantBoth(t, grpcgo.NewConn(server), codes.PermissionDenied, grpc.PerRPCCredentials(bearer("bob")))
		wantBoth(t, grpcgo.NewConn(server, grpc.WithPerRPCCredentials(bearer("alice"))), codes.OK)
	})
}

func TestRecovery(t *testing.T) {
	handler := recovery.WithRecoveryHandler(func(cause any) error { return status.Errorf(codes.DataLoss, "%v", cause) })
	overBoth(t, func(t *testing.T, c *cluster) {
		server := c.serve(&hooked{hook: func(context.Context) error { panic("oh") }},
			grpc.ChainUnaryInterceptor(recovery.UnaryServerInterceptor(handler)), grpc.ChainStreamInterceptor(recovery.StreamServerInterceptor(handler)))
		wantBoth(t, grpcgo.NewConn(server), codes.DataLoss)
	})
}

func TestRetry(t *testing.T) {
	overBoth(t, func(t *testing.T, c *cluster) {
		var calls atomic.Int32
		server := c.serve(&hooked{hook: func(ctx context.Context) error {
			if calls.Add(1); !slices.Contains(metadata.ValueFromIncomingContext(ctx, retry.AttemptMetadataKey), "2") {
				return status.Error(codes.Unavailable, "not yet")
			}
			return nil
		}})
		options := []retry.CallOption{retry.WithMax(4), retry.WithBackoff(retry.BackoffLinear(time.Millisecond))}
		conn := grpcgo.NewConn(server, grpc.WithUnaryInterceptor(retry.UnaryClientInterceptor(options...)), grpc.WithStreamInterceptor(retry.StreamClientInterceptor(options...)))
		if wantBoth(t, conn, codes.OK); calls.Load() != 6 {
			t.Errorf("the handlers ran %d times", calls.Load())
		}
		wantBoth(t, conn, codes.Unavailable, retry.Disable())
	})
}

func TestLogging(t *testing.T) {
	overBoth(t, func(t *testing.T, c *cluster) {
		var (
			mu    sync.Mutex
			lines []string
		)
		log := logging.LoggerFunc(func(_ context.Context, _ logging.Level, message string, fields ...any) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, fmt.Sprintln(append([]any{message}, fields...)...))
		})
		server := c.serve(interop.NewTestServer(), grpc.UnaryInterceptor(logging.UnaryServerInterceptor(log)), grpc.StreamInterceptor(logging.StreamServerInterceptor(log)))
		runCases(t.Context(), pb.NewTestServiceClient(grpcgo.NewConn(server,
			grpc.WithUnaryInterceptor(logging.UnaryClientInterceptor(log)), grpc.WithStreamInterceptor(logging.StreamClientInterceptor(log)))))
		mu.Lock()
		defer mu.Unlock()
		for _, want := range [][]string{
			{"finished call", "component server", "method EmptyCall", "peer.address 127.0.0.1:", "grpc.code OK"},
			{"finished call", "component server", "method FullDuplexCall", "bidi_stream", "grpc.code Unknown"},
			{"finished call", "component client", "method UnaryCall", "grpc.code Unknown"},
			{"finished call", "component client", "method StreamingOutputCall", "server_stream", "grpc.code OK"},
		} {
			if !slices.ContainsFunc(lines, func(line string) bool {
				return !slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(line, part) })
			}) {
				t.Errorf("no line has %q in:\n%s", want, lines)
			}
		}
	})
}
