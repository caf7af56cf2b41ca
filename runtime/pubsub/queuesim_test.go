package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// simulateWorker starts a node that, in each of its lives, passes what it chooses to do.
func simulateWorker(w *sim.World, name, component string, do func(context.Context, pubsub.Event[count], error), options ...pubsub.SubscribeOption) *sim.Node {
	return w.Node(name, func(n *sim.Node) {
		node := n.RPC()
		node.Go(func(ctx context.Context) {
			c, err := connectToHub(ctx, node, component)
			if err != nil {
				return
			}
			s, err := counts.Subscribe(ctx, c, options...)
			for err == nil {
				var e pubsub.Event[count]
				e, err = s.Choose(ctx)
				if _, lost := errors.AsType[*pubsub.Loss](err); lost || err == nil {
					do(ctx, e, err)
					err = nil
				}
			}
		})
	})
}

// fillQueue makes the queue and publishes that many events, from the hub's own node.
func fillQueue(w *sim.World, events count, gap time.Duration, options ...pubsub.SubscribeOption) {
	w.Node("hub", func(n *sim.Node) {
		dispatcher := must(pubsub.Serve(n.RPC(), pubsub.Semantics{}))
		n.Go(func(ctx context.Context, _ *rpc.Node) error {
			c := must(dispatcher.Connect(ctx, ""))
			check(must(counts.Subscribe(ctx, c, options...)).Unsubscribe(ctx))
			for v := range events {
				if check(counts.Enqueue(ctx, c, v)); v%10 == 9 {
					check(loop.Sleep(ctx, gap))
				}
			}
			return c.Close(ctx)
		})
	})
}

func TestAQueueLosesNoEventAmongCrashingWorkers(t *testing.T) {
	const events = 60
	terms := []pubsub.SubscribeOption{jobs, pubsub.AckWithin(time.Second)}
	sim.Run(t, func(w *sim.World) {
		done := map[count]bool{}
		finish := func(e pubsub.Event[count], err error) {
			if err != nil {
				w.Errorf("%v", err)
			}
			done[e.Value] = true
			e.Ack()
		}
		fillQueue(w, events, 200*time.Millisecond, terms...)
		work := func(ctx context.Context, e pubsub.Event[count], err error) {
			if !e.Redelivered && e.Try > 1 {
				w.Errorf("%d is on try %d, and not redelivered", e.Value, e.Try)
			}
			switch fate := w.Choose(12); {
			case fate == 0:
				check(e.Refuse())
			case fate == 1: // It forgets the event.
			case loop.Sleep(ctx, time.Duration(fate%3)*40*time.Millisecond) == nil:
				finish(e, err)
			}
		}
		workers := []*sim.Node{
			simulateWorker(w, "a", "a", work, terms...), simulateWorker(w, "b", "", work, terms...),
			simulateWorker(w, "c", "", work, append(terms, pubsub.Pool(pubsub.Stack, 8))...),
			simulateWorker(w, "reader", "", func(_ context.Context, e pubsub.Event[count], err error) {
				if finish(e, err); e.Try != 5 {
					w.Errorf("%d is a dead letter after %d tries", e.Value, e.Try)
				}
			}, deadLetters),
		}
		w.Chaos(sim.AllFaults, workers...)
		w.Eventually("every event is done", 5*time.Minute, func() error {
			if len(done) < events {
				return fmt.Errorf("%d of %d are", len(done), events)
			}
			return nil
		})
	}, sim.Seeds(30))
}

func TestOnlyPoisonBecomesADeadLetter(t *testing.T) {
	for tries := 1; tries <= 4; tries++ {
		poison(t, tries)
	}
}

