package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func simulateHub(w *sim.World, semantics pubsub.Semantics, limits pubsub.Limits) *sim.Node {
	return w.Node("hub", func(n *sim.Node) { must(pubsub.Serve(n.RPC(), semantics, pubsub.Limit(limits))) })
}

func connectToHub(ctx context.Context, node *rpc.Node, name string) (*pubsub.Client, error) {
	for {
		c, err := pubsub.Connect(ctx, node, "hub", name)
		if err == nil || loop.Sleep(ctx, 50*time.Millisecond) != nil {
			return c, err
		}
	}
}

// A tally is what one subscriber has seen, over all its lives.
type tally struct {
	subscribed bool
	seen       map[count]bool
	lost       int
	unknown    bool
}

// consume acknowledges events slowly, and out of order.
func (a *tally) consume(ctx context.Context, w *sim.World, s *subscription, order pubsub.PoolOrder) {
	last := count(-1)
	for {
		e, err := s.Choose(ctx)
		if loss, ok := errors.AsType[*pubsub.Loss](err); ok {
			a.lost, a.unknown = a.lost+loss.Count, a.unknown || loss.Unknown
			continue
		}
		switch {
		case errors.Is(err, loop.ErrClosed):
			return
		case err != nil:
			w.Fatalf("choosing: %v", err)
		case e.Redelivered:
		case a.seen[e.Value]:
			w.Errorf("%d came again, and not as a redelivery", e.Value)
		case order == pubsub.FIFO && e.Value < last:
			w.Errorf("%d came after %d", e.Value, last)
		}
		a.seen[e.Value], last = true, e.Value
		if loop.Sleep(ctx, time.Duration(w.Choose(3))*20*time.Millisecond) == nil {
			e.Ack()
		}
	}
}

func TestEveryEventArrivesOrIsReportedAmongFaults(t *testing.T) {
	const events = 30
	for name, test := range map[string]struct {
		semantics pubsub.Semantics
		limits    pubsub.Limits
		crashes   string
		lossless  bool
	}{
		"best effort":        {limits: pubsub.Limits{Absence: time.Hour}},
		"forgetful":          {limits: pubsub.Limits{Absence: time.Millisecond}},
		"kept":               {semantics: kept, limits: pubsub.Limits{Absence: time.Hour}, lossless: true},
		"little memory":      {semantics: kept, limits: pubsub.Limits{Absence: time.Hour, Memory: 4000}},
		"subscriber crashes": {semantics: kept, limits: pubsub.Limits{Absence: time.Hour}, crashes: "subscriber", lossless: true},
		"dispatcher crashes": {semantics: kept, crashes: "hub"},
	} {
		t.Run(name, func(t *testing.T) {
			forgets := test.limits.Absence != time.Hour
			sim.Run(t, func(w *sim.World) {
				nodes := map[string]*sim.Node{"hub": simulateHub(w, test.semantics, test.limits)}
				tallies := make([]tally, 3)
				nodes["subscriber"] = w.Node("subscriber", func(n *sim.Node) {
					node := n.RPC()
					for i := range tallies {
						node.Go(func(ctx context.Context) {
							a, order := &tallies[i], pubsub.PoolOrder(i)
							c, err := connectToHub(ctx, node, fmt.Sprint("s", i))
							if err != nil {
								return
							}
							if s, err := counts.Subscribe(ctx, c, pubsub.Pool(order, 4)); err == nil {
								if !a.subscribed {
									*a = tally{subscribed: true, seen: map[count]bool{}}
								}
								a.consume(ctx, w, s, order)
							}
						})
					}
				})
				var accepted []count
				w.Client("publisher", func(ctx context.Context, node *rpc.Node) error {
					c := must(connectToHub(ctx, node, ""))
					for slices.ContainsFunc(tallies, func(a tally) bool { return !a.subscribed }) {
						check(loop.Sleep(ctx, 50*time.Millisecond))
					}
					for v := count(0); v < events; v += 3 {
						err := errors.Join(
							counts.Enqueue(ctx, c, v, pubsub.Priority(1)), counts.Enqueue(ctx, c, v+1), counts.Publish(ctx, c, v+2, pubsub.Priority(2)), c.Flush(ctx))
						if err == nil {
							accepted = append(accepted, v, v+1, v+2)
						} else if !forgets {
							return err
						}
						check(loop.Sleep(ctx, 30*time.Millisecond))
					}
					return c.Close(ctx)
				})
				if test.crashes == "" {
					w.Chaos(sim.NetworkFaults | sim.Pauses)
				} else {
					w.Chaos(sim.NetworkFaults|sim.Crashes, nodes[test.crashes])
				}
				w.Eventually("all is accounted for", time.Minute, func() error {
					for i, a := range tallies {
						missing := len(slices.DeleteFunc(slices.Clone(accepted), func(v count) bool { return a.seen[v] }))
						if test.lossless && a.lost > 0 || !forgets && (a.unknown || a.lost != missing) || !a.unknown && a.lost < missing {
							return fmt.Errorf("subscriber %d misses %d events, and was told of %d (unknown: %v)", i, missing, a.lost, a.unknown)
						}
					}
					return nil
				})
			}, sim.Seeds(20))
		})
	}
}

