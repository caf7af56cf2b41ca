// Command workers counts primes on a pool of spawned processes, first handing out
// tasks round-robin and then to whichever worker broadcasts that it is free. Both
// times one worker joins and another is killed halfway, and the total is still right.
//
// The workers run on this machine or, with -on, under the rpcd daemons of others,
// which must list this program as "workers".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/examples/local"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const taskSize = 25_000

var (
	limit   = flag.Int("limit", 3_000_000, "count the primes below this")
	count   = flag.Int("n", 2, "the number of workers at the start")
	steady  = flag.Bool("steady", false, "let no worker join or die")
	daemons = flag.String("on", "", "the addresses of rpcd daemons, with commas between them")
	keyPath = flag.String("key", "", "the file of a key that those daemons allow")
	listen  = flag.String("listen", local.AnyPort, "an address of this machine that the workers can reach")
)

func main() {
	flag.Parse()
	local.Split(lead, work)
}

func lead(ctx context.Context) error {
	if *count < 1 {
		return errors.New("-n must be at least 1")
	}
	job, err := workerJob()
	if err != nil {
		return err
	}
	if job.Node != nil {
		defer job.Node.Close()
	}

	// The application has a key of its own, so workers can call nobody else.
	key := rpc.NewKey()
	node, err := rpc.NewNode(key)
	if err != nil {
		return err
	}
	defer node.Close()
	m := new(master)
	RegisterMaster(node, m, rpc.OnLoop)
	if err := node.Listen(*listen); err != nil {
		return err
	}
	owner := spawn.NewApplication("primes", key)
	defer owner.Close()
	if m.app, err = owner.Join(ctx, node); err != nil {
		return err
	}
	c := &crew{node: node, app: m.app, owner: owner, job: job}
	if err := c.hire(ctx, *count); err != nil {
		return err
	}

	fmt.Println("round-robin")
	if err := c.run(ctx, m.roundRobin); err != nil {
		return err
	}
	fmt.Println("to whichever worker is free")
	return c.run(ctx, m.toTheFree)
}

// workerJob says where workers run.
func workerJob() (spawn.Job, error) {
	if *daemons == "" {
		self, err := os.Executable()
		return spawn.Job{Program: self}, err
	}
	key, err := rpc.LoadKey(*keyPath)
	if err != nil {
		return spawn.Job{}, fmt.Errorf("-on needs -key: %w", err)
	}
	node, err := rpc.NewNode(key)
	return spawn.Job{Program: "workers", Daemons: strings.Split(*daemons, ","), Node: node}, err
}

// A crew is the worker processes, oldest first.
type crew struct {
	node    *rpc.Node
	app     *cluster.App
	owner   *spawn.Application
	job     spawn.Job
	workers []*spawn.Process
	killed  int
}

func workerName(index int) string { return fmt.Sprint("worker ", index+1) }

// hire starts n more workers, and waits until they are members.
func (c *crew) hire(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	c.job.Count = n
	hired, err := c.owner.Start(ctx, c.job)
	if err != nil {
		return err
	}
	c.workers = append(c.workers, hired...)
	for _, p := range hired {
		if _, err := p.Addr(ctx); err != nil {
			return err
		}
	}
	return c.app.Await(ctx, 1+len(c.workers)-c.killed)
}

// run adds up one job's results, and changes the crew while they come in.
func (c *crew) run(ctx context.Context, start strategy) error {
	var tasks []Span
	for from := 0; from < *limit; from += taskSize {
		tasks = append(tasks, Span{from, min(from+taskSize, *limit)})
	}
	began, results := time.Now(), make(chan result, len(tasks))
	c.node.Go(func(ctx context.Context) { start(ctx, tasks, results) })

	line := newProgress(len(tasks))
	primes, shares := 0, map[string]int{}
	for done := 1; done <= len(tasks); done++ {
		var r result
		select {
		case r = <-results:
		case <-ctx.Done():
			r.err = ctx.Err()
		}
		if r.err != nil {
			line.say("stopped after %d tasks", done-1)
			return r.err
		}
		primes += r.Primes
		shares[r.Worker]++
		line.show(done)

		switch {
		case *steady || len(tasks) < 4:
		case done == len(tasks)/4:
			if err := c.hire(ctx, 1); err != nil {
				return err
			}
			line.say("%s joined", workerName(len(c.workers)-1))
		case done == len(tasks)/2:
			c.workers[c.killed].Kill()
			line.say("%s was killed", workerName(c.killed))
			c.killed++
		}
	}

	for _, name := range slices.Sorted(maps.Keys(shares)) {
		line.say("%s did %d tasks", name, shares[name])
	}
	line.say("there are %d primes below %d, counted in %.3f s", primes, *limit, time.Since(began).Seconds())
	return nil
}
