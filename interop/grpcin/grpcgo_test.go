package grpcin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The cases report a failure by logging it as fatal, which would end the process.
type panicker struct{ grpclog.LoggerV2 }

func (panicker) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (panicker) Fatalln(args ...any)               { panic(fmt.Sprint(args...)) }
func (panicker) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func init() { grpclog.SetLoggerV2(panicker{grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard)}) }

func dialTestService(t *testing.T, serve server, mode rpc.Mode, options ...grpc.CallOption) *grpc.ClientConn {
	t.Helper()
	addr := serve(t, func(node *rpc.Node) *rpc.Export {
		grpc_testingrpc.RegisterUnimplementedService(node, hiddenService{}, mode)
		return grpc_testingrpc.RegisterTestService(node, testService{}, mode)
	})
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(options...))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// These are the functions that grpc-go's interop client picks from by its flag -test_case.
var cases = map[string]func(context.Context, pb.TestServiceClient, ...grpc.CallOption){
	"empty_unary":                 interop.DoEmptyUnaryCall,
	"large_unary":                 interop.DoLargeUnaryCall,
	"client_streaming":            interop.DoClientStreaming,
	"server_streaming":            interop.DoServerStreaming,
	"ping_pong":                   interop.DoPingPong,
	"empty_stream":                interop.DoEmptyStream,
	"custom_metadata":             interop.DoCustomMetadata,
	"status_code_and_message":     interop.DoStatusCodeAndMessage,
	"special_status_message":      interop.DoSpecialStatusMessage,
	"cancel_after_begin":          interop.DoCancelAfterBegin,
	"cancel_after_first_response": interop.DoCancelAfterFirstResponse,
	"timeout_on_sleeping_server":  interop.DoTimeoutOnSleepingServer,
}

// intercepting makes the bridge decode every message.
var intercepting = []grpc.ServerOption{
	grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		return next(ctx, request)
	}),
	grpc.StreamInterceptor(func(service any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return next(service, struct{ grpc.ServerStream }{s})
	}),
}

func TestInteropCases(t *testing.T) {
	for setting, conn := range map[string]*grpc.ClientConn{
		"Mount/loop":          dialTestService(t, serveMounted(), rpc.OnLoop),
		"Mount/parallel":      dialTestService(t, serveMounted(), rpc.Parallel, grpc.UseCompressor(gzip.Name)),
		"Mount/intercepted":   dialTestService(t, serveMounted(intercepting...), rpc.OnLoop),
		"NewHandler/loop":     dialTestService(t, serveHandler, rpc.OnLoop),
		"NewHandler/parallel": dialTestService(t, serveHandler, rpc.Parallel),
		"NewHandler/gzip":     dialTestService(t, serveHandler, rpc.Parallel, grpc.UseCompressor(gzip.Name)),
	} {
		run := func(name string, do func(context.Context)) {
			t.Run(setting+"/"+name, func(t *testing.T) {
				defer func() {
					if failure := recover(); failure != nil {
						t.Error(failure)
					}
				}()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				do(ctx)
			})
		}
		for name, do := range cases {
			run(name, func(ctx context.Context) { do(ctx, pb.NewTestServiceClient(conn)) })
		}
		run("unimplemented_method", func(ctx context.Context) { interop.DoUnimplementedMethod(ctx, conn) })
		run("unimplemented_service", func(ctx context.Context) { interop.DoUnimplementedService(ctx, pb.NewUnimplementedServiceClient(conn)) })
	}
}

func TestHealthClient(t *testing.T) { eachServer(t, testHealthClient) }

func testHealthClient(t *testing.T, serve server) {
	list, err := grpc_health_v1.NewHealthClient(dialTestService(t, serve, rpc.OnLoop)).List(t.Context(), nil)
	must(t, err)
	if got := list.Statuses; len(got) != 2 || got["grpc.testing.TestService"].GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("got %v", got)
	}
}

func TestReflectionCutsAProtoFileDown(t *testing.T) {
	stream, err := grpc_reflection_v1.NewServerReflectionClient(dialTestService(t, serveHandler, rpc.OnLoop)).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "grpc.testing.TestService"},
	}))
	response, err := stream.Recv()
	must(t, err)
	var set descriptorpb.FileDescriptorSet
	for _, encoded := range response.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := new(descriptorpb.FileDescriptorProto)
		must(t, proto.Unmarshal(encoded, file))
		set.File = append(set.File, file)
	}
	files, err := protodesc.NewFiles(&set)
	must(t, err)
	told := []protoreflect.Name{"TestService", "SimpleRequest", "PayloadType"}
	for _, name := range append(told, "UnimplementedService", "ReconnectParams") {
		if _, err := files.FindDescriptorByName(protoreflect.FullName("grpc.testing").Append(name)); (err == nil) != slices.Contains(told, name) {
			t.Errorf("looking up %s: %v", name, err)
		}
	}
}
