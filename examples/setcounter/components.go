package main

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

//go:generate go tool rpcgen .

// A Change names the element that was inserted or removed.
//
//rpcgen:message
type Change struct{ Element int }

var (
	inserted = pubsub.NewTopic("set.inserted", ChangeCodec())
	removed  = pubsub.NewTopic("set.removed", ChangeCodec())
	changes  = pubsub.NewTopic("set.*", ChangeCodec())
)

// removalPriority puts removals first in a pool that goes by priority.
const removalPriority = 1

// A Set publishes its changes. A change takes effect even if publishing it fails.
type Set struct {
	client   *pubsub.Client
	elements map[int]bool
}

func NewSet(client *pubsub.Client) *Set { return &Set{client, map[int]bool{}} }

func (s *Set) Size() int { return len(s.elements) }

func (s *Set) Insert(ctx context.Context, element int) error {
	if s.elements[element] {
		return nil
	}
	s.elements[element] = true
	return inserted.Publish(ctx, s.client, Change{element})
}

func (s *Set) Remove(ctx context.Context, element int) error {
	if !s.elements[element] {
		return nil
	}
	delete(s.elements, element)
	return removed.Publish(ctx, s.client, Change{element}, pubsub.Priority(removalPriority))
}

// A Counter follows a set's size. It acknowledges in batches, as one that saves
// its count now and then would.
type Counter struct {
	// SkipsOld makes it pass over an event whose ID is not the highest so far.
	SkipsOld bool
	Count    int

	subscription *pubsub.Subscription[Change]
	highest      uint64
	taken        []pubsub.Event[Change]
}

func (c *Counter) Subscribe(ctx context.Context, client *pubsub.Client, pool pubsub.SubscribeOption) (err error) {
	c.subscription, err = changes.Subscribe(ctx, client, pool)
	return err
}

// Take waits for a change, and counts it.
func (c *Counter) Take(ctx context.Context) error {
	if c.subscription == nil {
		return errors.New("the counter has not subscribed")
	}
	e, err := c.subscription.Choose(ctx)
	if err != nil {
		return err
	}
	c.taken = append(c.taken, e)
	if c.SkipsOld && e.ID <= c.highest {
		return nil
	}
	c.highest = e.ID
	if e.Topic == inserted.String() {
		c.Count++
	} else {
		c.Count--
	}
	return nil
}

// Ack acknowledges the changes taken so far.
func (c *Counter) Ack() {
	for _, e := range c.taken {
		e.Ack()
	}
	c.taken = nil
}
