//go:build linux

package main

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const compress = "compress" // the option rpc.Compress

var contenders = map[string]rig.Contender{
	"rpcgen": {About: "the sync stub", Options: []string{compress, rig.TCP}, Serve: echo.ServeRPCGen, Drive: drive(dialRPCGen)},
	"grpc":   {About: "unary gRPC", Options: []string{gzip.Name, rig.Tuned}, Serve: echo.ServeGRPC, Drive: drive(dialGRPC)},
	"pacing": {About: "no calls, to show what pacing costs", Serve: func(rig.Job) string { return "" }, Drive: drive(func(rig.Job) rig.EchoFunc { return echo.Mirror })},
}

func dialRPCGen(j rig.Job) rig.EchoFunc {
	var target rpc.Target = echo.NewNode(j).Peer(j.Addr)
	if j.Entry.Has(compress) {
		target = rpc.With(target, rpc.Compress())
	}
	return echo.NewEchoClient(target).Echo
}

// dialGRPC has the server compress too, since that answers as it was asked.
func dialGRPC(j rig.Job) rig.EchoFunc {
	var more []grpc.DialOption
	if j.Entry.Has(gzip.Name) {
		more = append(more, grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
	}
	return echo.CallGRPC(j, echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned), more...))
}
