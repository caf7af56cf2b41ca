package actor

import (
	"context"
	"errors"
	"slices"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A command, such as to move or be saved, is carried out on the actor's own fiber,
// at a receive where its state is complete.
type command struct {
	ctx  context.Context
	do   func(context.Context, *cell) ([]byte, error)
	done sched.Cell[[]byte]
}

// runCommand returns errRerouted if the actor is not here.
func (ct *cellTable) runCommand(ctx context.Context, k key, do func(context.Context, *cell) ([]byte, error)) ([]byte, error) {
	cmd := &command{ctx: ctx, do: do}
	c, err := ct.assign(k, cmd)
	if err != nil {
		return nil, err
	}
	if err := cmd.done.Wait(ctx, "an actor to come to rest"); err != nil {
		c.mu.Lock()
		i := slices.Index(c.commands, cmd)
		if i >= 0 {
			c.commands = slices.Delete(c.commands, i, i+1)
		}
		c.mu.Unlock()
		if i >= 0 {
			return nil, err
		}
		// The command has begun. It has the same context, so it ends soon.
		cmd.done.Block("an actor to leave")
	}
	return cmd.done.Outcome()
}

func (ct *cellTable) assign(k key, cmd *command) (*cell, error) {
	ct.sys.mu.Lock()
	defer ct.sys.mu.Unlock()
	c := ct.byKey[k]
	switch {
	case c == nil:
		return nil, errRerouted
	case c.image == nil:
		return nil, errNoState
	case c.saved:
		return nil, errors.New("the actor has been saved")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands = append(c.commands, cmd)
	c.interrupted.Store(true)
	c.arrived.Raise()
	return c, nil
}

// runCommands returns why the actor has stopped, if it has. If resting, its
// state is complete, and the waiting commands run first.
func (c *cell) runCommands(resting bool) error {
	for {
		c.mu.Lock()
		stopped := c.stopped
		if stopped != nil || !resting || len(c.commands) == 0 {
			c.interrupted.Store(stopped != nil || len(c.commands) > 0)
			c.mu.Unlock()
			return stopped
		}
		c.command, c.commands = c.commands[0], c.commands[1:]
		c.mu.Unlock()
		c.runCommand()
	}
}

func (c *cell) runCommand() {
	cmd := c.command
	// Only the first Set counts, so the deferred one matters only if a marshaler of the state panics.
	defer func() {
		c.command = nil
		cmd.done.Set(nil, ErrNoActor)
	}()
	cmd.done.Set(cmd.do(cmd.ctx, c))
}

func (c *cell) dropCommands() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cmd := range c.commands {
		cmd.done.Set(nil, errRerouted)
	}
	c.commands = nil
}
