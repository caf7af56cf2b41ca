package grpcbridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	namesake "github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/namesake"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/sample"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func loopback(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// mountOn starts server with the services. The front's connect-go client speaks gRPC to it.
func mountOn(t *testing.T, server *grpc.Server, node *rpc.Node, exports []*rpc.Export, options ...grpcbridge.MountOption) *front {
	t.Helper()
	if err := grpcbridge.Mount(server, node, exports, options...); err != nil {
		t.Fatal(err)
	}
	l := loopback(t)
	go func() { _ = server.Serve(l) }() // a failure shows in the calls
	t.Cleanup(server.Stop)
	return frontAt(t, node, exports[0], l.Addr().String())
}

func mountProbe(t *testing.T, funcs testsvc.Funcs, options ...grpc.ServerOption) *front {
	t.Helper()
	node := frontNode(t, rpc.Logger(slog.New(slog.DiscardHandler)))
	return mountOn(t, grpc.NewServer(options...), node, []*rpc.Export{testsvc.RegisterProbe(node, funcs, rpc.Parallel)})
}

func (f *front) addr() string { return strings.TrimPrefix(f.url, "http://") }

// grpcGo returns a client of grpc-go.
func (f *front) grpcGo(options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+f.addr(), append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}, options...)...)
	f.ok(err)
	f.Cleanup(func() { conn.Close() })
	return conn
}

func grpcEcho(ctx context.Context, conn *grpc.ClientConn, data string, options ...grpc.CallOption) (string, error) {
	var reply blob
	err := conn.Invoke(ctx, "/testsvc.Probe/Echo", wrapperspb.Bytes([]byte(data)), &reply, options...)
	return string(reply.Value), err
}

// A tap shows an interceptor the messages of a stream.
type tap struct {
	grpc.ServerStream
	see func(any) error
}

func (s tap) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.see(m)
}

func (s tap) SendMsg(m any) error {
	if err := s.see(m); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

// tapping shows see every message.
func tapping(see func(any) error) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if err := see(request); err != nil {
				return nil, err
			}
			response, err := next(ctx, request)
			if err != nil {
				return nil, err
			}
			return response, see(response)
		}),
		grpc.StreamInterceptor(func(service any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return next(service, tap{s, see})
		}),
	}
}

func TestMountServesEveryShape(t *testing.T) {
	for name, mode := range map[string]rpc.Mode{"loop": rpc.OnLoop, "parallel": rpc.Parallel} {
		for setting, options := range map[string][]grpc.ServerOption{"bare": nil, "intercepted": tapping(func(any) error { return nil })} {
			t.Run(name+"/"+setting, func(t *testing.T) {
				node := frontNode(t)
				mountOn(t, grpc.NewServer(options...), node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, mode)}).callEveryShape()
			})
		}
	}
}

func TestMountShowsInterceptorsTheMessages(t *testing.T) {
	f := mountProbe(t, testsvc.Funcs{}, tapping(func(message any) error {
		m := message.(proto.Message).ProtoReflect()
		field := m.Descriptor().Fields().ByNumber(1)
		switch data := string(m.Get(field).Bytes()); data {
		case "bad":
			return status.Errorf(codes.InvalidArgument, "a bad %s", m.Descriptor().Name())
		case "fatal":
			panic(data)
		default:
			m.Set(field, protoreflect.ValueOfBytes([]byte(data+"!")))
		}
		return nil
	})...)
	got, err := f.call(t.Context(), "Echo", "a")
	f.ok(err)
	f.same(got, "a!!")
	_, err = f.call(t.Context(), "Echo", "bad")
	f.fails(err, connect.CodeInvalidArgument, "a bad ProbeEchoRequest")

	upload := func(data string) (*connect.Response[blob], error) {
		stream := f.method("Upload").CallClientStream(t.Context())
		_ = stream.Send(wrapperspb.Bytes([]byte(data))) // CloseAndReceive has the cause
		return stream.CloseAndReceive()
	}
	joined, err := upload("b")
	f.ok(err)
	f.same(string(joined.Msg.Value), "b!!")
	_, err = upload("bad")
	f.fails(err, connect.CodeInvalidArgument, "a bad Bytes")
	_, err = upload("fatal")
	f.fails(err, connect.CodeInternal, "panicked")
}

type protoJSON struct{}

func (protoJSON) Name() string                    { return "mountjson" }
func (protoJSON) Marshal(v any) ([]byte, error)   { return protojson.Marshal(v.(proto.Message)) }
func (protoJSON) Unmarshal(b []byte, v any) error { return protojson.Unmarshal(b, v.(proto.Message)) }

func init() { encoding.RegisterCodec(protoJSON{}) }

