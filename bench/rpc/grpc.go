package main

import (
	"context"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A stream always has wide windows, so that one goroutine can both send and receive.
func serveGRPCStream(j rig.Job) string { return echo.StartGRPC(j, true, &echo.GRPCService) }

// driveGRPCStream is the fastest that gRPC gets: replies come in order, so calls
// need no numbers, and they have no deadlines or errors of their own.
func driveGRPCStream(j rig.Job, slots []rig.Slot) {
	stream := rig.Must(echo.ConnectGRPC(j, true).NewStream(context.Background(), &echo.GRPCService.Streams[0], echo.StreamPath))
	go func() {
		send := func(s *rig.Slot) { rig.Check(stream.SendMsg(&echo.Payload{Value: s.Request})) }
		for i := range slots {
			send(&slots[i])
		}
		var reply echo.Payload
		for {
			for i := range slots {
				err := stream.RecvMsg(&reply)
				slots[i].Finish(reply.Value, err)
				send(&slots[i])
			}
		}
	}()
}
