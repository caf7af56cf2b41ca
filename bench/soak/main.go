//go:build linux

// Soak checks the runtime's promises on real processes, among lost packets,
// partitions and kills. It needs root, iproute2 and nftables.
//
// It works in mount and network namespaces that nothing else holds, so all that
// it makes goes away with it, however it ends, and no packet can leave them.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/netns"
	"github.com/rpcgen/rpcgen/internal/check/promises/child"
	"github.com/rpcgen/rpcgen/internal/check/promises/strain"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type settings struct {
	Calls int
	Seed  uint64
	Mixed time.Duration
	Limit time.Duration
	Only  string
}

func main() {
	strain.Main()
	child.Main("member", runMember)
	var s settings
	flag.IntVar(&s.Calls, "calls", 10_000_000, "how many calls to make among faults")
	flag.Uint64Var(&s.Seed, "seed", 1, "chooses the faults and the calls")
	flag.DurationVar(&s.Mixed, "mixed", 15*time.Minute, "how long the mixed load runs")
	flag.DurationVar(&s.Limit, "limit", 35*time.Minute, "fail after this long")
	flag.StringVar(&s.Only, "only", "", "run only the checks whose names match this `regexp`")
	flag.Parse()
	if err := netns.Isolate(s.run); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

type check struct {
	name string
	run  func() (report string, _ error)
}

func (s settings) run() error {
	wanted, err := regexp.Compile(s.Only)
	if err != nil {
		return err
	}
	if s.Calls < 1 || s.Calls > 1<<31 {
		return fmt.Errorf("-calls is %d, and must be from 1 to %d", s.Calls, 1<<31)
	}
	if s.Mixed < 3*time.Second {
		return fmt.Errorf("-mixed is %v, and must be at least 3s", s.Mixed)
	}
	if err := buildNetwork(); err != nil {
		return err
	}
	lab, err := strain.NewLab(netns.Scratch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Limit)
	defer cancel()
	ran, failed := 0, 0
	for _, c := range s.checks(ctx, lab) {
		if !wanted.MatchString(c.name) {
			continue
		}
		report, err := c.run()
		lab.Clear()
		if ran++; err != nil {
			failed++
			fmt.Printf("FAIL %s: %v\n     %s\n", c.name, err, report)
		} else {
			fmt.Printf("ok   %s: %s\n", c.name, report)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the limit of %v has passed", s.Limit)
		}
	}
	if failed > 0 || ran == 0 {
		return fmt.Errorf("%d of %d checks passed", ran-failed, ran)
	}
	return nil
}

func (s settings) checks(ctx context.Context, lab *strain.Lab) []check {
	links := links{ctx, lab}
	return []check{
		{"blocked UDP", links.blockedUDP},
		{"IPv6", func() (string, error) { return links.carries(spare.addr6(), 1500) }},
		{"small MTU", func() (string, error) { return links.carries(spare.addr(), 1280) }},
		{"small MTU, IPv6", func() (string, error) { return links.carries(spare.addr6(), 1280) }},
		{"vanished peer, QUIC", func() (string, error) { return links.vanishedPeer(rpc.OverQUIC()) }},
		{"vanished peer, TCP", func() (string, error) { return links.vanishedPeer(rpc.OverTCP()) }},
		{"restarted peer, QUIC", func() (string, error) { return links.restartedPeer(rpc.OverQUIC()) }},
		{"restarted peer, TCP", func() (string, error) { return links.restartedPeer(rpc.OverTCP()) }},
		{"big stream, QUIC", func() (string, error) { return lab.BigStream(ctx, 1<<30, rpc.OverQUIC()) }},
		{"big stream, TCP", func() (string, error) { return lab.BigStream(ctx, 1<<30, rpc.OverTCP()) }},
		{"overload", func() (string, error) { return lab.Overload(ctx, 100_000) }},
		{"parked handlers", func() (string, error) { return lab.ParkedHandlers(ctx, 100_000) }},
		{"blocked loop", func() (string, error) { return lab.BlockedLoop(ctx, 100_000) }},
		{"slow reader", func() (string, error) { return lab.SlowReader(ctx, 1000) }},
		{"rolling restart", func() (string, error) { return lab.RollingRestart(ctx, 10) }},
		{"mixed", func() (string, error) { return lab.Mixed(ctx, int(s.Mixed/time.Second)) }},
		{"storm", func() (string, error) { return runStorm(ctx, s, lab.KeyFile) }},
	}
}
