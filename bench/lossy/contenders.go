//go:build linux

package main

import (
	"context"
	"iter"
	"net"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

const chunkSize = 64 << 10

// A contender's functions run in child processes, and never clean up.
type contender struct {
	// serve listens at the job's address, and returns the port that it got as well.
	serve func(rig.Job) string
	// dial returns two ways to use one connection. Download reports each chunk's size, for ever.
	dial func(rig.Job) (_ rig.EchoFunc, download func(got func(int)))
}

var contenders = map[string]contender{"rpcgen": {serveRPCGen, dialRPCGen}, "grpc": {serveGRPC, dialGRPC}}

// Store has the small calls and the bulk transfer.
//
//rpcgen:service
type Store interface {
	// Echo returns its argument.
	Echo(ctx context.Context, payload []byte) ([]byte, error)
	// Download never ends.
	Download(ctx context.Context) iter.Seq2[[]byte, error]
}

type store struct{}

func (store) Echo(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }

func (store) Download(context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for chunk, more := make([]byte, chunkSize), true; more; {
			more = yield(chunk, nil)
		}
	}
}

func serveRPCGen(j rig.Job) string {
	node := echo.NewNode(j)
	RegisterStore(node, store{}, rpc.OnLoop)
	rig.Check(node.Listen(j.Addr))
	return node.Addr()
}

func dialRPCGen(j rig.Job) (rig.EchoFunc, func(func(int))) {
	client := NewStoreClient(echo.NewNode(j).Peer(j.Addr))
	return client.Echo, func(got func(int)) {
		for chunk, err := range client.Download(context.Background()) {
			got(len(rig.Must(chunk, err)))
		}
	}
}

var grpcStore = grpc.ServiceDesc{
	ServiceName: "bench.Store",
	Streams: []grpc.StreamDesc{{
		StreamName: "Download", ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) (err error) {
			for chunk := (&echo.Payload{Value: make([]byte, chunkSize)}); err == nil; {
				err = stream.SendMsg(chunk)
			}
			return err
		},
	}},
}

func serveGRPC(j rig.Job) string {
	server := grpc.NewServer(echo.GRPCServerOptions(j, j.Entry.Has(rig.Tuned))...)
	server.RegisterService(&echo.GRPCService, nil)
	server.RegisterService(&grpcStore, nil)
	listener := rig.Must(net.Listen("tcp", j.Addr))
	go func() { rig.Check(server.Serve(listener)) }()
	return listener.Addr().String()
}

func dialGRPC(j rig.Job) (rig.EchoFunc, func(func(int))) {
	conn := echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned))
	return echo.CallGRPC(j, conn), func(got func(int)) {
		stream := rig.Must(conn.NewStream(context.Background(), &grpcStore.Streams[0], "/bench.Store/Download"))
		rig.Check(stream.SendMsg(&echo.Payload{}))
		for {
			var chunk echo.Payload
			rig.Check(stream.RecvMsg(&chunk))
			got(len(chunk.Value))
		}
	}
}