func TestMountWorksWithAnotherCodec(t *testing.T) {
	node := frontNode(t)
	f := mountOn(t, grpc.NewServer(), node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	request, err := structpb.NewStruct(map[string]any{"name": "soup"})
	f.ok(err)
	var reply structpb.Struct
	f.ok(f.grpcGo().Invoke(t.Context(), "/sample.Menu/Get", request, &reply, grpc.CallContentSubtype(protoJSON{}.Name())))
	f.has(fmt.Sprint(reply.AsMap()), "cents:450")
}

func TestMountTakesParametersBesideAStream(t *testing.T) {
	node := frontNode(t)
	f := mountOn(t, grpc.NewServer(), node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	for key, value := range map[string]string{"rpcgen-request": `{"tip": 7}`, "rpcgen-request-bin": "\x08\x07"} {
		stream, err := f.grpcGo().NewStream(metadata.AppendToOutgoingContext(t.Context(), key, value), &grpc.StreamDesc{ClientStreams: true}, "/sample.Menu/Total")
		f.ok(err)
		f.ok(stream.CloseSend())
		var cents wrapperspb.Int32Value
		f.ok(stream.RecvMsg(&cents))
		f.same(fmt.Sprint(cents.Value), "7")
	}
}

func TestMountMapsMetadata(t *testing.T) {
	proceed := make(chan struct{})
	echo := func(ctx context.Context) error {
		got := rpc.RequestMetadata(ctx)
		return errors.Join(
			rpc.AddResponseMetadata(ctx, "both", strings.Join(got["text"], "+")+got.Get("content-type")+got.Get(":authority")),
			rpc.AddResponseMetadata(ctx, "from", got["grpc-client-addr"][0][:9]+fmt.Sprint(len(got["grpc-client-addr"]))),
			rpc.SendResponseMetadata(ctx),
			rpc.AddResponseMetadata(ctx, "both", "late"),
			rpc.AddResponseMetadata(ctx, "raw-bin", got.Get("raw-bin")))
	}
	f := mountProbe(t, testsvc.Funcs{
		Call: func(ctx context.Context, data []byte) ([]byte, error) {
			if len(data) > 0 {
				return nil, rpc.AddResponseMetadata(ctx, "key", string(data))
			}
			return nil, echo(ctx)
		},
		OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
			err := echo(ctx)
			<-proceed
			yield(nil, errors.Join(err, rpc.Errorf(rpc.Aborted, "the end")))
		},
	})
	ctx := metadata.AppendToOutgoingContext(t.Context(), "text", "a", "text", "b", "raw-bin", "\x00\xff", "grpc-client-addr", "forged")
	check := func(header, trailer metadata.MD) {
		f.same(fmt.Sprint(header["both"], header["from"], trailer["both"], trailer["from"], trailer["raw-bin"]), "[a+b] [127.0.0.11] [late] [] [\x00\xff]")
	}
	var header, trailer metadata.MD
	conn := f.grpcGo()
	_, err := grpcEcho(ctx, conn, "", grpc.Header(&header), grpc.Trailer(&trailer))
	f.ok(err)
	check(header, trailer)

	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/testsvc.Probe/Download")
	f.ok(err)
	f.ok(stream.SendMsg(new(blob)))
	header, err = stream.Header() // waits, while the handler does
	f.ok(err)
	close(proceed)
	f.same(status.Code(stream.RecvMsg(new(blob))).String(), "Aborted")
	check(header, stream.Trailer())

	_, err = f.call(t.Context(), "Echo", "a\r\nb")
	f.fails(err, connect.CodeInternal, "-bin")
}

func TestMountKeepsAStatusWhole(t *testing.T) {
	sent, err := status.New(codes.InvalidArgument, strings.Repeat("long", 1000)).WithDetails(&errdetails.DebugInfo{Detail: strings.Repeat("large", 5000)})
	f := mountProbe(t, testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
		if len(data) > 0 {
			return nil, rpc.Errorf(rpc.NotFound, "\xff%w", testsvc.ErrMissing)
		}
		return nil, sent.Err()
	}})
	f.ok(err)
	conn := f.grpcGo()
	if _, err = grpcEcho(t.Context(), conn, ""); !proto.Equal(status.Convert(err).Proto(), sent.Proto()) {
		t.Errorf("got %.200v", err)
	}
	_, err = grpcEcho(t.Context(), conn, "marked")
	f.has(fmt.Sprint(err, status.Convert(err).Details()), "NotFound desc = \uFFFDmissing", "ErrMissing")
}

func TestMountPassesDeadlineAndCancellation(t *testing.T) {
	started := make(chan context.Context)
	wait := func(ctx context.Context) ([]byte, error) {
		started <- ctx
		<-ctx.Done()
		return nil, ctx.Err()
	}
	f := mountProbe(t, testsvc.Funcs{
		Call:     func(ctx context.Context, _ []byte) ([]byte, error) { return wait(ctx) },
		OnUpload: func(ctx context.Context, _ iter.Seq2[[]byte, error]) ([]byte, error) { return wait(ctx) },
	})
	for _, method := range []string{"Echo", "Upload"} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		failed := make(chan error)
		go func() {
			_, err := f.call(ctx, method, "")
			failed <- err
		}()
		served := <-started
		if deadline, _ := served.Deadline(); time.Until(deadline).Round(10*time.Minute) != time.Hour {
			t.Errorf("the handler's deadline is %v", deadline)
		}
		cancel()
		<-served.Done()
		f.fails(<-failed, connect.CodeCanceled, "")
	}
}

