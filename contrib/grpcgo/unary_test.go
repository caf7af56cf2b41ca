package grpcgo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestErrorsArriveAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		detailed := must(status.New(codes.NotFound, "no tea").WithDetails(wrapperspb.String("shelf 3"))).Err()
		failures := []error{
			detailed, fmt.Errorf("get: %w", detailed), errors.New("plain"), io.EOF, context.Canceled, fmt.Errorf("slow: %w", context.DeadlineExceeded),
			status.Error(codes.Aborted, ""), status.Error(codes.Code(99), "\t☺\n%"), status.Error(codes.Internal, "Internal: twice"), errors.New("Unknown: user"), nil,
		}
		r.unary = func(_ context.Context, q *request) (*response, error) { return nil, failures[q.ResponseSize] }
		client := r.start()
		for i, sent := range failures {
			reply, err := client.UnaryCall(r.ctx, &request{ResponseSize: int32(i)})
			r.note("client", reply == nil, fmt.Sprintf("%T", err), err, status.Convert(err).Details(), errors.Is(err, sent))
		}
		_, err := client.EmptyCall(r.ctx, nil)
		r.note("left out", err)
		for _, path := range []string{"/grpc.testing.TestService/Other", "/no.Such/Method", "nonsense"} {
			r.note("unknown", status.Code(r.conn.Invoke(r.ctx, path, new(request), new(response))))
		}
	})
}

func TestMetadataTravelsAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		r.dialOptions = []grpc.DialOption{grpc.WithUserAgent("shop/1"), grpc.WithAuthority("store.example")}
		r.unary = func(ctx context.Context, q *request) (*response, error) {
			md, _ := metadata.FromIncomingContext(ctx)
			method, _ := grpc.Method(ctx)
			_, forwarded := metadata.FromOutgoingContext(ctx)
			r.note("server", md, md["user-agent"], md[":authority"], md["content-type"], method, forwarded)
			if q.ResponseSize&1 != 0 {
				r.note("server", grpc.SetHeader(ctx, metadata.Pairs("h", "1", "content-type", "mine")), grpc.SetHeader(ctx, metadata.Pairs("h", "2")))
			}
			if q.ResponseSize&2 != 0 {
				r.note("server", grpc.SendHeader(ctx, metadata.Pairs("sent-bin", "\x00\xff")), status.Code(grpc.SendHeader(ctx, nil)), status.Code(grpc.SetHeader(ctx, metadata.Pairs("late", "1"))))
			}
			r.note("server", grpc.SetTrailer(ctx, metadata.Pairs("t", "1", "h", "3")), grpc.SetTrailer(ctx, metadata.Pairs("t", "")))
			if q.ResponseSize&4 != 0 {
				return nil, status.Error(codes.Aborted, "no")
			}
			return new(response), nil
		}
		client := r.start()
		ctx := metadata.NewOutgoingContext(r.ctx, metadata.Pairs("k", "1", "raw-bin", "\x00\n", "te", "x", "user-agent", "forged", ":authority", "forged"))
		ctx = metadata.AppendToOutgoingContext(ctx, "K", "2", "empty", "")
		for steps := range int32(8) {
			header, trailer := metadata.Pairs("stale", "1"), metadata.Pairs("stale", "1")
			_, err := client.UnaryCall(ctx, &request{ResponseSize: steps}, grpc.Header(&header), grpc.Trailer(&trailer))
			r.note("client", err, header, header["content-type"], trailer)
		}
		for _, bad := range [][]string{{"k", "\n"}, {"a b", "v"}, {"", "v"}} {
			_, err := client.UnaryCall(metadata.AppendToOutgoingContext(r.ctx, bad...), nil)
			r.note("invalid", err)
		}
	})
}

func TestAHandlersContextIsAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		contexts := make(chan context.Context)
		r.unary = func(ctx context.Context, q *request) (*response, error) {
			derived, cancel := context.WithCancel(ctx)
			context.AfterFunc(derived, cancel)
			if contexts <- derived; q.FillUsername {
				<-ctx.Done()
			}
			return nil, ctx.Err()
		}
		client := r.start()
		call := func(ctx context.Context, waits bool, meanwhile func()) {
			done := make(chan error)
			var caller peer.Peer
			go func() {
				_, err := client.UnaryCall(ctx, &request{FillUsername: waits}, grpc.Peer(&caller))
				done <- err
			}()
			served := <-contexts
			meanwhile()
			<-served.Done()
			_, limited := served.Deadline()
			p, _ := peer.FromContext(served)
			r.note("call", <-done, served.Err(), limited, p.Addr.(*net.TCPAddr).IP, p.LocalAddr.String() == caller.Addr.String())
		}
		call(r.ctx, false, func() {})
		ctx, cancel := context.WithTimeout(r.ctx, time.Hour)
		call(ctx, true, cancel)
		_, err := client.UnaryCall(ctx, nil)
		r.note("cancelled before", err)
		ctx, cancel = context.WithTimeout(r.ctx, -1)
		defer cancel()
		_, err = client.UnaryCall(ctx, nil)
		r.note("expired before", err)
	})
}

