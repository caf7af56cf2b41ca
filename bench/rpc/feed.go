package main

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// Feed passes numbered items in one direction, as fast as flow control lets it.
// Their receiver checks and counts them.
//
//rpcgen:service
type Feed interface {
	Down(ctx context.Context) iter.Seq2[[]byte, error]
	Up(ctx context.Context, items iter.Seq2[[]byte, error]) error
	//rpcgen:oneway
	Post(ctx context.Context, item []byte) error
}

func newTally(j rig.Job, c *rig.Counter) *rig.Tally {
	return c.NewTally(j.Load.Bytes, j.Load.InFlight, 1)
}

func numbered(size int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		item := make([]byte, size)
		for n := uint64(1); yield(item, nil); n++ {
			rig.Number(item, n)
		}
	}
}

func count(items iter.Seq2[[]byte, error], tally *rig.Tally) error {
	for item, err := range items {
		if err != nil {
			return err
		}
		rig.Check(tally.Add(item))
	}
	return nil
}

type feed struct {
	size  int
	tally *rig.Tally
}

func (f feed) Down(context.Context) iter.Seq2[[]byte, error] { return numbered(f.size) }

func (f feed) Up(_ context.Context, items iter.Seq2[[]byte, error]) error {
	return count(items, f.tally)
}

func (f feed) Post(_ context.Context, item []byte) error {
	rig.Check(f.tally.Add(item))
	return nil
}

func serveFeed(j rig.Job) string {
	return echo.Serve(j, func(node *rpc.Node, mode rpc.Mode) {
		RegisterFeed(node, feed{j.Load.Bytes, newTally(j, j.Arrivals)}, mode)
	})
}

// useFeed connects, and runs use in the background.
func useFeed(j rig.Job, use func(context.Context, *rpc.Peer) error) {
	node, peer := connectNode(j)
	echo.Start(j, node, func(ctx context.Context) { rig.Check(use(ctx, peer)) })
}

func flowDown(j rig.Job, c *rig.Counter) {
	useFeed(j, func(ctx context.Context, peer *rpc.Peer) error {
		return count(NewFeedClient(peer).Down(ctx), newTally(j, c))
	})
}

func driveUp(j rig.Job, _ []rig.Slot) {
	useFeed(j, func(ctx context.Context, peer *rpc.Peer) error {
		return NewFeedClient(peer).Up(ctx, numbered(j.Load.Bytes))
	})
}

// driveOneWay waits for acknowledgements after each batch, because nothing else holds one-way calls back.
func driveOneWay(j rig.Job, _ []rig.Slot) {
	useFeed(j, func(ctx context.Context, peer *rpc.Peer) error {
		stub, sent := NewFeedClient(peer), 0
		for item, err := range numbered(j.Load.Bytes) {
			rig.Check(err)
			rig.Check(stub.Post(ctx, item))
			if sent++; sent%j.Load.InFlight == 0 {
				rig.Check(peer.Flush(ctx))
			}
		}
		return nil
	})
}

// A grpcStream is either end of one.
type grpcStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func sendGRPC(stream grpcStream, size int) error {
	var p echo.Payload
	for item, err := range numbered(size) {
		if p.Value = item; err == nil {
			err = stream.SendMsg(&p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func countGRPC(stream grpcStream, tally *rig.Tally) error {
	var p echo.Payload
	for {
		if err := stream.RecvMsg(&p); err != nil {
			return err
		}
		rig.Check(tally.Add(p.Value))
	}
}

func serveGRPCFeed(j rig.Job) string {
	return echo.StartGRPC(j, j.Entry.Has(rig.Tuned), &grpc.ServiceDesc{ServiceName: "main.Feed", Streams: []grpc.StreamDesc{
		{StreamName: "Down", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error { return sendGRPC(s, j.Load.Bytes) }},
		{StreamName: "Up", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error { return countGRPC(s, newTally(j, j.Arrivals)) }},
	}})
}

func openGRPCFeed(j rig.Job, method string) grpc.ClientStream {
	conn := echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned))
	return rig.Must(conn.NewStream(context.Background(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/main.Feed/"+method))
}

func flowGRPCDown(j rig.Job, c *rig.Counter) {
	stream := openGRPCFeed(j, "Down")
	rig.Check(stream.SendMsg(new(echo.Payload)))
	rig.Check(stream.CloseSend())
	go func() { rig.Check(countGRPC(stream, newTally(j, c))) }()
}

func driveGRPCUp(j rig.Job, _ []rig.Slot) {
	stream := openGRPCFeed(j, "Up")
	go func() { rig.Check(sendGRPC(stream, j.Load.Bytes)) }()
}