func poison(t *testing.T, tries int) {
	const events = 200
	poisonous := func(v count) bool { return v == 50 || v == 51 || v == 120 }
	sim.Run(t, func(w *sim.World) {
		done, deaths := map[count]bool{}, map[count]int{}
		fillQueue(w, events, 0, jobs)
		for _, name := range []string{"a", "b"} {
			var n *sim.Node
			n = simulateWorker(w, name, "", func(ctx context.Context, e pubsub.Event[count], _ error) {
				if !poisonous(e.Value) {
					done[e.Value] = true
					e.Ack()
					return
				}
				if deaths[e.Value]++; deaths[e.Value] > max(tries, 2) {
					w.Errorf("%d has killed %d workers", e.Value, deaths[e.Value])
				}
				n.Restart()
				_ = loop.Sleep(ctx, time.Hour)
			}, jobs, pubsub.Tries(tries))
		}
		simulateWorker(w, "reader", "", func(_ context.Context, e pubsub.Event[count], _ error) {
			if done[e.Value] = true; !poisonous(e.Value) {
				w.Errorf("%d is a dead letter", e.Value)
			}
		}, deadLetters)
		w.Eventually("every event is done", 10*time.Minute, func() error {
			if len(done) < events {
				return fmt.Errorf("%d of %d are", len(done), events)
			}
			return nil
		})
	}, sim.Seeds(4))
}

func TestAQueueSoonRecoversOverASlowLink(t *testing.T) {
	const events, fatal, tries = 12_000, 6000, 3
	for _, poisonous := range []bool{false, true} {
		sim.Run(t, func(w *sim.World) {
			w.SetLink(sim.Link{Latency: 25 * time.Millisecond})
			fillQueue(w, events, 0, jobs)
			done, deaths := map[count]bool{}, 0
			var worker *sim.Node
			worker = simulateWorker(w, "a", "a", func(ctx context.Context, e pubsub.Event[count], _ error) {
				if e.Value == fatal && (poisonous || deaths == 0) {
					deaths++
					worker.Restart()
					_ = loop.Sleep(ctx, time.Hour)
					return
				}
				if done[e.Value] = true; e.Try > 1 {
					w.Errorf("%d is on try %d", e.Value, e.Try)
				}
				e.Ack()
			}, jobs, pubsub.Tries(tries))
			simulateWorker(w, "reader", "", func(_ context.Context, e pubsub.Event[count], _ error) {
				if done[e.Value] = true; e.Value != fatal || e.Try != tries || deaths != tries {
					w.Errorf("%d is a dead letter on try %d, after %d deaths", e.Value, e.Try, deaths)
				}
			}, deadLetters)
			if !w.Until(20*time.Second, func() bool { return len(done) == events }) {
				w.Errorf("%d of %d events are done", len(done), events)
			}
		}, sim.Seeds(1))
	}
}

func TestWorkersThatVanishTogetherUseUpNoTries(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		simulateHub(w, pubsub.Semantics{}, pubsub.Limits{})
		var workers []*sim.Node
		var tries []int
		for i := range 10 {
			workers = append(workers, simulateWorker(w, fmt.Sprint("worker", i), "", func(_ context.Context, e pubsub.Event[count], _ error) {
				tries = append(tries, e.Try)
				e.Ack()
			}, jobs, pubsub.Tries(1)))
		}
		w.Sleep(time.Second)
		w.Partition(workers...)
		w.Client("publisher", func(ctx context.Context, node *rpc.Node) error {
			return counts.Publish(ctx, must(connectToHub(ctx, node, "")), 1)
		})
		w.Sleep(20 * time.Second)
		w.Heal()
		if w.Sleep(20 * time.Second); fmt.Sprint(tries) != "[1]" {
			w.Errorf("the tries are %v", tries)
		}
	}, sim.Seeds(5))
}

func TestAPausedWorkersEventGoesToAnother(t *testing.T) {
	terms := []pubsub.SubscribeOption{jobs, pubsub.AckWithin(2 * time.Second)}
	sim.Run(t, func(w *sim.World) {
		fillQueue(w, 1, 0, terms...)
		var tries []int
		note := func(_ context.Context, e pubsub.Event[count], _ error) { tries = append(tries, e.Try) }
		first := simulateWorker(w, "a", "", note, terms...)
		w.Sleep(time.Second)
		first.Pause()
		simulateWorker(w, "b", "", note, terms...)
		if w.Sleep(3 * time.Second); fmt.Sprint(tries) != "[1 2]" {
			w.Errorf("the tries are %v", tries)
		}
		first.Resume()
	}, sim.Seeds(3))
}

