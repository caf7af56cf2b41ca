// Command pubsub counts the events that the embedded dispatcher and core NATS deliver
// from 1 publisher to 10 subscribers: to each of them, or as a work queue to one.
//
//	go run ./pubsub                                    # the table and the targets
//	go run ./pubsub -c rpcgen+tcp -w 1024x4096 -prof . # other events, with profiles
//
// The dispatcher is one process. The publisher and the subscribers share another, and
// each has its own TLS 1.3 connection over 127.0.0.1. Delivery is best effort. The
// publisher stays a fixed number of events ahead of the slowest subscriber, and an event
// that is lost, repeated or out of order ends the run. A message in the table is one
// event reaching one subscriber, and each figure is the median of interleaved rounds.
//
// The contenders named queue share the events among the subscribers. Ours has default options,
// and each event is acknowledged, as on JetStream. A queue group of core NATS has no
// acknowledgements. An event that is repeated ends the run, and one that is lost stalls it.
package main

import (
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const (
	topicName = "ticks"
	queueName = "workers"
)

// NATS gains little from more events in flight, and loses by fewer.
var load = rig.Workload{Bytes: 64, InFlight: 32768}

var queueGroups = rig.Rivals{Name: "a NATS queue group", Entries: []string{"nats-queue", "nats-queue+tuned"}}

var suite = rig.Suite{
	Contenders: map[string]rig.Contender{
		"rpcgen": {About: "the embedded dispatcher", Options: []string{rig.TCP}, Serve: serveRPCGen, Flow: flowRPCGen},
		"nats":   {About: "core NATS", Options: []string{rig.Tuned}, Serve: serveNATS, Flow: flowNATS},

		"rpcgen-queue":    {About: "a work queue on the embedded dispatcher", Options: []string{rig.TCP}, Serve: serveRPCGen, Flow: queueOn(dialRPCGen)},
		"nats-queue":      {About: "a queue group of core NATS", Options: []string{rig.Tuned}, Serve: serveNATS, Flow: queueNATS},
		"natsjs-queue":    {About: "a work queue on contrib/natsjs", Serve: serveJetStream, Flow: queueOn(dialNATSJS)},
		"jetstream-queue": {About: "a work queue of JetStream's own", Options: []string{rig.Tuned}, Serve: serveJetStream, Flow: queueJetStream},
	},
	Entries:   "rpcgen+tcp,rpcgen,nats,nats+tuned,rpcgen-queue+tcp,rpcgen-queue,nats-queue,nats-queue+tuned",
	Workloads: load.String(),
	Targets: []rig.Target{
		{Load: load, Entry: "rpcgen+tcp", Factor: 1.5, Rivals: rig.Rivals{Name: "core NATS", Entries: []string{"nats", "nats+tuned"}}},
		{Load: load, Entry: "rpcgen-queue", Factor: 1.5, Rivals: queueGroups},
		{Load: load, Entry: "rpcgen-queue+tcp", Factor: 1.5, Rivals: queueGroups},
	},
}

func main() { suite.Main() }
