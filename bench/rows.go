package main

import (
	"regexp"
	"strings"
	"time"
)

// The peers of a row are those that can be the best at it.
var (
	oneCaller   = []string{"netrpc", "nats", "drpc", "grpc", "grpc+tuned"}
	manyCallers = []string{"nats", "netrpc"}
	mediumSizes = []string{"nats", "netrpc", "grpc+tuned"}
	largeSizes  = []string{"drpc", "netrpc", "grpc+tuned"}
	grpcUnary   = []string{"grpc", "grpc+tuned"}
	grpcStream  = []string{"grpc-stream+tuned"}
	protoPeers  = []string{"nats-proto", "grpc-proto+tuned"}
	grpcUp      = []string{"grpc-up", "grpc-up+tuned"}
	grpcDown    = []string{"grpc-down", "grpc-down+tuned"}
	// net/rpc has no deadlines, and is spared them.
	withDeadline = []string{"nats+deadline", "netrpc", "grpc+deadline+tuned"}
)

// single returns a row with no transport to choose.
func single(name, entry string, peers ...string) row {
	return row{name: name, metric: perSecond, plain: entry, peers: peers}
}

// both returns a row for default options and for TCP alone.
func both(name, entry string, peers ...string) row {
	r := single(name, entry, peers...)
	r.tcp = entry + "+tcp"
	return r
}

func (r row) aim(plain, tcp target) row {
	r.targets = [2]target{plain, tcp}
	return r
}

// bulk gives a row the targets for messages of 70 kB and more.
func (r row) bulk() row { return r.aim(times(1.1), times(1.2)) }

func (r row) withFloor() row { return r.above("floor") }

func (r row) above(floor string) row {
	r.floor = floor
	return r
}

func (r row) by(m metric) row {
	r.metric = m
	return r
}

func (r row) at(load string) row {
	r.load = load
	return r
}

// generated returns a row for gRPC's generated code, on package grpcgo and on grpc-go. Kind is "", "-down" or "-up".
func generated(name, kind string, factor float64) row {
	const options = "+deadline+metadata"
	peer := "stock" + kind + options
	return both("gRPC's generated code: "+name, "grpcgo"+kind+options, peer, peer+"+tuned").aim(times(factor), times(factor))
}

func times(factor float64, against ...string) target { return target{factor: factor, against: against} }

var noTarget = target{none: true}

