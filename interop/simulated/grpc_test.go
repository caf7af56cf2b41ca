package simulated

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// grpcGo has a store behind unary calls, and a stream that echoes.
func grpcGo(w *sim.World) {
	w.Node("server", func(n *sim.Node) {
		server := grpc.NewServer()
		pb.RegisterTestServiceServer(server, &grpcService{table: openTable(n.Disk())})
		listener := must(n.Listen("tcp", ":50051"))
		go func() { w.Errorf("Serve returned %v", server.Serve(listener)) }()
	})
	connect := func() pb.TestServiceClient {
		return pb.NewTestServiceClient(must(grpc.NewClient("passthrough:///server:50051",
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return w.DialContext(ctx, "tcp", address)
			}),
			grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))))
	}
	readAndWrite(w, func(*rpc.Node) storeFunc {
		service := connect()
		return func(ctx context.Context, c Command) (Result, error) {
			reply, err := service.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(c.Key + "=" + c.Value)}})
			return Result{Value: string(reply.GetPayload().GetBody())}, err
		}
	})
	client(w, "carol", func(ctx context.Context, _ *rpc.Node) error {
		for service := connect(); ; time.Sleep(retryPause) {
			err := echoStream(ctx, service)
			if code := status.Code(err); code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Canceled {
				return err
			}
		}
	})
	w.Chaos(sim.AllFaults)
}

const streamItems = 6

// item is large enough for a stream's items to overflow HTTP/2's first window.
func item(number int) []byte { return bytes.Repeat(fmt.Append(nil, "item ", number), number*1000) }

// echoStream checks that the items come back whole and in order, and all of them if the stream ends well.
func echoStream(ctx context.Context, service pb.TestServiceClient) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	stream, err := service.FullDuplexCall(ctx)
	if err != nil {
		return err
	}
	go func() {
		for i := range streamItems {
			if stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: item(i)}}) != nil {
				return // Recv says why
			}
		}
		check(stream.CloseSend())
	}()
	for i := 0; ; i++ {
		switch reply, err := stream.Recv(); {
		case errors.Is(err, io.EOF) && i == streamItems:
			return nil
		case err != nil:
			return fmt.Errorf("after %d items: %w", i, err)
		case !bytes.Equal(reply.GetPayload().GetBody(), item(i)):
			return fmt.Errorf("item %d came back as %.20q", i, reply.GetPayload().GetBody())
		}
	}
}

type grpcService struct {
	pb.UnimplementedTestServiceServer
	table *table
}

func (s *grpcService) UnaryCall(_ context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	key, value, _ := strings.Cut(string(request.GetPayload().GetBody()), "=")
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: []byte(s.table.do(Command{key, value}).Value)}}, nil
}

func (*grpcService) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: request.GetPayload()})
		}
		if err != nil {
			return err
		}
	}
}
