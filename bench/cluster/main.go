// Command cluster times quorum calls against gRPC with an errgroup, and measures a
// server that thousands of agents have dialled.
//
//	go run ./cluster                                       # everything
//	go run ./cluster -c rpcgen,grpc -w 64x64@9 -agents 0   # chosen broadcasts alone
//
// Each server is a process, all talk TLS 1.3 over 127.0.0.1, and each figure is the
// median of interleaved rounds. A quorum call ends at a majority of checked replies.
// The rest must have come by the time that its caller's next call has its majority,
// so every server does all the work, on both sides of the comparison.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"os"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

var withErrgroup = rig.Rivals{Name: "gRPC with an errgroup", Entries: []string{"grpc", "grpc+tuned"}}

var suite = rig.Suite{
	Contenders: map[string]rig.Contender{
		"rpcgen": {About: "the broadcast stub, from goroutines or fibers", Options: []string{rig.Fiber, rig.TCP}, Serve: echo.ServeRPCGen, Drive: driveBroadcasts},
		"grpc":   {About: "unary gRPC, with a goroutine for each server", Options: []string{rig.Tuned}, Serve: echo.ServeGRPC, Drive: driveErrgroups},
		"mutex":  {About: "entries to a lock that each caller, a member, wants", Options: []string{rig.TCP}, Serve: func(rig.Job) string { return "" }, Drive: driveMutex},
	},
	Entries:   "rpcgen,rpcgen+tcp,grpc,grpc+tuned",
	Workloads: "64x64@5,64x64@25",
	Targets: []rig.Target{
		{Load: rig.Workload{Bytes: 64, InFlight: 64, Members: 5}, Entry: "rpcgen", Factor: 3, Rivals: withErrgroup},
		{Load: rig.Workload{Bytes: 64, InFlight: 64, Members: 25}, Entry: "rpcgen", Factor: 3, Rivals: withErrgroup},
	},
	Roles: map[string]func(rig.Job, *json.Encoder){hubRole: playHub, agentsRole: playAgents},
}

func main() {
	agents := flag.Int("agents", 2000, "agents that dial one server; 0 for none")
	suite.Main(func(ctx context.Context, rounds int) error {
		if *agents <= 0 {
			return nil
		}
		return compareHubs(ctx, os.Stdout, *agents, rounds)
	})
}
