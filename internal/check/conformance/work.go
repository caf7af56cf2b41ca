package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/examples/setcounter/pubsubmodel"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

const (
	modelTries = 2
	// quietTime is longer than the pause after an event's first try.
	quietTime = 250 * time.Millisecond
)

// A try is what a worker sees of an event.
type try struct{ Value, Number int }

// work has the actions on a queue.
type work struct {
	hire           *model.Call[state, string, bool]
	resign         *model.Call[state, string, none]
	take           *model.Call[state, string, try]
	finish, refuse *model.Call[state, int, none]
	takeDeadLetter *model.Call[state, none, try]
	// empty checks that nothing more comes.
	empty *model.Call[state, none, none]
}

func newWork(a *actions) work {
	tryOf := func(job pubsubmodel.Job) (try, error) { return try{job.Value, job.Tries}, nil }
	held := func(s state) (values []int) {
		for _, job := range s.Queue.Jobs {
			if job.Held {
				values = append(values, job.Value)
			}
		}
		return values
	}
	return work{
		hire:           query(a, "Work", func(w world, component string) (bool, error) { return w.Work(component, "roomy") }),
		resign:         command(a, "Resign", world.Resign),
		take:           query(a, "Take", func(w world, component string) (try, error) { return tryOf(w.Take(component)) }).Over(alice, bob),
		finish:         command(a, "Finish", world.Finish).OverFunc(held),
		refuse:         command(a, "Refuse", world.Refuse).OverFunc(held),
		takeDeadLetter: query(a, "TakeDeadLetter", func(w world, _ none) (try, error) { return tryOf(w.TakeDeadLetter()) }),
		empty:          command(a, "Empty", func(w world, _ none) { w.Step.Require(len(w.Queue.Jobs) == 0) }),
	}
}

// emptying ends a scenario, and so shows the state that it has left the queue in.
func (w work) emptying() model.Scenario {
	return model.Sequence(anyOf(w.take, w.finish, w.takeDeadLetter), w.empty)
}

// working has two workers refuse, finish and abandon events.
func working(a *actions) model.Scenario {
	return model.Sequence(
		a.hire.With(alice), a.hire.With(bob),
		anyOf(a.publishing(2, plain), a.take, a.finish, a.refuse, a.resign.With(bob), a.close.With(bob)), a.emptying(),
	)
}

// dawdling lets a try's time run out, or only part of it.
func dawdling(a *actions) model.Scenario {
	return model.Sequence(
		a.hire.With(alice), a.hire.With(bob), a.publish.With(numbered(plain, 1)),
		model.Repeat(a.tick, 0, 1), a.take, model.Repeat(a.tick, 1, 2), a.emptying(),
	)
}

// A crew makes the model's calls on a queue.
type crew struct {
	*driver
	terms   []pubsub.SubscribeOption
	workers map[string]*pool
	reader  *pool
	held    map[int]received
}

func bindCrew(d *driver, idleTime time.Duration) {
	c := &crew{driver: d, terms: []pubsub.SubscribeOption{jobs, pubsub.Tries(d.rules.Tries)}, workers: map[string]*pool{}, held: map[int]received{}}
	if idleTime > 0 {
		c.terms = append(c.terms, pubsub.AckWithin(idleTime))
	}
	bind(d, d.hire, c.doHire)
	bindCommand(d, d.resign, func(ctx context.Context, component string) error { return c.workers[component].Unsubscribe(ctx) })
	bind(d, d.take, func(ctx context.Context, component string) (try, error) { return c.takeFrom(ctx, c.workers[component]) })
	bindCommand(d, d.finish, func(_ context.Context, value int) error {
		c.held[value].Ack()
		return nil
	})
	bindCommand(d, d.refuse, func(_ context.Context, value int) error { return c.held[value].Refuse() })
	bind(d, d.takeDeadLetter, func(ctx context.Context, _ none) (try, error) {
		got, err := c.takeFrom(ctx, c.reader)
		c.held[got.Value].Ack()
		return got, err
	})
	bindCommand(d, d.empty, c.doEmpty)
}

func (c *crew) join(ctx context.Context, component string, options ...pubsub.SubscribeOption) (*pool, error) {
	client, err := c.client(ctx, component)
	if err != nil {
		return nil, err
	}
	return notes.Subscribe(ctx, client, options...)
}

func (c *crew) doHire(ctx context.Context, component string) (continued bool, err error) {
	if c.workers[component], err = c.join(ctx, component, c.terms...); err == nil && c.reader == nil {
		c.reader, err = c.join(ctx, carol, deadLetters)
	}
	return err == nil && c.workers[component].Continued(), err
}

func (c *crew) takeFrom(ctx context.Context, p *pool) (try, error) {
	e, err := p.Choose(ctx)
	c.held[e.Value.N] = e
	return try{e.Value.N, e.Try}, err
}

func (c *crew) doEmpty(ctx context.Context, _ none) error {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), quietTime)
	defer cancel()
	pools := []*pool{c.reader}
	for _, component := range slices.Sorted(maps.Keys(c.workers)) {
		pools = append(pools, c.workers[component])
	}
	for _, p := range pools {
		if got, err := c.takeFrom(ctx, p); err == nil {
			return fmt.Errorf("an empty queue gave %+v", got)
		} else if ctx.Err() == nil && !errors.Is(err, pubsub.ErrClosed) {
			return fmt.Errorf("choosing from an empty queue: %w", err)
		}
	}
	return nil
}
