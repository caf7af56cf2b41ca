package echo

import (
	"context"
	"math"
	"net"
	"runtime"
	"strings"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A Payload is the message of every contender that uses protobuf.
type Payload = wrapperspb.BytesValue

const (
	// The names are those of [Echo], so the bridge can stand in for either end.
	echoServiceName = "echo.Echo"
	UnaryPath       = "/" + echoServiceName + "/Echo"
	StreamPath      = "/" + echoServiceName + "/Stream"
	grpcBufferSize  = 256 << 10
)

// GRPCService is what protoc-gen-go-grpc would describe.
var GRPCService = grpc.ServiceDesc{
	ServiceName: echoServiceName,
	Methods:     UnaryService(func(_ context.Context, p *Payload) (*Payload, error) { return p, nil }).Methods,
	Streams: []grpc.StreamDesc{{
		StreamName: "Stream", ClientStreams: true, ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) (err error) {
			var p Payload
			for err == nil {
				if err = stream.RecvMsg(&p); err == nil {
					err = stream.SendMsg(&p)
				}
			}
			return err
		},
	}},
}

// grpcWindow has room for all the calls in flight.
func grpcWindow(w rig.Workload) int32 {
	return int32(min(32<<20+int64(w.Bytes+16)*int64(w.InFlight), math.MaxInt32))
}

// GRPCServerOptions and GRPCDialOptions keep the default flow control unless wide is set.
func GRPCServerOptions(j rig.Job, wide bool) []grpc.ServerOption {
	options := []grpc.ServerOption{grpc.Creds(credentials.NewTLS(j.TLS())), grpc.MaxRecvMsgSize(math.MaxInt32)}
	if wide {
		options = append(options, grpc.StaticConnWindowSize(grpcWindow(j.Load)), grpc.StaticStreamWindowSize(grpcWindow(j.Load)))
	}
	if j.Entry.Has(rig.Tuned) {
		options = append(options, grpc.ReadBufferSize(grpcBufferSize), grpc.WriteBufferSize(grpcBufferSize),
			grpc.NumStreamWorkers(uint32(max(j.Load.InFlight, runtime.NumCPU()))))
	}
	if j.Entry.Has(rig.Telemetry) {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(grpcTelemetry()...)))
	}
	if j.Entry.Has(rig.Inspect) {
		options = append(options, grpc.UnaryInterceptor(inspectGRPC))
	}
	return options
}

func StartGRPC(j rig.Job, wide bool, service *grpc.ServiceDesc, more ...grpc.ServerOption) string {
	server := grpc.NewServer(append(GRPCServerOptions(j, wide), more...)...)
	server.RegisterService(service, nil)
	listener := rig.Must(net.Listen("tcp", j.AnyPort()))
	go func() { rig.Check(server.Serve(listener)) }()
	return listener.Addr().String()
}

func GRPCDialOptions(j rig.Job, wide bool) []grpc.DialOption {
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(j.TLS())),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithNoProxy(),
	}
	if wide {
		options = append(options, grpc.WithStaticConnWindowSize(grpcWindow(j.Load)), grpc.WithStaticStreamWindowSize(grpcWindow(j.Load)))
	}
	if j.Entry.Has(rig.Tuned) {
		options = append(options, grpc.WithReadBufferSize(grpcBufferSize), grpc.WithWriteBufferSize(grpcBufferSize))
	}
	if j.Entry.Has(rig.Telemetry) {
		options = append(options, grpc.WithStatsHandler(otelgrpc.NewClientHandler(grpcTelemetry()...)))
	}
	return options
}

func ConnectGRPC(j rig.Job, wide bool, more ...grpc.DialOption) *grpc.ClientConn {
	if !strings.HasPrefix(j.Addr, rig.Loopback+":") {
		more = append(more, grpc.WithAuthority(rig.Loopback)) // the name on the certificate
	}
	return rig.Must(grpc.NewClient("passthrough:///"+j.Addr, append(GRPCDialOptions(j, wide), more...)...))
}

func ServeGRPC(j rig.Job) string {
	service := &GRPCService
	if j.Entry.Has(rig.Metadata) {
		service = UnaryService(checkGRPCTenant)
	}
	return StartGRPC(j, j.Entry.Has(rig.Tuned), service)
}

// UnaryService serves handle at [UnaryPath].
func UnaryService[M any](handle func(context.Context, *M) (*M, error)) *grpc.ServiceDesc {
	return &grpc.ServiceDesc{ServiceName: echoServiceName, Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request := new(M)
			if err := decode(request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return handle(ctx, request)
			}
			return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: UnaryPath}, func(ctx context.Context, request any) (any, error) {
				return handle(ctx, request.(*M))
			})
		},
	}}}
}

func DialGRPC(j rig.Job) rig.EchoFunc {
	return CallGRPC(j, ConnectGRPC(j, j.Entry.Has(rig.Tuned)))
}

func CallGRPC(j rig.Job, conn *grpc.ClientConn) rig.EchoFunc {
	labelled := j.Entry.Has(rig.Metadata)
	return func(ctx context.Context, request []byte) ([]byte, error) {
		if labelled {
			ctx = withGRPCTenant(ctx)
		}
		var reply Payload
		err := conn.Invoke(ctx, UnaryPath, &Payload{Value: request}, &reply)
		return reply.Value, err
	}
}
