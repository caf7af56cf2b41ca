// Command pubsub counts the events that the embedded dispatcher and core NATS deliver
// from 1 publisher to 10 subscribers.
//
//	go run ./pubsub                                    # the table and the target
//	go run ./pubsub -c rpcgen+tcp -w 1024x4096 -prof . # other events, with profiles
//
// The dispatcher is one process. The publisher and the subscribers share another, and
// each has its own TLS 1.3 connection over 127.0.0.1. Delivery is best effort. The
// publisher stays a fixed number of events ahead of the slowest subscriber, and an event
// that is lost, repeated or out of order ends the run. A message in the table is one
// event reaching one subscriber, and each figure is the median of interleaved rounds.
package main

import (
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const topicName = "ticks"

// NATS gains little from more events in flight, and loses by fewer.
var load = rig.Workload{Bytes: 64, InFlight: 32768}

var suite = rig.Suite{
	Contenders: map[string]rig.Contender{
		"rpcgen": {About: "the embedded dispatcher", Options: []string{rig.TCP}, Serve: serveRPCGen, Flow: flowRPCGen},
		"nats":   {About: "core NATS", Options: []string{rig.Tuned}, Serve: serveNATS, Flow: flowNATS},
	},
	Entries:   "rpcgen+tcp,rpcgen,nats,nats+tuned",
	Workloads: load.String(),
	Targets: []rig.Target{
		{Load: load, Entry: "rpcgen+tcp", Factor: 1.5, Rivals: rig.Rivals{Name: "core NATS", Entries: []string{"nats", "nats+tuned"}}},
	},
}

func main() { suite.Main() }
