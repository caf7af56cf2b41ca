//go:build linux

// Command lossy times small calls on a link of 100 Mbit/s that delays packets by
// 20 ms and loses 1% of them, each way. It needs root, iproute2 and /dev/net/tun.
//
// The calls are either made 100 times a second beside a download on the same
// connection, or by 64 callers alone. Every contender has a link of its own between
// two network namespaces. Those that fill their link run two at a time, because more
// would make the links late, and the rest all at once. Each round has fresh processes,
// and each figure is the median of the rounds. TCP runs with CUBIC, which is Linux's
// default, and with BBR, which does not slow down for random loss.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rpcgen/rpcgen/bench/internal/link"
	"github.com/rpcgen/rpcgen/bench/internal/netns"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// The queue holds one round trip's worth.
var lossy = link.Wire{Delay: 20 * time.Millisecond, Loss: 0.01, PerByte: 80 * time.Nanosecond, Queue: 40 * time.Millisecond}

// A shorter sample has too few calls for a 99th percentile.
const shortest = 8 * time.Second

var (
	load    = rig.Workload{Bytes: 64, InFlight: 64}
	entries = []rig.Entry{{Name: "rpcgen"}, {Name: "rpcgen", Options: []string{rig.TCP}}, {Name: "grpc"}, {Name: "grpc", Options: []string{rig.Tuned}}}
	// quicAlone has its own congestion control, whatever the system's.
	quicAlone = rig.Entry{Name: "rpcgen", Options: []string{rig.QUIC}}
)

type row struct {
	trial
	congestion string
	link       link.Link
	samples    []rig.Sample
}

func main() {
	log.SetFlags(0)
	runChild()
	t := trial{Job: rig.Job{Load: load, Addr: link.ServerIP + ":7000"}}
	rounds := flag.Int("rounds", 5, "samples of each contender and workload")
	flag.DurationVar(&t.Warmup, "warmup", 2*time.Second, "time before each sample is measured")
	duration := flag.Duration("d", 0, "measured time of each sample, if longer than "+shortest.String())
	asJSON := rig.JSONFlag()
	flag.Parse()
	t.Duration = max(*duration, shortest)
	if flag.NArg() > 0 || *rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	rig.Check(netns.Isolate(func() error {
		rows, err := measure(t, *rounds)
		if err != nil {
			return err
		}
		log.Print(link.Lateness())
		if *asJSON {
			return rig.WriteFigures(os.Stdout, figures(rows)...)
		}
		printTable(rows)
		return nil
	}))
}

func measure(t trial, rounds int) (rows []*row, err error) {
	if err := os.Setenv("TMPDIR", netns.Scratch); err != nil {
		return nil, err
	}
	if t.Secrets, err = rig.NewSecrets(); err != nil {
		return nil, err
	}
	for _, t.Bulk = range []bool{true, false} {
		t.Entry = quicAlone
		rows = append(rows, &row{trial: t, congestion: "cubic"})
		for _, congestion := range []string{"cubic", "bbr"} {
			for _, t.Entry = range entries {
				rows = append(rows, &row{trial: t, congestion: congestion})
			}
		}
	}
	var heavy, light []*row
	for i, r := range rows {
		if r.link, err = link.New(i, lossy, r.congestion); err != nil {
			return nil, err
		}
		if r.fillsLink() {
			heavy = append(heavy, r)
		} else {
			light = append(light, r)
		}
	}
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, rounds)
		for batch := range slices.Chunk(heavy, 2) {
			if err := sample(batch); err != nil {
				return nil, err
			}
		}
		if err := sample(light); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// fillsLink reports whether the row has a download over BBR, which rpcgen's TCP always uses.
func (r *row) fillsLink() bool {
	return r.Bulk && (r.congestion == "bbr" || r.Entry.Name == "rpcgen" && !slices.Contains(r.Entry.Options, rig.QUIC))
}

// sample runs the rows at once.
func sample(rows []*row) error {
	var trials errgroup.Group
	for _, r := range rows {
		trials.Go(func() error {
			s, err := r.run(netns.Inside(r.link.Server), netns.Inside(r.link.Client))
			if err != nil {
				return fmt.Errorf("%s: %w", r.name(), err)
			}
			r.samples = append(r.samples, s)
			return nil
		})
	}
	return trials.Wait()
}