var trials = []trial{
	suite("rpc", "64x64", 1,
		both("64 B, 64 callers, each call with a deadline", "rpcgen+deadline", withDeadline...).aim(times(2.5), times(4)),
		both("64 B, 64 fibers, with a deadline", "rpcgen-fiber+deadline", withDeadline...),
		both("64 B, 64 callers, with a deadline, parallel handlers", "rpcgen+deadline+parallel", withDeadline...)),
	suite("rpc", "64x1024", 1,
		both("64 B, 1,024 async calls in flight", "rpcgen-async", grpcStream...).aim(times(3.5), times(5)),
		both("64 B, 1,024 futures in flight", "rpcgen-future", grpcStream...).aim(times(3.5), times(5)),
		both("64 B, 1,024 async calls, from a goroutine", "rpcgen-async-go", grpcStream...).aim(times(3.5), times(5)),
		both("64 B, 1,024 future calls, from a goroutine", "rpcgen-future-go", grpcStream...).aim(times(3.5), times(5)),
		both("Allocations for an async call, both sides", "rpcgen-number").by(allocations).aim(target{atMost: 2}, target{atMost: 2})),
	suite("rpc", "64x1", 1,
		both("64 B, one caller", "rpcgen", oneCaller...).aim(times(1.4), times(2.5)),
		both("64 B, one fiber", "rpcgen-fiber", oneCaller...).aim(times(1.4), times(2.5)),
		both("64 B, one caller, against gRPC", "rpcgen", grpcUnary...).aim(times(2.5), noTarget),
		both("64 B, one fiber, against gRPC", "rpcgen-fiber", grpcUnary...).aim(times(2.5), noTarget)),
	suite("rpc", "4096x64", 1, both("4 KiB, 64 callers", "rpcgen", mediumSizes...).aim(times(2), times(3))),
	suite("rpc", "1048576x4", 2, both("1 MiB, 4 callers", "rpcgen", largeSizes...).bulk()),
	suite("rpc", "100x64", 1,
		both("Stream of 100 B items, from the server", "rpcgen-down", grpcDown...).aim(times(4), times(4)),
		both("Stream of 100 B items, to the server", "rpcgen-up", grpcUp...).aim(times(4), times(4))),
	suite("rpc", "64x64", 1, generated("64 B, 64 callers", "", 3)),
	suite("rpc", "64x1", 1, generated("64 B, one caller", "", 1)),
	suite("rpc", "100x64", 1, generated("stream of 100 B items, from the server", "-down", 2), generated("stream of 100 B items, to the server", "-up", 2)),
	{folder: "lossy", flags: fixed(), rows: lossyRows()},
	suite("links", "slow:32000x8", 3, both("32 kB of JSON at 10 Mbit/s, compressed", "rpcgen+compress", "grpc+gzip", "grpc+gzip+tuned")),
	paced("loopback-100", 3, "100 calls/s, on loopback"),
	paced("loopback-2000", 1, "2,000 calls/s, on loopback"),
	paced("lan-100", 3, "100 calls/s, with a 1 ms round trip"),
	paced("lan-2000", 1, "2,000 calls/s, with a 1 ms round trip"),

	suite("rpc", "64x8192", 1,
		both("64 B, one-way, from a goroutine", "rpcgen-oneway", "grpc-up+tuned"),
		both("64 B, one-way, from a fiber", "rpcgen-oneway+fiber", "grpc-up+tuned")),
	suite("cluster", "64x64@5", 1,
		both("64 B, 64 broadcasts to 5 servers, until a quorum", "rpcgen", "grpc+tuned"),
		both("64 B, 64 broadcasts to 5 servers, from fibers", "rpcgen+fiber", "grpc+tuned")),
	suite("rpc", "64x64", 1,
		both("64 B, 64 callers, with a deadline and metadata", "rpcgen+deadline+metadata", "nats+deadline+metadata", "grpc+deadline+metadata+tuned"),
		both("64 B, 64 callers, with telemetry", "rpcgen+otel", "grpc+otel+tuned"),
		both("64 B, 64 callers, with an inspector of both messages", "rpcgen+inspect", "grpc+inspect+tuned"),
		single("Bridge: 64 gRPC callers of a mounted service", "bridge-in+tuned", "grpc+tuned").aim(times(0.85), noTarget),
		single("Bridge: 64 gRPC callers of a mounted service, parallel handlers", "bridge-in+tuned+parallel", "grpc+tuned").aim(times(0.85), noTarget),
		single("Bridge: 64 gRPC callers of a mounted service, under an interceptor", "bridge-seen+tuned", "grpc+tuned").aim(times(0.85), noTarget),
		single("Bridge: 64 gRPC callers of the HTTP handler", "bridge-http+tuned", "grpc+tuned").aim(noTarget, noTarget),
		single("Bridge: 64 callers of a gRPC server", "bridge-out+tuned", "grpc+tuned").aim(times(0.85), noTarget)),
	suite("rpc", "100x64", 1,
		single("Bridge: a gRPC stream from a mounted service", "bridge-down+tuned", "grpc-down+tuned").aim(times(0.85), noTarget),
		single("Bridge: a gRPC stream to a mounted service", "bridge-up+tuned", "grpc-up+tuned").aim(times(0.85), noTarget)),

	suite("rpc", "16x7", 1, both("16 B, 7 callers", "rpcgen", manyCallers...)),
	suite("rpc", "1500x32", 1, both("1,500 B, 32 callers", "rpcgen", manyCallers...)),
	suite("rpc", "70001x16", 1, both("70,001 B, 16 callers", "rpcgen", largeSizes...).bulk()),
	suite("rpc", "3000017x2", 2, both("3,000,017 B, 2 callers", "rpcgen", largeSizes...).bulk()),
	// So few calls fit in a sample that their time is more exact than their number.
	suite("rpc", "16777216x1", 4, both("16 MiB, one caller: time of a call", "rpcgen", largeSizes...).bulk().by(p50)),
	suite("rpc", "800x64", 1,
		both("An order of 800 B as Go types, 64 callers", "rpcgen-order", protoPeers...),
		both("An order of 800 B in protobuf, 64 callers", "rpcgen-proto", protoPeers...)),
	suite("rpc", "150000x4", 1,
		both("An order of 150 kB as Go types, 4 callers", "rpcgen-order", protoPeers...).bulk(),
		both("An order of 150 kB in protobuf, 4 callers", "rpcgen-proto", protoPeers...).bulk()),
	suite("rpc", "12000000x1", 4,
		both("An order of 12 MB as Go types: time of a call", "rpcgen-order", "grpc-proto+tuned").bulk().by(p50),
		both("An order of 12 MB in protobuf: time of a call", "rpcgen-proto", "grpc-proto+tuned").bulk().by(p50)),

	suite("rpc", "64x256on16", 1, both("64 B, 256 callers on 16 connections", "rpcgen", manyCallers...)),
	suite("rpc", "64x1000on1000", 2, both("64 B, 1,000 callers on 1,000 connections", "rpcgen", "netrpc", "grpc").withFloor()).warmedFor(6 * time.Second),
	suite("rpc", "64x1", 1, both("Reconnect, call and disconnect", "rpcgen-setup", "netrpc-setup+mutual", "grpc-setup+mutual").above("floor-setup+mutual").by(timeForEach)),
	suite("rpc", "1000x16@3", 1,
		both("A chain of 3 busy servers, handlers on the loop", "rpcgen-chain", "netrpc-chain", "grpc-chain+tuned"),
		both("A chain of 3 busy servers, parallel handlers", "rpcgen-chain+parallel", "netrpc-chain", "grpc-chain+tuned")),

	suite("actor", "pingpong:64x4096", 1, both("Actors: ping-pong between processes", "rpcgen", "protoactor+tuned", "protoactor+inline")),
	suite("actor", "fanin:64x4096", 1, both("Actors: fan-in between processes", "rpcgen", "protoactor+tuned", "protoactor+inline")),
	suite("actor", "local-pingpong:64x4096", 1, single("Actors: ping-pong in one process", "rpcgen", "protoactor+tuned", "protoactor+inline")),
	suite("actor", "local-fanin:64x4096", 1, single("Actors: fan-in in one process", "rpcgen", "protoactor", "protoactor+inline")),
	suite("pubsub", "64x32768", 2,
		both("Pub/sub: deliveries to 10 subscribers", "rpcgen", "nats", "nats+tuned"),
		both("Work queue: 10 workers, against a queue group", "rpcgen-queue", "nats-queue", "nats-queue+tuned").aim(times(1.5), times(1.5)),
		both("Work queue: against JetStream's own", "rpcgen-queue", "jetstream-queue", "jetstream-queue+tuned").aim(noTarget, noTarget),
		single("Work queue on JetStream: against JetStream's own", "natsjs-queue", "jetstream-queue", "jetstream-queue+tuned").aim(noTarget, noTarget)),
	suite("cluster", "8x3", 1, both("Mutex: entries, among 3 members", "mutex")),
	suite("durable", "64x64", 5,
		both("Durable: keyed writes on PostgreSQL, 64 callers to 1,000 keys", "keyed", "grpc+tuned+16", "grpc+tuned+32", "grpc+tuned+64").aim(times(2), times(2)),
		both("Durable: keyed writes on the embedded store", "keyed+embedded"),
		single("Durable: steps on PostgreSQL, 64 fibers of 10 steps", "fibers", "dbos+32", "dbos+64").aim(times(2), noTarget),
		single("Durable: steps on the embedded store", "fibers+embedded")),
	{folder: "durable", flags: fixed("-study", "memory"), rows: []row{
		single("Durable: memory of a new member", "new").at("kB").by(valueIn(" kB")),
		single("Durable: memory after a million idle keys", "keys").at("kB").by(valueIn(" kB")),
		single("Durable: memory after 100,000 sleeping fibers too", "fibers").at("kB").by(valueIn(" kB")),
	}},
	{folder: "durable", flags: fixed("-study", "takeover"), rows: []row{
		single("Durable: takeover of a leader after kill -9", "leader+kill").at("ms").by(valueIn(" ms")),
		single("Durable: takeover of a key after kill -9", "key+kill").at("ms").by(valueIn(" ms")),
		single("Durable: takeover of a leader after a shutdown", "leader+shutdown").at("ms").by(valueIn(" ms")),
		single("Durable: takeover of a key after a shutdown", "key+shutdown").at("ms").by(valueIn(" ms")),
	}},
	{folder: "loop", flags: fixed("-fibers", "100000"), rows: []row{
		single("Fibers: items through a channel", "fibers", "goroutines").at("channel"),
		single("Fibers: memory of a parked one", "fibers").at("parked").by(valueIn(" B")),
	}},
	{folder: "codec", flags: func(_ trial, p pace) []string { return []string{"-d", (p.duration / 4).String()} }, rows: []row{
		codec("a small record", "record"), codec("a nested order", "order"), codec("10,000 rows", "rows"), codec("numeric arrays", "arrays"),
	}},
	{folder: "sim", isTest: true, flags: fixed("-measure", "-test.run", "TestCallsAgainstGRPC"), rows: []row{
		single("Simulator: calls from 1 client", "sim+latency", "grpc").at("1"),
		single("Simulator: calls from 8 clients", "sim+latency", "grpc").at("8"),
	}},
	{folder: "sim", isTest: true, flags: fixed("-measure", "-test.run", "TestSeedsOnAllCores"), rows: []row{
		single("Simulator: seeds on all cores, against one", "all-cores", "one-core", "one-process").at("seeds").aim(times(1.7), noTarget),
	}},
	// The generator has no peer. Its target is the time of go vet.
	{folder: "generate", flags: fixed(), rows: []row{
		single("Generator: 10 methods", "rpcgen", "vet").at("10").by(timeForEach),
		single("Generator: 100 methods", "rpcgen", "vet").at("100").by(timeForEach),
		single("Generator: 1,000 methods", "rpcgen", "vet").at("1000").by(timeForEach),
	}},
	{folder: "startup", flags: fixed(), rows: []row{single("CLI: start-up", "rpcgen").at("version").by(timeForEach)}},
	{folder: "scale", flags: onlyChosenChecks, rows: scaleRows()},
}

