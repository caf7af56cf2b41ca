package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
)

// A crew is the processes that one rpcd has started, to which its console can add.
type crew struct {
	app   *spawn.Application
	job   spawn.Job // the first, which has no program in a console that has attached
	ended chan *spawn.Process

	mu        sync.Mutex
	running   map[string]*spawn.Process // by name
	dismissed map[*spawn.Process]bool
}

func newCrew(app *spawn.Application, job spawn.Job) *crew {
	return &crew{app: app, job: job, ended: make(chan *spawn.Process), running: map[string]*spawn.Process{}, dismissed: map[*spawn.Process]bool{}}
}

func (c *crew) start(ctx context.Context, job spawn.Job) ([]*spawn.Process, error) {
	processes, err := c.app.Start(ctx, job)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range processes {
		c.running[p.Name()] = p
		go func() {
			_ = p.Wait(context.Background())
			c.ended <- p
		}()
	}
	return processes, err
}

// dismiss stops the process with this index, name or address, if there is one, and its end is no failure.
func (c *crew) dismiss(which string) (_ *spawn.Process, addr string) {
	now, cancel := context.WithCancel(context.Background())
	cancel() // a process need not join
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, p := range c.running {
		addr, _ = p.Addr(now)
		if (member{addr: addr, name: name, number: indexIn(name)}).answersTo(which) && !c.dismissed[p] {
			c.dismissed[p] = true
			p.Stop()
			return p, addr
		}
	}
	return nil, ""
}

func (c *crew) remove(p *spawn.Process) (dismissed, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dismissed = c.dismissed[p]
	delete(c.dismissed, p)
	delete(c.running, p.Name())
	return dismissed, len(c.running) == 0
}

// wait reports failures as they come, and returns when it is time to stop the rest.
func (c *crew) wait(ctx context.Context, keepGoing bool, stderr io.Writer) (first error) {
	for {
		var p *spawn.Process
		select {
		case <-ctx.Done():
			return cmp.Or(first, context.Cause(ctx))
		case p = <-c.ended:
		}
		dismissed, last := c.remove(p)
		if dismissed || ctx.Err() != nil {
			continue // even with none left, since the console may add more
		}
		if err := p.Wait(context.Background()); err != nil {
			fmt.Fprintln(stderr, "rpcd:", err)
			failure := exitError{code: exitRunFailed}
			if exit, ok := errors.AsType[*spawn.ExitError](err); ok {
				failure.code = exit.Code
			}
			first = cmp.Or(first, error(failure))
		}
		if last || first != nil && !keepGoing {
			return first
		}
	}
}
