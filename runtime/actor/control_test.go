package actor

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestCommandsRunInOrderAtRestUntilAStop(t *testing.T) {
	var (
		c   control
		ran []string
	)
	add := func(name string, then func()) *command {
		cmd := &command{do: func(context.Context, *cell) ([]byte, error) {
			ran = append(ran, name)
			then()
			return nil, nil
		}}
		c.add(cmd)
		return cmd
	}
	first, withdrawn := add("first", func() {}), add("withdrawn", func() {})
	add("stopping", func() { c.stop(ErrMoved); c.stop(ErrStopped) })
	late := add("late", func() {})
	if err := c.heed(nil, false); err != nil || ran != nil || !c.pending() || !c.withdraw(withdrawn) {
		t.Fatalf("away from rest, %v ran, with %v", ran, err)
	}
	if err := c.heed(nil, true); !errors.Is(err, ErrMoved) || !slices.Equal(ran, []string{"first", "stopping"}) || c.withdraw(first) {
		t.Fatalf("at rest, %v ran, with %v", ran, err)
	}
	c.drop()
	if _, err := late.done.Outcome(); !errors.Is(err, errRerouted) {
		t.Errorf("a dropped command got %v", err)
	}
}
