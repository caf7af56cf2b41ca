// Command rpc times echo calls through rpcgen's stubs, through other Go RPC
// libraries, and through "floors" that have framing and no RPC logic.
//
//	go run ./rpc                                      # the plain echoes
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

var rpcgenOptions = []string{rig.Deadline, rig.Debug, rig.Inspect, rig.Metadata, rig.Parallel, rig.TCP, rig.Telemetry}

var feedOptions = []string{rig.Fiber, rig.Parallel, rig.TCP}

var contenders = map[string]rig.Contender{
	"rpcgen":           {About: "the sync stub, from goroutines", Options: rpcgenOptions, Spreads: true, Serve: echo.ServeRPCGen, Drive: driveGoroutines},
	"rpcgen-fiber":     {About: "the sync stub, from fibers", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveFibers},
	"rpcgen-async":     {About: "the async stub, from its callbacks", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveAsync},
	"rpcgen-future":    {About: "the future stub, from one fiber", Options: rpcgenOptions, Serve: echo.ServeRPCGen, Drive: driveFutures},
	"rpcgen-async-go":  {About: "the async stub, from one goroutine", Options: []string{rig.Parallel, rig.TCP}, Serve: echo.ServeRPCGen, Drive: driveAsyncFromGoroutine},
	"rpcgen-future-go": {About: "the future stub, from one goroutine", Options: []string{rig.Parallel, rig.TCP}, Serve: echo.ServeRPCGen, Drive: driveFuturesFromGoroutine},
	"grpc":             {About: "unary gRPC", Options: []string{rig.Deadline, rig.Inspect, rig.Metadata, rig.Telemetry, rig.Tuned}, Spreads: true, Serve: echo.ServeGRPC, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"grpc-stream":      {About: "all calls on one bidirectional gRPC stream", Options: []string{rig.Tuned}, Serve: serveGRPCStream, Drive: driveGRPCStream},
	"nats":             {About: "request-reply, with the responder inside the broker", Options: []string{rig.Deadline, rig.Metadata}, Spreads: true, Serve: serveNATS, Drive: rig.FromGoroutines(dialNATS)},
	"netrpc":           {About: "net/rpc with gob", Spreads: true, Serve: serveNetRPC, Drive: rig.FromGoroutines(dialNetRPC)},
	"drpc":             {About: "a connection for each call in flight", Options: []string{rig.Deadline}, Serve: serveDRPC, Drive: rig.FromGoroutines(dialDRPC)},
	"connect":          {About: "the Connect protocol over HTTP/2", Options: []string{rig.Deadline}, Serve: serveConnect, Drive: rig.FromGoroutines(dialConnect)},
	"rpcgen-down":      {About: "a stream from the server", Options: feedOptions, Serve: serveFeed, Flow: flowDown},
	"rpcgen-up":        {About: "a stream to the server", Options: feedOptions, Serve: serveFeed, Drive: driveUp},
	"rpcgen-oneway":    {About: "one-way calls", Options: []string{rig.Fiber, rig.TCP}, Serve: serveFeed, Drive: driveOneWay},
	"grpc-down":        {About: "a gRPC stream from the server", Options: []string{rig.Tuned}, Serve: serveGRPCFeed, Flow: flowGRPCDown},
	"grpc-up":          {About: "a gRPC stream to the server", Options: []string{rig.Tuned}, Serve: serveGRPCFeed, Drive: driveGRPCUp},
	"rpcgen-number":    {About: "async calls whose messages need no allocation", Options: []string{rig.Parallel, rig.TCP}, Serve: serveShop, Drive: driveNumbers},
	"rpcgen-order":     {About: "an order of about that size, as Go types", Options: []string{rig.Parallel, rig.TCP}, Serve: serveShop, Drive: rig.FromGoroutines(dialOrders)},
	"rpcgen-proto":     {About: "the order as a protobuf message", Options: []string{rig.Parallel, rig.TCP}, Serve: serveShop, Drive: rig.FromGoroutines(dialProtoOrders)},
	"grpc-proto":       {About: "the order over gRPC, with vtprotobuf", Options: []string{rig.Tuned}, Serve: serveGRPCOrders, Drive: rig.FromGoroutines(dialGRPCOrders)},
	"nats-proto":       {About: "the order over NATS, with vtprotobuf", Serve: serveNATSOrders, Drive: rig.FromGoroutines(dialNATSOrders)},
	"rpcgen-setup":     {About: "a new connection for each call", Options: []string{rig.TCP}, Serve: echo.ServeRPCGen, Drive: driveSetUps},
	"grpc-setup":       {About: "a new gRPC connection for each call", Options: []string{rig.Mutual}, Serve: echo.ServeGRPC, Drive: rig.FromGoroutines(redialGRPC)},
	"netrpc-setup":     {About: "a new net/rpc connection for each call", Options: []string{rig.Mutual}, Serve: serveNetRPC, Drive: rig.FromGoroutines(redialNetRPC)},
	"rpcgen-chain":     {About: "each of the @SERVERS computes, and calls the next", Options: []string{rig.Parallel, rig.TCP}, Serve: serveChain, Drive: driveGoroutines},
	"grpc-chain":       {About: "the chain in gRPC", Options: []string{rig.Tuned}, Serve: serveGRPCChain, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"netrpc-chain":     {About: "the chain in net/rpc", Serve: serveNetRPCChain, Drive: rig.FromGoroutines(dialNetRPC)},
	"bridge-in":        {About: "a gRPC client calls a node's service, mounted on a gRPC server", Options: []string{rig.Parallel, rig.Tuned}, Serve: serveMounted, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"bridge-seen":      {About: "the mounted service, under an interceptor that is shown the messages", Options: []string{rig.Parallel, rig.Tuned}, Serve: serveIntercepted, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"bridge-down":      {About: "a gRPC stream from a mounted service", Options: []string{rig.Parallel, rig.Tuned}, Serve: serveMounted, Flow: flowGRPCDown},
	"bridge-up":        {About: "a gRPC stream to a mounted service", Options: []string{rig.Parallel, rig.Tuned}, Serve: serveMounted, Drive: driveGRPCUp},
	"bridge-http":      {About: "a gRPC client calls a node's HTTP handler", Options: []string{rig.Parallel, rig.Tuned}, Serve: serveHandler, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"bridge-out":       {About: "a node calls a gRPC server", Options: []string{rig.Deadline, rig.Metadata, rig.Tuned}, Serve: echo.ServeGRPC, Drive: driveBridge},
	"bridge-out-async": {About: "the same with the async stub", Options: []string{rig.Deadline, rig.Tuned}, Serve: echo.ServeGRPC, Drive: driveBridgeAsync},
	"bridge-out-down":  {About: "a node reads a gRPC server's stream", Options: []string{rig.Tuned}, Serve: serveGRPCFeed, Flow: flowBridgeDown},
	"connect-in":       {About: "a gRPC client calls bare connect-go", Options: []string{rig.Tuned}, Serve: serveConnect, Drive: rig.FromGoroutines(echo.DialGRPC)},
	"connect-out":      {About: "bare connect-go calls a gRPC server", Options: []string{rig.Tuned}, Serve: echo.ServeGRPC, Drive: rig.FromGoroutines(dialConnectGRPC)},
	"stock":            onGRPC.unary("generated gRPC code, on grpc-go"),
	"stock-down":       onGRPC.down("its stream from the server"),
	"stock-up":         onGRPC.up("its stream to the server"),
	"grpcgo":           onAdapters.unary("the same code, on package grpcgo"),
	"grpcgo-down":      onAdapters.down("its stream from the server"),
	"grpcgo-up":        onAdapters.up("its stream to the server"),
	"floor":            {About: "bare frames on one stream, from goroutines", Options: []string{rig.TCP}, Spreads: true, Serve: serveFloor, Drive: driveFloor},
	"floor-setup":      {About: "a bare QUIC connection for each call", Options: []string{rig.Mutual}, Serve: serveFloor, Drive: rig.FromGoroutines(redialFloor)},
	"floor-async":      {About: "bare frames on one stream, sent by the reader", Options: []string{rig.TCP}, Serve: serveFloor, Drive: driveFloorAsync},
}

var suite = rig.Suite{Contenders: contenders, Entries: defaultEntries, Workloads: defaultWorkloads}

func main() { suite.Main() }
