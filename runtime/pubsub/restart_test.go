package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// visit is one client of the component "s", which wants that many reports of an unknown loss.
func visit(want int) func(context.Context, *rpc.Node) error {
	return func(ctx context.Context, node *rpc.Node) error {
		c := must(connectToHub(ctx, node, "s"))
		s := must(counts.Subscribe(ctx, c))
		brief, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		var reports []string
		for {
			loss, lost := errors.AsType[*pubsub.Loss](errOf(s.Choose(brief)))
			if !lost {
				break
			}
			reports = append(reports, fmt.Sprint(loss.Count, loss.Unknown))
		}
		if got := strings.Join(reports, ""); got != strings.Repeat("0 true", want) {
			return fmt.Errorf("the losses are %q, want %d of unknown size", reports, want)
		}
		return c.Close(ctx)
	}
}

// glance is a client of "s" that stays for a time and chooses nothing.
func glance(d time.Duration) func(context.Context, *rpc.Node) error {
	return func(ctx context.Context, node *rpc.Node) error {
		c := must(connectToHub(ctx, node, "s"))
		return errors.Join(errOf(counts.Subscribe(ctx, c)), loop.Sleep(ctx, d), c.Close(ctx))
	}
}

// A scene has a dispatcher, and nodes that take turns at being a client.
type scene struct {
	*sim.World
	hub   *sim.Node
	nodes map[string]*sim.Node
}

func (s *scene) start(name string, work func(context.Context, *rpc.Node) error) {
	if s.nodes[name] == nil {
		s.nodes[name] = s.Node(name, func(*sim.Node) {})
	}
	s.nodes[name].Go(work)
}

func (s *scene) do(name string, work func(context.Context, *rpc.Node) error) {
	s.start(name, work)
	s.Wait()
}

// strand leaves an event for "s" at the dispatcher, from a publisher that stays connected.
func (s *scene) strand() {
	s.do("subscriber", visit(0))
	s.do("publisher", func(ctx context.Context, node *rpc.Node) error {
		return counts.Publish(ctx, must(connectToHub(ctx, node, "")), 1)
	})
}

func TestALossBetweenClientsIsReportedOnce(t *testing.T) {
	for name, story := range map[string]func(*scene){
		"the subscriber's node remembers": func(s *scene) {
			s.strand()
			s.nodes["publisher"].Crash()
			s.hub.Restart()
		},
		"a publisher is back first": func(s *scene) {
			s.strand()
			s.nodes["subscriber"].Restart()
			s.hub.Restart()
			s.Sleep(time.Minute)
		},
		"a publisher is back later": func(s *scene) {
			s.strand()
			s.nodes["subscriber"].Restart()
			s.Partition(s.nodes["publisher"])
			s.hub.Restart()
			s.start("healer", func(ctx context.Context, _ *rpc.Node) error {
				defer s.Heal()
				return loop.Sleep(ctx, 10*time.Second)
			})
		},
		"a client comes and goes untold": func(s *scene) {
			s.strand()
			s.hub.Restart()
			s.do("subscriber", glance(time.Second))
		},
		"a client lives through it untold": func(s *scene) {
			s.start("subscriber", glance(time.Minute))
			s.Sleep(time.Second)
			s.hub.Restart()
			s.Wait()
		},
		"the idle time passes": func(s *scene) {
			s.strand()
			s.Sleep(2 * time.Hour)
			s.nodes["subscriber"].Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				hub := simulateHub(w, pubsub.Semantics{Delivery: pubsub.UntilAcknowledged, IdleTime: time.Hour}, pubsub.Limits{})
				s := &scene{w, hub, map[string]*sim.Node{}}
				story(s)
				s.do("subscriber", visit(1))
				s.do("subscriber", visit(0))
			}, sim.Seeds(5))
		})
	}
}

func TestTooManyIdleSubscriptionsToRememberAreStillReported(t *testing.T) {
	onBus(t, pubsub.Semantics{Delivery: pubsub.UntilAcknowledged, IdleTime: time.Second}, pubsub.Limits{Subscriptions: 2}, func(b *bus) {
		for _, name := range []string{"a", "b", "c"} {
			c := b.client(name)
			b.expect(b.subscribe(c), "")
			check(c.Close(b.Context()))
			time.Sleep(time.Minute)
		}
		b.expect(b.subscribe(b.client("a")), "lost:0+")
		b.expect(b.subscribe(b.client("c")), "lost:0+")
	})
}
