package main

import (
	"context"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// driveSetUps and the functions below connect with a full handshake, make one call and disconnect.
func driveSetUps(j rig.Job, slots []rig.Slot) {
	for i := range slots {
		peer := echo.NewNode(j).Peer(j.Addr)
		go slots[i].Repeat(j.Entry.Contexts(), func(ctx context.Context, request []byte) ([]byte, error) {
			defer peer.Disconnect()
			return echo.NewEchoClient(peer).Echo(ctx, request)
		})
	}
}

func redialGRPC(j rig.Job) rig.EchoFunc {
	options := echo.GRPCDialOptions(j, false)
	return func(ctx context.Context, request []byte) ([]byte, error) {
		conn := rig.Must(grpc.NewClient("passthrough:///"+j.Addr, options...))
		defer conn.Close()
		return echo.CallGRPC(j, conn)(ctx, request)
	}
}

func redialNetRPC(j rig.Job) rig.EchoFunc {
	config := j.TLS()
	return func(ctx context.Context, request []byte) ([]byte, error) {
		client := connectNetRPC(j, config)
		defer client.Close()
		return callNetRPC(client)(ctx, request)
	}
}
