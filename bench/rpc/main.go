// Command rpc times echo calls through rpcgen's stubs, through other Go RPC
// libraries, and through "floors" that have framing and no RPC logic.
//
//	go run ./rpc                                      # the table and the targets
//	go run ./rpc -c rpcgen,rpcgen+tcp,grpc -w 4096x64 # chosen contenders and workloads
//	go run ./rpc -c rpcgen-async -w 64x1024 -prof .   # with profiles
//
// Each sample has a fresh server process and a fresh client process, which talk
// TLS 1.3 over 127.0.0.1. The client keeps a fixed number of calls in flight and
// checks every reply. Rounds are interleaved, so that a slow spell of the machine
// falls on all contenders, and each figure is the median of the rounds.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"
)

const (
	defaultWorkloads = "64x1,64x64,64x1024"
	defaultEntries   = "rpcgen,rpcgen-async,rpcgen-future,grpc,grpc+tuned,grpc-stream,grpc-stream+tuned," +
		"nats,netrpc,drpc,connect,floor,floor-async"
)

// A plan is what to measure.
type plan struct {
	entries          []entry
	workloads        []workload
	rounds           int
	warmup, duration time.Duration
	profiles         string
}

func main() {
	log.SetFlags(0)
	if role := os.Getenv(roleVariable); role != "" {
		runChild(role)
		return
	}

	var p plan
	entries := flag.String("c", defaultEntries, "contenders, each `name[+option...]`:\n"+describeContenders())
	workloads := flag.String("w", defaultWorkloads, "workloads, each `BYTESxCALLS` in flight")
	flag.IntVar(&p.rounds, "rounds", 5, "samples of each contender and workload")
	flag.DurationVar(&p.warmup, "warmup", 300*time.Millisecond, "time before each sample is measured")
	flag.DurationVar(&p.duration, "d", time.Second, "measured time of each sample")
	flag.StringVar(&p.profiles, "prof", "", "write the last round's CPU and allocation profiles to this `folder`")
	flag.Parse()
	if flag.NArg() > 0 || p.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	p.entries = must(parseList(*entries, parseEntry))
	p.workloads = must(parseList(*workloads, parseWorkload))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	rows, err := p.run(ctx, os.Stderr)
	check(err)
	printTable(os.Stdout, rows)
	printTargets(os.Stdout, rows)
}

func (p plan) run(ctx context.Context, progress io.Writer) ([]row, error) {
	secrets, err := os.MkdirTemp("", "rpcbench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(secrets)
	if err := writeSecrets(secrets); err != nil {
		return nil, err
	}

	var rows []row
	for _, w := range p.workloads {
		for _, e := range p.entries {
			rows = append(rows, row{entry: e, load: w})
		}
	}
	for round := range p.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, p.rounds)
		for i, r := range rows {
			s, err := p.sample(ctx, job{Entry: r.entry, Load: r.load, Secrets: secrets, Profiles: p.profiles})
			if err != nil {
				return nil, fmt.Errorf("%v at %v: %w", r.entry, r.load, err)
			}
			rows[i].samples = append(r.samples, s)
		}
	}
	return rows, nil
}

func parseList[T any](list string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for text := range strings.SplitSeq(list, ",") {
		v, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// check ends the process on an error: a sample with a failed call is worthless.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
