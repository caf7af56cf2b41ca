// Command rpc times echo calls through rpcgen's stubs, through other Go RPC
// libraries, and through "floors" that have framing and no RPC logic.
//
//	go run ./rpc                                      # the table and the targets
//	go run ./rpc -c rpcgen,rpcgen+tcp,grpc -w 4096x64 # chosen contenders and workloads
//	go run ./rpc -c rpcgen-async -w 64x1024 -prof .   # with profiles
//
// Each sample has a fresh server process and a fresh client process, which talk
// TLS 1.3 over 127.0.0.1. The client keeps a fixed number of calls in flight and
// checks every reply. Rounds are interleaved, so that a slow spell of the machine
// falls on all contenders, and each figure is the median of the rounds.
package main

import (
	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const (
	defaultWorkloads = "64x1,64x64,64x1024"
	defaultEntries   = "rpcgen,rpcgen-async,rpcgen-future,grpc,grpc+tuned,grpc-stream,grpc-stream+tuned," +
		"nats,netrpc,drpc,connect,floor,floor-async"
)

var rpcgenOptions = []string{rig.Deadline, rig.Metadata, rig.Parallel, rig.TCP}

var feedOptions = []string{onFiber, rig.Parallel, rig.TCP}

var contenders = map[string]rig.Contender{
	"rpcgen":        {About: "the sync stub, from goroutines", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveGoroutines},
	"rpcgen-fiber":  {About: "the sync stub, from fibers", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveFibers},
	"rpcgen-async":  {About: "the async stub, from its callbacks", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveAsync},
	"rpcgen-future": {About: "the future stub, from one fiber", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveFutures},
	"grpc":          {About: "unary gRPC", Options: []string{rig.Deadline, rig.Metadata, rig.Tuned}, Serve: echo.ServeGRPC, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"grpc-stream":   {About: "all calls on one bidirectional gRPC stream", Options: []string{rig.Tuned}, Serve: serveGRPCStream, Drive: driveGRPCStream},
	"nats":          {About: "request-reply, with the responder inside the broker", Options: []string{rig.Deadline}, Serve: serveNATS, Drive: rig.FromGoroutines(dialNATS)},
	"netrpc":        {About: "net/rpc with gob", Options: nil, Serve: serveNetRPC, Drive: rig.FromGoroutines(dialNetRPC)},
	"drpc":          {About: "a connection for each call in flight", Options: []string{rig.Deadline}, Serve: serveDRPC, Drive: rig.FromGoroutines(dialDRPC)},
	"connect":       {About: "the Connect protocol over HTTP/2", Options: []string{rig.Deadline}, Serve: serveConnect, Drive: rig.FromGoroutines(dialConnect)},
	"rpcgen-down":   {About: "a stream from the server", Options: feedOptions, Serve: serveFeed, Flow: flowDown},
	"rpcgen-up":     {About: "a stream to the server", Options: feedOptions, Serve: serveFeed, Drive: driveUp},
	"rpcgen-oneway": {About: "one-way calls", Options: []string{onFiber, rig.TCP}, Serve: serveFeed, Drive: driveOneWay},
	"grpc-down":     {About: "a gRPC stream from the server", Options: []string{rig.Tuned}, Serve: serveGRPCFeed, Flow: flowGRPCDown},
	"grpc-up":       {About: "a gRPC stream to the server", Options: []string{rig.Tuned}, Serve: serveGRPCFeed, Drive: driveGRPCUp},
	"floor":         {About: "bare frames on one stream, from goroutines", Options: []string{rig.TCP}, Serve: serveFloor, Drive: driveFloor},
	"floor-async":   {About: "bare frames on one stream, sent by the reader", Options: []string{rig.TCP}, Serve: serveFloor, Drive: driveFloorAsync},
}

var (
	unaryGRPC  = rig.Rivals{Name: "gRPC", Entries: []string{"grpc", "grpc+tuned"}}
	streamGRPC = rig.Rivals{Name: "a gRPC stream", Entries: []string{"grpc-stream", "grpc-stream+tuned"}}
	// A stream is left out: it has no blocking calls, and its replies cannot overtake each other.
	bestPeer = rig.Rivals{Name: "the best peer", Entries: []string{"grpc", "grpc+tuned", "nats", "netrpc", "drpc", "connect"}}
)

var targets = []rig.Target{
	{Load: rig.Workload{Bytes: 64, InFlight: 64}, Entry: "rpcgen", Factor: 2, Rivals: bestPeer},
	{Load: rig.Workload{Bytes: 64, InFlight: 64}, Entry: "rpcgen", Factor: 5, Rivals: unaryGRPC},
	{Load: rig.Workload{Bytes: 64, InFlight: 1024}, Entry: "rpcgen-async", Factor: 2.5, Rivals: streamGRPC},
	{Load: rig.Workload{Bytes: 64, InFlight: 1024}, Entry: "rpcgen-async", Factor: 15, Rivals: unaryGRPC},
	{Load: rig.Workload{Bytes: 64, InFlight: 1}, Entry: "rpcgen", Factor: 1, Rivals: unaryGRPC},
}

var suite = rig.Suite{Contenders: contenders, Entries: defaultEntries, Workloads: defaultWorkloads, Targets: targets}

func main() { suite.Main() }
