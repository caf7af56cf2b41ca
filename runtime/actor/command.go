package actor

import (
	"context"
	"errors"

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
		if c.control.withdraw(cmd) {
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
	c.control.add(cmd)
	c.alert()
	return c, nil
}
