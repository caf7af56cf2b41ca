//go:build linux

package main

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

var contenders = map[string]rig.Contender{
	"rpcgen": {About: "the sync stub", Options: []string{rig.TCP}, Serve: echo.ServeRPCGen, Drive: drive(dialRPCGen)},
	"grpc":   {About: "unary gRPC", Options: []string{gzip.Name, rig.Tuned}, Serve: echo.ServeGRPC, Drive: drive(dialGRPC)},
	"pacing": {About: "no calls, to show what pacing costs", Serve: func(rig.Job) string { return "" }, Drive: drive(func(rig.Job) rig.EchoFunc { return echo.Mirror })},
}

func dialRPCGen(j rig.Job) rig.EchoFunc {
	return echo.NewEchoClient(echo.NewNode(j).Peer(j.Addr)).Echo
}

// dialGRPC has the server compress too, since that answers as it was asked.
func dialGRPC(j rig.Job) rig.EchoFunc {
	var more []grpc.DialOption
	if j.Entry.Has(gzip.Name) {
		more = append(more, grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
	}
	return echo.CallGRPC(j, echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned), more...))
}