func TestAWorkerOutlivesItsDispatcher(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		hub := simulateHub(w, pubsub.Semantics{}, pubsub.Limits{})
		w.Client("worker", func(ctx context.Context, node *rpc.Node) error {
			c := must(connectToHub(ctx, node, ""))
			s := must(counts.Subscribe(ctx, c, jobs))
			check(counts.Publish(ctx, c, 1))
			before := must(s.Choose(ctx))
			if loss, _ := errors.AsType[*pubsub.Loss](errOf(s.Choose(ctx))); loss == nil || !loss.Unknown {
				return fmt.Errorf("the loss is %w", loss)
			}
			check(counts.Publish(ctx, c, 2))
			after := must(s.Choose(ctx))
			before.Ack() // It must not settle the new event, which has its ID.
			check(after.Refuse())
			if again := must(s.Choose(ctx)); again.Value != 2 || again.Try != 2 {
				return fmt.Errorf("got %+v", again)
			}
			return nil
		})
		w.Sleep(time.Second)
		hub.Restart()
	}, sim.Seeds(3))
}

// timeJobs returns how long workers take, over a round trip of 50 ms, for events whose jobs take that long.
func timeJobs(w *sim.World, workers int, events count, job func(worker int, v count) time.Duration) time.Duration {
	w.SetLink(sim.Link{Latency: 25 * time.Millisecond})
	fillQueue(w, events, 0, jobs)
	began := time.Now()
	for i := range workers {
		simulateWorker(w, fmt.Sprint("worker", i), "", func(ctx context.Context, e pubsub.Event[count], _ error) {
			if loop.Sleep(ctx, job(i, e.Value)) == nil {
				events--
				e.Ack()
			}
		}, jobs)
	}
	w.Until(time.Hour, func() bool { return events == 0 })
	return time.Since(began)
}

func TestWorkersStayBusyOverASlowLink(t *testing.T) {
	for name, test := range map[string]struct {
		events count
		job    func(worker int, v count) time.Duration
		ideal  time.Duration
	}{
		"1 ms":  {15_000, func(int, count) time.Duration { return time.Millisecond }, 5 * time.Second},
		"10 ms": {1500, func(int, count) time.Duration { return 10 * time.Millisecond }, 5 * time.Second},
		"a slow worker": {2010, func(worker int, _ count) time.Duration {
			return [...]time.Duration{5, 5, 500}[worker] * time.Millisecond
		}, 5 * time.Second},
		"slow jobs after quick ones": {3060, func(_ int, v count) time.Duration {
			return [...]time.Duration{1, 1000}[v/3000] * time.Millisecond
		}, 21 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				if took := timeJobs(w, 3, test.events, test.job); took > test.ideal+2*time.Second {
					w.Errorf("three workers took %v for their %v of work", took, test.ideal)
				}
			}, sim.Seeds(1))
		})
	}
}

// The workers wait in the order of their restarts, so each would get the job just before its turn.
func TestARollingRestartCostsALongJobTwoTries(t *testing.T) {
	for _, graceful := range []bool{true, false} {
		sim.Run(t, func(w *sim.World) {
			simulateHub(w, pubsub.Semantics{}, pubsub.Limits{})
			var restarts []func()
			var tries []int
			for i := range 6 {
				var c *pubsub.Client
				n := w.Node(fmt.Sprint("worker", i), func(n *sim.Node) {
					n.RPC().Go(func(ctx context.Context) {
						c = must(connectToHub(ctx, n.RPC(), fmt.Sprint(i)))
						if e, err := must(counts.Subscribe(ctx, c, jobs)).Choose(ctx); err == nil {
							tries = append(tries, e.Try)
						}
					})
				})
				restarts = append(restarts, func() {
					if graceful {
						n.RPC().Go(func(ctx context.Context) { check(c.Close(ctx)) })
						w.Sleep(time.Second)
					}
					n.Restart()
				})
				w.Sleep(time.Second)
			}
			w.Client("publisher", func(ctx context.Context, node *rpc.Node) error {
				return counts.Publish(ctx, must(connectToHub(ctx, node, "")), 1)
			})
			for _, restart := range restarts {
				w.Sleep(2 * time.Second)
				restart()
			}
			if w.Sleep(2 * time.Second); fmt.Sprint(tries) != "[1 2 3]" && fmt.Sprint(tries) != "[1 2]" {
				w.Errorf("the tries are %v", tries)
			}
		}, sim.Seeds(2))
	}
}
