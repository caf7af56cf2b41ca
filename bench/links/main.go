//go:build linux

// Command links measures what echo calls cost on links that are idle or slow. It needs
// root, iproute2 and /dev/net/tun.
//
//	go run ./links -w loopback-100:64x8,lan-2000:64x8           # CPU for each call, at so many calls a second
//	go run ./links -w slow:32000x8 -c rpcgen+compress,grpc+gzip # JSON at 10 Mbit/s
//
// The method is that of command rpc. The links are relayed by the parent process,
// whose CPU time is not counted. A paced client's time includes a timer's wake-up for each call.
package main

import (
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/link"
	"github.com/rpcgen/rpcgen/bench/internal/netns"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A pattern has paced calls of random bytes, or else as many calls of JSON as its wire carries.
type pattern struct {
	// wire is nil for loopback.
	wire      *link.Wire
	perSecond int
}

var (
	// 1 Gbit/s with a round trip of 1 ms, and 10 Mbit/s with one of 10 ms.
	lan  = &link.Wire{Delay: 500 * time.Microsecond, PerByte: 8 * time.Nanosecond, Queue: time.Millisecond}
	slow = &link.Wire{Delay: 5 * time.Millisecond, PerByte: 800 * time.Nanosecond, Queue: 100 * time.Millisecond}

	patterns = map[string]pattern{
		"loopback-100": {nil, 100}, "loopback-2000": {nil, 2000},
		"lan-100": {lan, 100}, "lan-2000": {lan, 2000},
		"slow": {wire: slow},
	}
)

var suite = rig.Suite{
	Contenders: contenders, Entries: "rpcgen,rpcgen+tcp,grpc,grpc+tuned",
	Patterns: slices.Sorted(maps.Keys(patterns)), Workloads: "loopback-100:64x8,loopback-2000:64x8,lan-100:64x8,lan-2000:64x8",
}

func main() {
	log.SetFlags(0)
	if suite.RunChild() {
		return
	}
	rig.Check(netns.Isolate(func() error {
		rig.Check(os.Setenv("TMPDIR", netns.Scratch))
		rig.Check(netns.IP("link set lo up"))
		places := map[*link.Wire]rig.Place{}
		for i, w := range []*link.Wire{lan, slow} {
			l := rig.Must(link.New(i, *w, "cubic"))
			places[w] = rig.Place{Server: netns.Inside(l.Server), Client: netns.Inside(l.Client), Host: link.ServerIP}
		}
		suite.Place = func(w rig.Workload) rig.Place { return places[patterns[w.Pattern].wire] }
		suite.Main()
		return nil
	}))
}
