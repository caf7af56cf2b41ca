package main

import (
	"context"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A carrier is what runs the client and the server that protoc-gen-go-grpc has generated for gRPC's own benchmarks.
type carrier struct {
	options []string
	serve   func(rig.Job, func(grpc.ServiceRegistrar)) (addr string)
	connect func(rig.Job) grpc.ClientConnInterface
}

var (
	onGRPC = carrier{
		options: []string{rig.Deadline, rig.Metadata, rig.Tuned},
		serve: func(j rig.Job, register func(grpc.ServiceRegistrar)) string {
			server := grpc.NewServer(echo.GRPCServerOptions(j, j.Entry.Has(rig.Tuned))...)
			register(server)
			listener := rig.Must(net.Listen("tcp", rig.AnyLocalPort))
			go func() { rig.Check(server.Serve(listener)) }()
			return listener.Addr().String()
		},
		connect: func(j rig.Job) grpc.ClientConnInterface { return echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned)) },
	}
	onAdapters = carrier{
		options: []string{rig.Deadline, rig.Metadata, rig.TCP},
		serve: func(j rig.Job, register func(grpc.ServiceRegistrar)) string {
			return echo.Serve(j, func(node *rpc.Node, _ rpc.Mode) { register(grpcgo.NewRegistrar(node)) })
		},
		connect: func(j rig.Job) grpc.ClientConnInterface {
			_, peer := connectNode(j)
			return grpcgo.NewConn(peer)
		},
	}
)

func (c carrier) contender(about string) rig.Contender {
	return rig.Contender{About: about, Options: c.options, Serve: func(j rig.Job) string {
		return c.serve(j, func(r grpc.ServiceRegistrar) { pb.RegisterBenchmarkServiceServer(r, &generatedServer{job: j}) })
	}}
}

func (c carrier) unary(about string) rig.Contender {
	contender := c.contender(about)
	contender.Drive = rig.FromGoroutines(func(j rig.Job) rig.EchoFunc {
		client, labelled := pb.NewBenchmarkServiceClient(c.connect(j)), j.Entry.Has(rig.Metadata)
		return func(ctx context.Context, request []byte) ([]byte, error) {
			reply, err := client.UnaryCall(label(ctx, labelled), &pb.SimpleRequest{Payload: &pb.Payload{Body: request}})
			return reply.GetPayload().GetBody(), err
		}
	})
	return contender
}

func (c carrier) down(about string) rig.Contender {
	contender := c.contender(about)
	contender.Flow = func(j rig.Job, counter *rig.Counter) {
		stream := rig.Must(pb.NewBenchmarkServiceClient(c.connect(j)).StreamingFromServer(streamContext(j), new(pb.SimpleRequest)))
		go func() { rig.Check(countPayloads(stream.Recv, newTally(j, counter))) }()
	}
	return contender
}

func (c carrier) up(about string) rig.Contender {
	contender := c.contender(about)
	contender.Drive = func(j rig.Job, _ []rig.Slot) {
		stream := rig.Must(pb.NewBenchmarkServiceClient(c.connect(j)).StreamingFromClient(streamContext(j)))
		go func() {
			rig.Check(sendPayloads(j, func(p *pb.Payload) error { return stream.Send(&pb.SimpleRequest{Payload: p}) }))
		}()
	}
	return contender
}

func label(ctx context.Context, labelled bool) context.Context {
	if !labelled {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, echo.TenantKey, echo.Tenant, echo.TokenKey, echo.Token)
}

// streamContext lasts as long as the process, with a deadline beyond any sample.
func streamContext(j rig.Job) context.Context {
	ctx := label(context.Background(), j.Entry.Has(rig.Metadata))
	if j.Entry.Has(rig.Deadline) {
		limited, cancel := context.WithTimeout(ctx, time.Hour)
		context.AfterFunc(limited, cancel)
		return limited
	}
	return ctx
}

func sendPayloads(j rig.Job, send func(*pb.Payload) error) error {
	for item, err := range numbered(j.Load.Bytes) {
		if err == nil {
			err = send(&pb.Payload{Body: item})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func countPayloads[M interface{ GetPayload() *pb.Payload }](receive func() (M, error), tally *rig.Tally) error {
	for {
		m, err := receive()
		if err != nil {
			return err
		}
		rig.Check(tally.Add(m.GetPayload().GetBody()))
	}
}

type generatedServer struct {
	pb.UnimplementedBenchmarkServiceServer
	job rig.Job
}

func (s *generatedServer) UnaryCall(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if s.job.Entry.Has(rig.Metadata) && !slices.Contains(metadata.ValueFromIncomingContext(ctx, echo.TenantKey), echo.Tenant) {
		return nil, echo.ErrNoTenant
	}
	return &pb.SimpleResponse{Payload: r.Payload}, nil
}

func (s *generatedServer) StreamingFromServer(_ *pb.SimpleRequest, stream pb.BenchmarkService_StreamingFromServerServer) error {
	return sendPayloads(s.job, func(p *pb.Payload) error { return stream.Send(&pb.SimpleResponse{Payload: p}) })
}

func (s *generatedServer) StreamingFromClient(stream pb.BenchmarkService_StreamingFromClientServer) error {
	return countPayloads(stream.Recv, newTally(s.job, s.job.Arrivals))
}