func TestNotificationOrder(t *testing.T) {
	for order, want := range map[pubsub.Order]string{pubsub.NotifyByArrival: "abcd", pubsub.NotifyByPriority: "bdca", pubsub.NotifyAtRandom: ""} {
		sim.Run(t, func(w *sim.World) {
			simulateHub(w, pubsub.Semantics{Order: order}, pubsub.Limits{})
			w.Client("components", func(ctx context.Context, node *rpc.Node) error {
				var woken string
				for i, rank := range []int{-1, 5, 0, 5} {
					name := "abcd"[i : i+1]
					s := must(countsOn([]string{"counts", "*"}[i%2]).Subscribe(ctx, must(connectToHub(ctx, node, name)), pubsub.Rank(rank)))
					node.Go(func(ctx context.Context) {
						for errOf(s.Choose(ctx)) == nil {
							woken += name
						}
					})
				}
				publisher, orders := must(connectToHub(ctx, node, "")), map[string]bool{}
				for range 20 {
					woken = ""
					check(errors.Join(counts.Publish(ctx, publisher, 0), loop.Sleep(ctx, time.Second)))
					orders[woken] = true
				}
				if want == "" && len(orders) < 6 || want != "" && (len(orders) != 1 || !orders[want]) {
					return fmt.Errorf("the orders were %v, want %q", orders, want)
				}
				return nil
			})
		}, sim.Seeds(3))
	}
}

func TestARestartedDispatcherGetsItsSubscribersBack(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		hub := simulateHub(w, pubsub.Semantics{Delivery: pubsub.UntilAcknowledged, Join: pubsub.JoinByPublishing}, pubsub.Limits{})
		w.Client("component", func(ctx context.Context, node *rpc.Node) error {
			c := must(connectToHub(ctx, node, "c"))
			check(counts.Publish(ctx, c, 0))
			s := must(counts.Subscribe(ctx, c, pubsub.Pool(pubsub.FIFO, 1)))
			check(errors.Join(counts.Publish(ctx, c, 1), counts.Publish(ctx, c, 2), loop.Sleep(ctx, time.Minute), counts.Publish(ctx, c, 3), c.Flush(ctx)))
			if loss, _ := errors.AsType[*pubsub.Loss](errOf(s.Choose(ctx))); loss == nil || !loss.Unknown || s.Len() != 1 {
				return fmt.Errorf("the loss is %w, and a pool of 1 holds %d", loss, s.Len())
			}
			before := must(s.Choose(ctx))
			before.Ack()
			if after := must(s.Choose(ctx)); before.Value != 1 || after.Value != 3 || after.ID <= before.ID {
				return fmt.Errorf("got %+v and %+v", before, after)
			}
			return nil
		})
		w.Sleep(time.Second)
		hub.Crash()
		hub.Restart()
	}, sim.Seeds(5))
}

func TestWhatHappensDuringAPartitionIsToldAfterIt(t *testing.T) {
	for _, test := range []struct {
		semantics pubsub.Semantics
		partition time.Duration
		want      error
	}{
		{pubsub.Semantics{IdleTime: 15 * time.Second}, 30 * time.Second, pubsub.ErrLeft},
		{pubsub.Semantics{IdleTime: 15 * time.Second}, 3 * time.Minute, pubsub.ErrLeft},
		{kept, 30 * time.Second, pubsub.ErrReplaced},
	} {
		sim.Run(t, func(w *sim.World) {
			var dispatcher *pubsub.Dispatcher
			hub := w.Node("hub", func(n *sim.Node) { dispatcher = must(pubsub.Serve(n.RPC(), test.semantics)) })
			component := w.Client("component", func(ctx context.Context, node *rpc.Node) error {
				if _, err := must(counts.Subscribe(ctx, must(connectToHub(ctx, node, "c")))).Choose(ctx); !errors.Is(err, test.want) {
					return fmt.Errorf("got %w, want %w", err, test.want)
				}
				return nil
			})
			w.Sleep(time.Second)
			hub.Go(func(ctx context.Context, _ *rpc.Node) error {
				if _, err := dispatcher.Connect(ctx, "c"); rpc.CodeOf(err) != rpc.PermissionDenied {
					return fmt.Errorf("another identity's attempt on the name gave %w", err)
				}
				return nil
			})
			w.Partition(component)
			w.Sleep(test.partition)
			w.Heal()
			if test.semantics == kept {
				component.Go(func(ctx context.Context, node *rpc.Node) error { return errOf(connectToHub(ctx, node, "c")) })
			}
		}, sim.Seeds(3))
	}
}