func TestSizeLimitsAreThoseOfGRPC(t *testing.T) {
	for name, options := range map[string][]grpc.ServerOption{"default": nil, "chosen": {grpc.MaxRecvMsgSize(5 << 20), grpc.MaxSendMsgSize(2000)}} {
		t.Run(name, func(t *testing.T) {
			compare(t, func(r *trial) {
				r.serverOptions, r.unmountable = options, options != nil
				r.unary = func(_ context.Context, q *request) (*response, error) {
					return &response{Payload: payload(int(q.ResponseSize))}, nil
				}
				client := r.start()
				try := func(up, down int, options ...grpc.CallOption) {
					_, err := client.UnaryCall(r.ctx, &request{Payload: payload(up), ResponseSize: int32(down)}, options...)
					r.note("client", status.Code(err))
				}
				try(4<<20, 0)
				try(0, 4<<20)
				try(0, 4<<20, grpc.MaxCallRecvMsgSize(5<<20))
				try(0, 100, grpc.MaxCallRecvMsgSize(100))
				try(100, 0, grpc.MaxCallSendMsgSize(100))
				try(96, 96, grpc.MaxCallSendMsgSize(102), grpc.MaxCallRecvMsgSize(100))
			})
		})
	}
}

func TestAnEmptyResponseAfterALargeOne(t *testing.T) {
	compare(t, func(r *trial) {
		client := r.start()
		for _, p := range []*pb.Payload{payload(5000), nil} {
			reply, err := client.UnaryCall(r.ctx, &request{Payload: p})
			r.note("client", len(reply.GetPayload().GetBody()), err)
		}
	})
}

func TestAResponseThatCannotBeSentKeepsItsTrailer(t *testing.T) {
	compare(t, func(r *trial) {
		r.serverOptions = []grpc.ServerOption{grpc.MaxSendMsgSize(10)}
		r.unary = func(ctx context.Context, _ *request) (*response, error) {
			return &response{Payload: payload(20)}, grpc.SetTrailer(ctx, metadata.Pairs("t", "1"))
		}
		var trailer metadata.MD
		_, err := r.start().UnaryCall(r.ctx, nil, grpc.Trailer(&trailer))
		r.note("client", status.Code(err), trailer)
	})
}

func TestMessagesOfOtherTypes(t *testing.T) {
	compare(t, func(r *trial) {
		r.unary = func(_ context.Context, q *request) (*response, error) {
			if q.FillUsername {
				return &response{Username: "\xff"}, nil
			}
			return &response{Hostname: "host"}, nil
		}
		r.start()
		dynamic, used := dynamicpb.NewMessage(new(response).ProtoReflect().Descriptor()), &response{Username: "stale"}
		r.note("dynamic", r.conn.Invoke(r.ctx, unaryPath, new(pb.Empty), dynamic), dynamic.Get(dynamic.Descriptor().Fields().ByName("hostname")))
		r.note("used", r.conn.Invoke(r.ctx, unaryPath, new(request), used), used.Username, used.Hostname)
		r.note("nil", r.conn.Invoke(r.ctx, unaryPath, nil, used))
		r.note("no message", status.Code(r.conn.Invoke(r.ctx, unaryPath, "text", used)), status.Code(r.conn.Invoke(r.ctx, unaryPath, new(request), "text")))
		r.note("no encoding", status.Code(r.conn.Invoke(r.ctx, unaryPath, &request{FillUsername: true}, used)))
		r.note("no decoding", status.Code(r.conn.Invoke(r.ctx, unaryPath, &response{OauthScope: "\x7f\x7f"}, used)))
	})
}

type token struct {
	trial *trial
	value string
	err   error
}

func (token) RequireTransportSecurity() bool { return false }

func (t token) GetRequestMetadata(ctx context.Context, audience ...string) (map[string]string, error) {
	info, _ := credentials.RequestInfoFromContext(ctx)
	t.trial.note("credentials", audience, info.Method, info.AuthInfo != nil)
	return map[string]string{"Authorization": t.value}, t.err
}

func TestCredentialsAreAskedAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		r.dialOptions = []grpc.DialOption{grpc.WithAuthority("store.example:443"), grpc.WithPerRPCCredentials(token{r, "shared", nil})}
		r.serverOptions = []grpc.ServerOption{grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
			if r.note("tap", info.FullMethodName, info.Header); len(info.Header["authorization"]) < 2 {
				return nil, errors.New("one is not enough")
			}
			return ctx, nil
		})}
		client := r.start()
		_, err := client.UnaryCall(r.ctx, nil)
		r.note("client", err)
		for _, failure := range []error{nil, errors.New("no"), status.Error(codes.Unavailable, "later"), status.Error(codes.NotFound, "not theirs to say")} {
			_, err := client.UnaryCall(r.ctx, nil, grpc.PerRPCCredentials(token{r, "own", failure}))
			r.note("client", status.Code(err))
		}
	})
}

type ownOption struct {
	grpc.EmptyCallOption
	name string
}

type wrappedOption struct{ grpc.CallOption }

func TestInterceptorsRunAsOnGRPC(t *testing.T) {
	type key struct{}
	compare(t, func(r *trial) {
		server := func(name string) grpc.UnaryServerInterceptor {
			return func(ctx context.Context, q any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				r.note("order", name, info.FullMethod, info.Server == &r.script, fmt.Sprintf("%T", q), ctx.Value(key{}))
				return next(context.WithValue(ctx, key{}, name), q)
			}
		}
		serverStream := func(name string) grpc.StreamServerInterceptor {
			return func(impl any, s grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
				method, _ := grpc.MethodFromServerStream(s)
				r.note("order", name, *info, method)
				return next(impl, s)
			}
		}
		client := func(name string) grpc.UnaryClientInterceptor {
			return func(ctx context.Context, path string, q, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, options ...grpc.CallOption) error {
				if r.note("order", name, path, len(options), strings.HasPrefix(cc.Target(), "passthrough:///127.0.0.1:")); name == "first" && path == unaryPath {
					_, err := pb.NewTestServiceClient(cc).EmptyCall(ctx, nil)
					r.note("order", err)
				}
				return next(ctx, path, q, reply, cc, options...)
			}
		}
		r.serverOptions = []grpc.ServerOption{
			grpc.ChainUnaryInterceptor(server("b"), server("c")), grpc.UnaryInterceptor(server("a")),
			grpc.ChainStreamInterceptor(serverStream("e")), grpc.StreamInterceptor(serverStream("d")),
		}
		r.dialOptions = []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(client("second")), grpc.WithUnaryInterceptor(client("first")),
			grpc.WithDefaultCallOptions(ownOption{name: "mine"}, grpc.OnFinish(func(err error) { r.note("finished", err) })),
			grpc.WithStreamInterceptor(func(ctx context.Context, sd *grpc.StreamDesc, cc *grpc.ClientConn, path string, next grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
				r.note("order", sd.StreamName, path, len(options))
				return next(ctx, sd, cc, path, options...)
			}),
		}
		stub := r.start()
		var first, second metadata.MD
		_, err := stub.UnaryCall(r.ctx, nil, wrappedOption{grpc.Header(&first)}, &grpc.HeaderCallOption{HeaderAddr: &second}, &ownOption{})
		r.note("order", err, first != nil, second != nil)
		stream := must(stub.FullDuplexCall(r.ctx))
		check(stream.CloseSend())
		r.note("order", stream.RecvMsg(new(item)))
	})
}

func TestClosingAConnEndsItsCalls(t *testing.T) {
	compare(t, func(r *trial) {
		running := make(chan context.Context, 2)
		wait := func(ctx context.Context) error {
			running <- ctx
			<-ctx.Done()
			return ctx.Err()
		}
		r.unary = func(ctx context.Context, _ *request) (*response, error) { return nil, wait(ctx) }
		r.both = func(s bothStream) error { return wait(s.Context()) }
		client, done := r.start(), make(chan error)
		stream := must(client.FullDuplexCall(r.ctx))
		go func() {
			_, err := client.UnaryCall(r.ctx, nil)
			done <- err
		}()
		first, second := <-running, <-running
		r.note("close", r.conn.Close(), r.conn.Close())
		<-first.Done()
		<-second.Done()
		// grpc-go has either code, by a race.
		ended := func(err error) bool {
			return status.Code(err) == codes.Canceled || status.Code(err) == codes.Unavailable
		}
		r.note("open", ended(<-done), ended(stream.RecvMsg(new(item))))
		_, err := client.UnaryCall(r.ctx, nil)
		_, streamErr := client.FullDuplexCall(r.ctx)
		r.note("later", err, streamErr)
	})
}
