// Command actor counts the messages that actors pass, against protoactor-go, and times
// selective receive past skipped messages.
//
//	go run ./actor                                               # the tables and the targets
//	go run ./actor -c rpcgen,protoactor -w pairs:64x1024         # chosen contenders and workloads
//	go run ./actor -c rpcgen -w fanin:64x4096 -letters 0 -prof . # with profiles
//
// Each sample has two fresh processes, which talk TLS 1.3 over 127.0.0.1, or one for a
// local workload. A fixed number of messages is in flight, and one that is lost, repeated
// or out of order ends the run. Each figure is the median of interleaved rounds. The
// patterns are described in work.go.
//
// Within a process, protoactor-go passes a pointer and package actor a copy. The targets
// are judged with a struct of four words that holds a string. With a slice it has five,
// which cost more to move (+give), and Send also copies the bytes (+slice).
package main

import (
	"context"
	"flag"
	"os"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

var suite = rig.Suite{
	Contenders: map[string]rig.Contender{
		"rpcgen":     {About: "package actor", Options: []string{rig.TCP, oneLoop, slice, give}, Serve: serveRPCGen, Flow: flowRPCGen},
		"protoactor": {About: "protoactor-go, over gRPC", Options: []string{rig.Tuned, inline}, Serve: serveProtoactor, Flow: flowProtoactor},
	},
	Patterns:  []string{pingPong, fanIn, pairs},
	Entries:   "rpcgen,rpcgen+tcp,rpcgen+slice,rpcgen+give,protoactor,protoactor+tuned,protoactor+inline",
	Workloads: "pingpong:64x4096,fanin:64x4096,local-pingpong:64x4096,local-fanin:64x4096",
	Rounds:    3,
	Duration:  300 * time.Millisecond,
	Targets:   targets(),
}

func targets() (all []rig.Target) {
	rivals := rig.Rivals{Name: "protoactor-go", Entries: []string{"protoactor", "protoactor+tuned", "protoactor+inline"}}
	for _, pattern := range []string{pingPong, fanIn} {
		remote := rig.Workload{Pattern: pattern, Bytes: 64, InFlight: 4096}
		local := remote
		local.Local = true
		all = append(all,
			rig.Target{Load: remote, Entry: "rpcgen", Factor: 2, Rivals: rivals},
			rig.Target{Load: remote, Entry: "rpcgen+tcp", Factor: 2, Rivals: rivals},
			rig.Target{Load: local, Entry: "rpcgen", Factor: 1, Rivals: rivals})
	}
	return all
}

func main() {
	letters := flag.Int("letters", 100_000, "messages in each sample of selective receive; 0 for none")
	suite.Main(func(ctx context.Context, rounds int) error {
		if *letters <= 0 {
			return nil
		}
		return compareSelections(ctx, os.Stdout, *letters, rounds)
	})
}