// An endCounter is a stats handler that passes on how each call ended.
type endCounter struct{ ends chan error }

func (endCounter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (endCounter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (endCounter) HandleConn(context.Context, stats.ConnStats)                       {}

func (c endCounter) HandleRPC(_ context.Context, s stats.RPCStats) {
	if end, ok := s.(*stats.End); ok {
		c.ends <- end.Error
	}
}

func TestMountFollowsTheNode(t *testing.T) {
	var intercepted atomic.Int32
	node := frontNode(t, rpc.Limit(rpc.Limits{ConnectionStreams: 1}), rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		intercepted.Add(1)
		return ctx, nil, nil
	}))
	counter, healthy := endCounter{make(chan error, 100)}, health.NewServer()
	server := grpc.NewServer(grpc.StatsHandler(counter))
	healthpb.RegisterHealthServer(server, healthy)
	f := mountOn(t, server, node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.OnLoop)},
		grpcbridge.Health(healthy), grpcbridge.MaxRequestSize(10), grpcbridge.LeaveRunning())
	checks := healthpb.NewHealthClient(f.grpcGo())
	watch, err := checks.Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "testsvc.Probe"})
	f.ok(err)
	hears := func(want string) {
		t.Helper()
		got, err := watch.Recv()
		f.ok(err)
		f.same(got.Status.String(), want)
	}
	hears("SERVING")
	f.probe.Withdraw()
	_, err = f.call(t.Context(), "Echo", "")
	f.fails(err, connect.CodeUnavailable, "withdrawn")
	f.has(fmt.Sprint(<-counter.ends), "withdrawn")
	hears("NOT_SERVING")
	f.probe.Restore()
	hears("SERVING")

	for _, method := range []string{"Echo", "Upload"} {
		_, err = f.call(t.Context(), method, "over the limit")
		f.fails(err, connect.CodeResourceExhausted, "limit of 10 bytes")
	}
	intercepted.Store(0)
	g := f.another()
	chat := g.method("Chat").CallBidiStream(t.Context())
	f.ok(chat.Send(new(blob)))
	_, err = chat.Receive()
	f.ok(err)
	f.fails(g.hold(), connect.CodeResourceExhausted, "limit is 1")
	if intercepted.Load() == 0 {
		t.Error("the node's interceptor saw no call")
	}

	down := make(chan error)
	go func() { down <- node.Shutdown(t.Context()) }()
	hears("NOT_SERVING")
	_, err = f.call(t.Context(), "Echo", "")
	f.fails(err, connect.CodeUnavailable, "shutting down")
	f.ok(chat.CloseRequest())
	if _, err = chat.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("the chat ended with %v", err)
	}
	f.ok(<-down)
	whole, err := checks.Check(t.Context(), new(healthpb.HealthCheckRequest))
	f.ok(err)
	f.same(whole.Status.String(), "SERVING")
}

func TestMountIsDescribedByTheServersReflection(t *testing.T) {
	node, server := frontNode(t), grpc.NewServer()
	reflection.Register(server)
	safe := sample.RegisterSafe(node, sample.Kitchen{}, rpc.OnLoop)
	if err := grpcbridge.Mount(server, node, []*rpc.Export{namesake.RegisterShop(node, namesake.Packer{}, rpc.OnLoop)}); err != nil {
		t.Fatal(err)
	}
	f := mountOn(t, server, node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	f.has(fmt.Sprint(grpcbridge.Mount(server, node, []*rpc.Export{safe, f.probe})), "has a service sample.Menu already")

	describe := func(symbol string) (protoreflect.Descriptor, error) {
		stream, err := reflectionpb.NewServerReflectionClient(f.grpcGo()).ServerReflectionInfo(t.Context())
		f.ok(err)
		f.ok(stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol}}))
		response, err := stream.Recv()
		f.ok(err)
		var set descriptorpb.FileDescriptorSet
		for _, encoded := range response.GetFileDescriptorResponse().GetFileDescriptorProto() {
			set.File = append(set.File, new(descriptorpb.FileDescriptorProto))
			f.ok(proto.Unmarshal(encoded, set.File[len(set.File)-1]))
		}
		files, err := protodesc.NewFiles(&set)
		f.ok(err)
		return files.FindDescriptorByName(protoreflect.FullName(symbol))
	}
	for method, field := range map[string]protoreflect.Name{"sample.Menu.Total": "cents", "sample.Shop.Pack": "inches"} {
		d, err := describe(method)
		f.ok(err)
		if input := d.(protoreflect.MethodDescriptor).Input(); input.Fields().ByName(field) == nil {
			t.Errorf("%s takes a %s without %s", method, input.FullName(), field)
		}
	}
	if _, err := describe("sample.Safe.Open"); err == nil {
		t.Error("reflection describes a service that is not mounted")
	}
}
