package planted

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A contender enters its critical section once.
type contender struct {
	name         string
	breaksTies   bool
	node         *rpc.Node
	allGranted   func(struct{}, error)
	exclusionKey // all that changes
}

type exclusionKey struct {
	clock, asked, missing int
	inside, done          bool
	deferred              []string
}

func (c *contender) Request(ctx context.Context, from string, clock int) error {
	c.clock = max(c.clock, clock)
	if first := c.asked < clock || c.asked == clock && c.breaksTies && c.name < from; c.asked > 0 && !c.done && first {
		c.deferred = append(c.deferred, from)
		slices.Sort(c.deferred)
		return nil
	}
	return NewPeerClient(c.node.Peer(from)).Grant(ctx)
}

func (c *contender) Grant(context.Context) error {
	if c.missing--; c.missing == 0 {
		c.inside = true
		c.allGranted(struct{}{}, nil)
	}
	return nil
}

func (c *contender) contend(ctx context.Context, others []string) error {
	var granted *loop.Future[struct{}]
	granted, c.allGranted = loop.NewFuture[struct{}]()
	c.asked, c.missing = c.clock+1, len(others)
	if err := NewPeerBroadcast(c.node.Group(others...)).Request(ctx, c.name, c.asked); err != nil {
		return err
	}
	if _, err := granted.Await(ctx); err != nil {
		return err
	}
	waiting := c.deferred
	c.inside, c.done, c.deferred = false, true, nil
	return NewPeerBroadcast(c.node.Group(waiting...)).Grant(ctx)
}

func exclusion(breaksTies, keyed bool, names ...string) func(*sim.World) {
	return func(w *sim.World) {
		var all []*contender
		for i, name := range names {
			c := &contender{name: name, breaksTies: breaksTies}
			all = append(all, c)
			w.Node(name, func(n *sim.Node) {
				c.node = n.RPC()
				RegisterPeer(c.node, c, rpc.OnLoop)
			}).Go(func(ctx context.Context, _ *rpc.Node) error {
				return c.contend(ctx, slices.Concat(names[:i], names[i+1:]))
			})
		}
		w.Invariant("one at a time", func() error {
			var inside []string
			for _, c := range all {
				if c.inside {
					inside = append(inside, c.name)
				}
			}
			return atMostOne(inside)
		})
		if keyed {
			w.StateKey(func() (key string) {
				for _, c := range all {
					key += fmt.Sprint(c.exclusionKey)
				}
				return key
			})
		}
	}
}

func TestExploreProvesMutualExclusion(t *testing.T) {
	if report := sim.Explore(t, exclusion(true, true, "a", "b", "c"), sim.MaxPreemptions(0)); !report.Finished {
		t.Errorf("it did not finish: %+v", report)
	}
}

func TestExploreFindsTheShortestViolation(t *testing.T) {
	for _, keyed := range []bool{false, true} {
		f := sim.Explore(t, exclusion(false, keyed, "a", "b"), sim.MustFail()).Failure
		// Two requests and two grants.
		if got := strings.Count(f.Trace, "<- "); got != 4 || !strings.Contains(f.Message, "one at a time") {
			t.Errorf("%s, after %d messages:\n%s", f.Message, got, f.Trace)
		}
	}
}

func TestExploreFindsPlantedBugs(t *testing.T) {
	for _, bug := range bugs {
		if !slices.Contains([]string{"LostUpdateAcrossAWait", "LocksTakenInEitherOrder", "StaleCacheFill"}, bug.name) {
			continue
		}
		t.Run(bug.name, func(t *testing.T) {
			f := sim.Explore(t, func(w *sim.World) { bug.world(w, false) }, sim.MustFail()).Failure
			if !strings.Contains(f.Message, bug.symptom) {
				t.Errorf("it fails with %q, and not with %q", f.Message, bug.symptom)
			}
			if report := sim.Explore(t, func(w *sim.World) { bug.world(w, true) }); !report.Finished {
				t.Errorf("the fix was not explored to the end: %+v", report)
			}
		})
	}
}
