package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

var thorough = flag.Bool("thorough", false, "run every generated test of the settings that agree, and of the table's rows")

// A rig is the real components on a real dispatcher. The set is on its node.
type rig struct {
	*sim.World
	with             setting
	hub, counterNode *sim.Node
	set              *Set
	counter          Counter
	client           *pubsub.Client // the counter's
	cutOff, warned   bool
}

func simulate(t *testing.T, with setting, seeds int, work func(context.Context, *rig) error) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		r := &rig{World: w, with: with, counter: Counter{SkipsOld: with.skipsOld()}}
		var dispatcher *pubsub.Dispatcher
		r.hub = w.Node("hub", func(n *sim.Node) {
			var err error
			if dispatcher, err = pubsub.Serve(n.RPC(), with.semantics()); err != nil {
				w.Fatalf("%v", err)
			}
		})
		r.counterNode = w.Client(counterName, func(ctx context.Context, node *rpc.Node) (err error) {
			if r.client, err = pubsub.Connect(ctx, node, "hub", counterName); err != nil {
				return err
			}
			client, err := dispatcher.Connect(ctx, setName)
			if err != nil {
				return err
			}
			r.set = NewSet(client)
			if err := work(ctx, r); err != nil {
				return fmt.Errorf("%v: %w", with, err)
			}
			return nil
		})
	}, sim.Seeds(seeds), sim.Recheck(0))
	if t.Failed() {
		t.FailNow()
	}
}

func (r *rig) reading() reading { return reading{r.set.Size(), r.counter.Count, r.warned} }

func (r *rig) subscribe(ctx context.Context) error {
	return r.counter.Subscribe(ctx, r.client, pubsub.Pool(r.with.pool()))
}

// note keeps the errors that are warnings, and returns any other.
func (r *rig) note(err error) error {
	if _, lost := errors.AsType[*pubsub.Loss](err); lost || errors.Is(err, pubsub.ErrLeft) || errors.Is(err, pubsub.ErrNotJoined) {
		r.warned = true
		return nil
	}
	return err
}

// step takes one of the model's steps, and waits for what it sets off.
func (r *rig) step(ctx context.Context, name string) (reading, error) {
	var err error
	switch name {
	case "Subscribe":
		err = r.subscribe(ctx)
	case "Insert":
		err = r.set.Insert(ctx, r.set.Size()+1)
	case "Remove":
		err = r.set.Remove(ctx, r.set.Size())
	case "Take":
		err = r.counter.Take(ctx)
	case "Ack":
		r.counter.Ack()
	case "Cut":
		r.cutOff = true
		r.Partition(r.counterNode)
		r.Break(r.hub, r.counterNode)
	case "Mend":
		r.cutOff = false
		r.Heal()
	case "Idle":
		err = loop.Sleep(ctx, r.with.semantics().IdleTime+time.Second)
	default:
		err = fmt.Errorf("no step is named %s", name)
	}
	if err = r.note(err); err == nil && !r.cutOff {
		err = r.client.Flush(ctx)
	}
	return r.reading(), err
}

// finish lets the counter take all that it can still get.
func (r *rig) finish(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for r.counter.subscription != nil {
		r.counter.Ack()
		if err := r.client.Flush(ctx); err != nil {
			return err
		}
		err := r.counter.Take(ended)
		if errors.Is(err, context.Canceled) {
			break
		}
		if other := r.note(err); other != nil || errors.Is(err, pubsub.ErrLeft) {
			return other
		}
	}
	return nil
}

func TestEveryCounterexampleIsReal(t *testing.T) {
	t.Parallel()
	all := studied(t)
	for _, with := range settingsFrom(0) {
		found := all[with]
		if found == nil {
			continue
		}
		simulate(t, with, 1, func(ctx context.Context, r *rig) error {
			for _, name := range found.steps {
				if _, err := r.step(ctx, name); err != nil {
					return err
				}
			}
			if err := r.finish(ctx); err != nil {
				return err
			}
			if got := r.reading(); got != found.end || got.Size == got.Count {
				return fmt.Errorf("%v ends in %+v, and in the model in %+v", found.steps, got, found.end)
			}
			return nil
		})
	}
}

func TestTheComponentsFollowTheModel(t *testing.T) {
	t.Parallel()
	all := studied(t)
	settings, causes := all.agreeing(), all.causes()
	for _, cause := range causes {
		settings = append(settings, example(cause, causes))
	}
	for _, with := range settings {
		m, calls := newModel(with, maxChanges)
		graph, err := m.Explore()
		if err != nil {
			t.Fatal(err)
		}
		suite, err := graph.Suite()
		if err != nil {
			t.Fatal(err)
		}
		tests := suite.Tests()
		for i, test := range tests {
			if !*thorough && i%(len(tests)/4+1) != 0 {
				continue
			}
			simulate(t, with, 1, func(ctx context.Context, r *rig) error {
				h := &model.Harness{Timeout: time.Minute, Quiet: time.Millisecond}
				for name, call := range calls {
					call.Bind(h, func(ctx context.Context, _ model.None) (reading, error) { return r.step(ctx, name) })
				}
				return test.Run(ctx, h)
			})
		}
		if coverage := suite.Coverage(); len(coverage.Inconclusive) > 0 || *thorough && len(coverage.Missed) > 0 {
			t.Errorf("%v: %v", with, coverage)
		}
	}
}

// Here nothing waits for a flush, so events and acknowledgements are in flight
// when the connection breaks.
func TestSettingsThatAgreeDoSoRunningFreely(t *testing.T) {
	t.Parallel()
	for _, with := range studied(t).agreeing() {
		simulate(t, with, 10, func(ctx context.Context, r *rig) error {
			if err := r.subscribe(ctx); err != nil {
				return err
			}
			// An ample pool is so only for the model's few changes.
			count := 30
			if with.semantics().Delivery == pubsub.BestEffort {
				count = maxChanges
			}
			pause := func(ctx context.Context) error { return loop.Sleep(ctx, time.Duration(r.Choose(10))*time.Millisecond) }
			counting := loop.NewScope(ctx)
			counting.Go(func(ctx context.Context) error {
				for r.counter.Take(ctx) == nil && pause(ctx) == nil {
					if r.Choose(2) == 0 {
						r.counter.Ack()
					}
				}
				return nil
			})
			for changed := 0; changed < count; {
				before, change := r.set.Size(), []func(context.Context, int) error{r.set.Insert, r.set.Remove}[r.Choose(2)]
				if err := cmp.Or(change(ctx, r.Choose(5)), pause(ctx)); err != nil {
					return err
				}
				if r.set.Size() != before {
					changed++
				}
				if with.hasOutage() && r.Choose(8) == 0 {
					r.Break(r.hub, r.counterNode)
				}
			}
			if err := cmp.Or(counting.Close(), r.finish(ctx)); err != nil {
				return err
			}
			if got := r.reading(); got.Size != got.Count || got.Warned {
				return fmt.Errorf("they end in %+v", got)
			}
			return nil
		})
	}
}
