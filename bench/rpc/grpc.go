package main

import (
	"context"
	"math"
	"net"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A payload is the message of every contender that uses protobuf.
type payload = wrapperspb.BytesValue

const (
	echoServiceName = "bench.Echo"
	unaryPath       = "/" + echoServiceName + "/Unary"
	streamPath      = "/" + echoServiceName + "/Stream"
	grpcBufferSize  = 256 << 10
)

// grpcService is what protoc-gen-go-grpc would describe, without the interceptor checks.
var grpcService = grpc.ServiceDesc{
	ServiceName: echoServiceName,
	Methods: []grpc.MethodDesc{{
		MethodName: "Unary",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var p payload
			return &p, decode(&p)
		},
	}},
	Streams: []grpc.StreamDesc{{
		StreamName: "Stream", ClientStreams: true, ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) (err error) {
			var p payload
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
func grpcWindow(w workload) int32 {
	return int32(min(32<<20+int64(w.Bytes+16)*int64(w.InFlight), math.MaxInt32))
}

// startGRPC and connectGRPC keep the default flow control unless wide is set.
func startGRPC(j job, wide bool) string {
	options := []grpc.ServerOption{grpc.Creds(credentials.NewTLS(j.tls())), grpc.MaxRecvMsgSize(math.MaxInt32)}
	if wide {
		options = append(options, grpc.StaticConnWindowSize(grpcWindow(j.Load)), grpc.StaticStreamWindowSize(grpcWindow(j.Load)))
	}
	if j.Entry.has(tuned) {
		options = append(options, grpc.ReadBufferSize(grpcBufferSize), grpc.WriteBufferSize(grpcBufferSize),
			grpc.NumStreamWorkers(uint32(max(j.Load.InFlight, runtime.NumCPU()))))
	}
	server := grpc.NewServer(options...)
	server.RegisterService(&grpcService, nil)
	listener := must(net.Listen("tcp", anyLocalPort))
	go func() { check(server.Serve(listener)) }()
	return listener.Addr().String()
}

func connectGRPC(j job, wide bool) *grpc.ClientConn {
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(j.tls())),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithNoProxy(),
	}
	if wide {
		options = append(options, grpc.WithStaticConnWindowSize(grpcWindow(j.Load)), grpc.WithStaticStreamWindowSize(grpcWindow(j.Load)))
	}
	if j.Entry.has(tuned) {
		options = append(options, grpc.WithReadBufferSize(grpcBufferSize), grpc.WithWriteBufferSize(grpcBufferSize))
	}
	return must(grpc.NewClient("passthrough:///"+j.Addr, options...))
}

func serveGRPC(j job) string { return startGRPC(j, j.Entry.has(tuned)) }

func dialGRPC(j job) echoFunc {
	conn := connectGRPC(j, j.Entry.has(tuned))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		var reply payload
		err := conn.Invoke(ctx, unaryPath, &payload{Value: request}, &reply)
		return reply.Value, err
	}
}

// A stream always has wide windows, so that one goroutine can both send and receive.
func serveGRPCStream(j job) string { return startGRPC(j, true) }

// driveGRPCStream is the fastest that gRPC gets: replies come in order, so calls
// need no numbers, and they have no deadlines or errors of their own.
func driveGRPCStream(j job, slots []slot) {
	stream := must(connectGRPC(j, true).NewStream(context.Background(), &grpcService.Streams[0], streamPath))
	go func() {
		send := func(s *slot) { check(stream.SendMsg(&payload{Value: s.request})) }
		for i := range slots {
			send(&slots[i])
		}
		var reply payload
		for {
			for i := range slots {
				err := stream.RecvMsg(&reply)
				slots[i].finish(reply.Value, err)
				send(&slots[i])
			}
		}
	}()
}
