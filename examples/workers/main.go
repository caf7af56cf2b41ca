// Command workers counts primes on a pool of processes, first handing out tasks
// round-robin and then to whichever worker is free. Both times one worker joins
// and another is killed halfway, and the total is still right.
package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/examples/internal/local"
)

const limit, taskSize = 3_000_000, 25_000

func main() { local.Main(demo, local.Roles{"worker": work}) }

func demo(ctx context.Context, cluster *local.Cluster) error {
	m := newMaster(cluster.Node)
	if err := cluster.Node.Listen(local.AnyPort); err != nil {
		return err
	}
	c := &crew{cluster: cluster}
	for range 2 {
		if _, err := c.hire(ctx); err != nil {
			return err
		}
	}

	fmt.Println("round-robin")
	if err := c.run(ctx, m.roundRobin); err != nil {
		return err
	}
	fmt.Println("to whichever worker is free")
	return c.run(ctx, m.toTheFree)
}

// A crew is the worker processes, oldest first.
type crew struct {
	cluster *local.Cluster
	workers []*local.Process
	killed  int
}

func workerName(index int) string { return fmt.Sprint("worker ", index+1) }

func (c *crew) hire(ctx context.Context) (name string, err error) {
	name = workerName(len(c.workers))
	p, err := c.cluster.Start(ctx, "worker", c.cluster.Node.Addr(), name)
	if err != nil {
		return "", err
	}
	c.workers = append(c.workers, p)
	return name, nil
}

func (c *crew) killOldest() (name string) {
	c.workers[c.killed].Kill()
	c.killed++
	return workerName(c.killed - 1)
}

// run adds up one job's results, and changes the crew while they come in.
func (c *crew) run(ctx context.Context, start strategy) error {
	var tasks []Span
	for from := 0; from < limit; from += taskSize {
		tasks = append(tasks, Span{from, min(from+taskSize, limit)})
	}
	results := make(chan result, len(tasks))
	c.cluster.Node.Go(func(ctx context.Context) { start(ctx, tasks, results) })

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

		switch done {
		case len(tasks) / 4:
			name, err := c.hire(ctx)
			if err != nil {
				return err
			}
			line.say("%s joined", name)
		case len(tasks) / 2:
			line.say("%s was killed", c.killOldest())
		}
	}

	for _, name := range slices.Sorted(maps.Keys(shares)) {
		line.say("%s did %d tasks", name, shares[name])
	}
	line.say("there are %d primes below %d", primes, limit)
	return nil
}
