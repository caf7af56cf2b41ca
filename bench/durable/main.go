// Command durable times keyed writes against gRPC, and the steps of durable fibers against DBOS.
// It needs Linux and Debian's package postgresql.
//
//	go run ./durable                   # the rates
//	go run ./durable -study memory     # a member's memory, with idle keys and sleeping fibers
//	go run ./durable -study takeover   # the time until another member has a leader's or a key's work
//
// All use one PostgreSQL server, with fsync and synchronous_commit on, and each sample has new tables.
// The CPU time of that server is not counted. The embedded store syncs too, and is in the member's process.
//
// A write stores a note under one of 1,000 keys, chosen at random, and returns the key's total, which
// is checked. It goes from one process to another over TLS. A workflow has 10 steps, and is started and
// awaited in the process that runs it. Its result is checked, and only steps are counted.
package main

import (
	"encoding/json"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

var suite = rig.Suite{
	Contenders: map[string]rig.Contender{
		"keyed":  {About: "writes to a keyed service", Options: []string{embedded, rig.TCP}, Serve: serveKeyed, Drive: driveWrites(dialKeyed)},
		"grpc":   {About: "writes through gRPC, with a pool of that size", Options: append([]string{rig.Tuned}, poolSizes...), Serve: serveGRPC, Drive: driveWrites(dialGRPC)},
		"fibers": {About: "steps of durable fibers", Options: []string{embedded}, Serve: noServer, Flow: flowSteps(startFibers)},
		"dbos":   {About: "steps of DBOS, with a pool of that size", Options: poolSizes, Serve: noServer, Flow: flowSteps(startDBOS)},
	},
	Entries:   "keyed,keyed+embedded,grpc+tuned+64,fibers,fibers+embedded,dbos+64",
	Workloads: "64x64",
	Prepare:   startPostgres,
	Studies:   map[string]rig.Study{"memory": studyMemory(1_000_000, 100_000), "takeover": studyTakeover(kill, shutdown)},
	Roles:     map[string]func(rig.Job, *json.Encoder){storeRole: playStore, memberRole: playMember},
}

func noServer(rig.Job) string { return "" }

func main() { suite.Main() }
