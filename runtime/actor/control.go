package actor

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// A control holds what an actor must heed before its messages: a stop, and commands.
type control struct {
	raised  atomic.Bool // stopped or queue is set
	mu      sync.Mutex
	stopped error
	queue   []*command
	running *command // belongs to the actor's fiber
}

// pending is cheap enough for each receive. It may be true for a command that was withdrawn.
func (c *control) pending() bool { return c.raised.Load() }

// stop keeps the first reason.
func (c *control) stop(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = cmp.Or(c.stopped, reason)
	c.raised.Store(true)
}

func (c *control) stopReason() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

func (c *control) add(cmd *command) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, cmd)
	c.raised.Store(true)
}

// withdraw reports false if cmd has begun or was dropped.
func (c *control) withdraw(cmd *command) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.queue, cmd)
	if i >= 0 {
		c.queue = slices.Delete(c.queue, i, i+1)
	}
	return i >= 0
}

// heed returns why the actor has stopped, if it has. If resting, its
// state is complete, and the waiting commands run first.
func (c *control) heed(actor *cell, resting bool) error {
	for {
		c.mu.Lock()
		stopped := c.stopped
		if stopped != nil || !resting || len(c.queue) == 0 {
			c.raised.Store(stopped != nil || len(c.queue) > 0)
			c.mu.Unlock()
			return stopped
		}
		cmd := c.queue[0]
		c.queue = c.queue[1:]
		c.mu.Unlock()
		c.run(cmd, actor)
	}
}

func (c *control) run(cmd *command, actor *cell) {
	c.running = cmd
	// Only the first Set counts, so the deferred one matters only if a marshaler of the state panics.
	defer func() {
		c.running = nil
		cmd.done.Set(nil, ErrNoActor)
	}()
	cmd.done.Set(cmd.do(cmd.ctx, actor))
}

// failEarly answers whoever asked for the running command, if there is one. The command goes on.
func (c *control) failEarly(err error) {
	if c.running != nil {
		c.running.done.Set(nil, err)
	}
}

// drop makes those whose commands still wait look for the actor again.
func (c *control) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cmd := range c.queue {
		cmd.done.Set(nil, errRerouted)
	}
	c.queue = nil
}
