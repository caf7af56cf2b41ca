package grpcgo

import (
	"context"
	"errors"
	"iter"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func twice[T any](v T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if yield(v, nil) {
			yield(v, nil)
		}
	}
}

func TestRPCGensStubsCallAGRPCService(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	server := c.serve(interop.NewTestServer())
	request, client := &pb.SimpleRequest{ResponseSize: 3}, grpc_testingrpc.NewTestServiceClient(server)
	want := func(style string, reply *pb.SimpleResponse, err error) {
		if err != nil || len(reply.GetPayload().GetBody()) != 3 {
			t.Errorf("%s: got %v, %v", style, reply, err)
		}
	}
	labelled, received := rpc.ResponseMetadata(rpc.WithMetadata(ctx, "x-grpc-test-echo-initial", "hello"))
	reply, err := client.UnaryCall(labelled, request)
	if want("sync", reply, err); received().Get("x-grpc-test-echo-initial") != "hello" {
		t.Errorf("the response's metadata is %v", received())
	}
	reply, err = grpc_testingrpc.NewTestServiceFuture(server).UnaryCall(ctx, request).Await(ctx)
	want("future", reply, err)
	done := make(chan struct{})
	grpc_testingrpc.NewTestServiceAsync(server).UnaryCall(ctx, request, func(reply *pb.SimpleResponse, err error) {
		want("async", reply, err)
		close(done)
	})
	<-done
	for _, r := range must(grpc_testingrpc.NewTestServiceBroadcast(c.node().Group(server.Addr())).UnaryCall(ctx, request).Quorum(ctx, 1)) {
		want("broadcast", r.Value, nil)
	}

	ask, items := &pb.StreamingOutputCallRequest{ResponseParameters: []*pb.ResponseParameters{{Size: 1}, {Size: 2}}}, 0
	for _, stream := range []iter.Seq2[*pb.StreamingOutputCallResponse, error]{client.StreamingOutputCall(ctx, ask), client.FullDuplexCall(ctx, twice(ask))} {
		for item, err := range stream {
			items += len(must(item, err).Payload.Body)
		}
	}
	sum := must(client.StreamingInputCall(ctx, twice(&pb.StreamingInputCallRequest{Payload: &pb.Payload{Body: []byte("tea")}})))
	_, err = client.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.NotFound), Message: "no tea"}})
	if items != 9 || sum.AggregatedPayloadSize != 6 || rpc.CodeOf(err) != rpc.NotFound || rpc.NotExecuted(err) {
		t.Errorf("got %d bytes down, %v up, and the error %v", items, sum, err)
	}
}

// A relay is a service of rpcgen's that passes each call on.
type relay struct {
	*grpc_testingrpc.TestServiceClient
}

func (relay) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	check(errors.Join(rpc.AddResponseMetadata(ctx, "h", rpc.RequestMetadata(ctx).Get("k")), rpc.SendResponseMetadata(ctx), rpc.AddResponseMetadata(ctx, "t", "2")))
	return nil, rpc.Errorf(rpc.NotFound, "no tea")
}

func TestAGRPCClientCallsAServiceOfRPCGens(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	node := c.node()
	grpc_testingrpc.RegisterTestService(node, relay{grpc_testingrpc.NewTestServiceClient(c.serve(interop.NewTestServer()))}, rpc.OnLoop)
	check(node.Listen("127.0.0.1:0"))
	client := pb.NewTestServiceClient(grpcgo.NewConn(c.node().Peer(node.Addr())))
	for _, run := range []func(context.Context, pb.TestServiceClient, ...grpc.CallOption){
		interop.DoLargeUnaryCall, interop.DoClientStreaming, interop.DoServerStreaming, interop.DoPingPong, interop.DoEmptyStream,
		interop.DoCancelAfterFirstResponse, interop.DoStatusCodeAndMessage,
	} {
		run(ctx, client)
	}
	var header, trailer metadata.MD
	_, err := client.EmptyCall(metadata.AppendToOutgoingContext(ctx, "k", "1"), nil, grpc.Header(&header), grpc.Trailer(&trailer))
	if !errors.Is(err, status.Error(codes.NotFound, "no tea")) || header.Get("h")[0] != "1" || len(trailer) != 1 || trailer.Get("t")[0] != "2" {
		t.Errorf("got %v, with %v and %v", err, map[string][]string(header), map[string][]string(trailer))
	}
}

func TestAGRPCServiceCanBeMountedAgain(t *testing.T) {
	node, server, listener := newCluster(t).node(), grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	registrar := grpcgo.NewRegistrar(node)
	pb.RegisterTestServiceServer(registrar, interop.NewTestServer())
	check(grpcbridge.Mount(server, node, registrar.Exports()))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	runCases(t.Context(), pb.NewTestServiceClient(conn))
}

func TestTheCommandLineReachesAGRPCService(t *testing.T) {
	c, key := newCluster(t), filepath.Join(t.TempDir(), "cluster.key")
	check(c.key.Save(key))
	addr := c.serve(interop.NewTestServer()).Addr()
	for want, args := range map[string][]string{
		"FullDuplexCall": {"list", addr},
		"response_size":  {"describe", addr, "TestService/UnaryCall"},
		"AAAA":           {"call", addr, "TestService/StreamingOutputCall", `{"responseParameters": [{"size": 3}]}`},
	} {
		command := exec.CommandContext(t.Context(), "go", append([]string{"tool", "rpcgen"}, args...)...)
		command.Env = append(os.Environ(), "RPCGEN_KEY="+key)
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("%v: %v\n%s", args, err, output)
		}
	}
}