// lossyRows has the system give TCP each congestion control. The last pair sets
// Linux's default against gRPC at its very best.
func lossyRows() (rows []row) {
	for _, c := range []struct{ name, ours, theirs string }{
		{"CUBIC", "", ""}, {"BBR", "+bbr", "+bbr"}, {"CUBIC against gRPC with BBR", "", "+bbr"},
	} {
		beside := func(name string, m metric, factor float64) row {
			r := single("Lossy link: "+name+", "+c.name, "rpcgen"+c.ours, "grpc"+c.theirs, "grpc+tuned"+c.theirs)
			r.tcp = "rpcgen+tcp" + c.ours
			return r.at("lossy").by(m).aim(times(factor), noTarget)
		}
		rows = append(rows, beside("a download", download, 0.9), beside("p99 beside a download", p99, 2))
	}
	return append(rows, both("Lossy link: 64 B, 64 callers", "rpcgen", grpcUnary...).at("lossy, 64 callers"))
}

func paced(pattern string, stretch time.Duration, name string) trial {
	return suite("links", pattern+":64x8", stretch, both("CPU for each of "+name, "rpcgen", grpcUnary...).by(cpuForEach))
}

func codec(name, value string) row {
	return single("Codec: "+name, "rpcgen", "vtprotobuf", "protobuf-go").at(value + "/reused").by(timeForEach)
}

func scaleRows() (rows []row) {
	// Linear growth is 1 and quadratic is 10. The allowance is for noise and the processor's caches.
	linear, idle := target{atMost: 1.5}, target{atMost: 0.1}
	for _, job := range []string{"calls in flight", "peers", "group members", "application members", "subscribers", "actors", "message length"} {
		for _, cost := range []string{"time", "memory"} {
			rows = append(rows, single("Ten times the "+job+": "+cost+" for each", cost).at(job).by(valueIn("x")).aim(linear, linear))
		}
	}
	for _, state := range []string{" node", ", with 10 connections", ", with 10 application members", ", with 1000 subscribers", ", with 1000 actors"} {
		rows = append(rows, single("Idle"+state+": share of a core", "cpu").at("idle"+state).by(valueIn("%")).aim(idle, idle))
	}
	return rows
}

func onlyChosenChecks(t trial, _ pace) []string {
	var names []string
	for _, r := range t.rows {
		names = append(names, regexp.QuoteMeta(r.load))
	}
	return []string{"-only", "^(" + strings.Join(names, "|") + ")$"}
}
