// A search runs one thread at a time, so the race detector would only slow it down.
//go:build !race

package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// rankless takes the tie-break out of the stamps that a voter is asked with.
type rankless struct{ *host }

func (v rankless) Ask(ctx context.Context, app string, view uint64, lock string, stamp uint64) error {
	return v.host.Ask(ctx, app, view, lock, stamp>>rankBits<<rankBits)
}

// acquainted returns the member names[self] as it is once all have joined and read
// each other's clocks, so that a search is spent on the requests.
func acquainted(node *rpc.Node, names []string, self int) *App {
	a := (&host{node: node, apps: map[string]*App{}}).newApp("test")
	a.card.Incarnation = uint64(self + 1)
	for i, name := range names {
		m := &member{Member: rpc.Member{Addr: name, Incarnation: uint64(i + 1)}, peer: node.Peer(name)}
		a.listings = append(a.listings, &listing{occupant: m})
	}
	a.publish()
	a.synced = a.view.Load()
	return a
}

// A contender takes the lock once, after it has been asked for it a number of times.
type contender struct {
	protocol.Voter
	app   *App
	asked cond

	patience     int
	token        Token
	inside, done bool
}

func (c *contender) Ask(ctx context.Context, app string, view uint64, lock string, stamp uint64) error {
	c.patience = max(c.patience-1, 0)
	c.asked.Broadcast()
	return c.Voter.Ask(ctx, app, view, lock, stamp)
}

func (c *contender) contend(ctx context.Context, _ *rpc.Node) error {
	m := NewMutex(c.app, "x", 3)
	err := c.asked.until(ctx, func() bool { return c.patience == 0 })
	if err == nil {
		c.token, err = m.Lock(ctx)
	}
	if err != nil {
		return err
	}
	c.inside = true
	err = loop.Sleep(ctx, time.Millisecond)
	c.inside, c.done = false, true
	m.Unlock()
	return err
}

// state leaves out the deferred replies, which the simulator knows as open calls.
func (c *contender) state() string {
	s := fmt.Sprintln(c.patience, c.token, c.inside, c.done, c.app.clock.time.Load())
	if l := c.app.locks["x"]; l != nil {
		s += fmt.Sprintln(l.stamp, l.held)
		for _, m := range l.awaited {
			s += m.Addr
		}
	}
	return s + ";"
}

func threeRequests(patience [3]int, voter func(*host) protocol.Voter) func(*sim.World) {
	return func(w *sim.World) {
		names := []string{"a", "b", "c"}
		var all []*contender
		for i, name := range names {
			w.Node(name, func(n *sim.Node) {
				a := acquainted(n.RPC(), names, i)
				c := &contender{Voter: voter(a.host), app: a, patience: patience[i]}
				all = append(all, c)
				protocol.RegisterVoter(n.RPC(), c, rpc.OnLoop)
				n.Go(c.contend)
			})
		}
		w.Invariant("one holder, with the highest token", func() error {
			for _, c := range all {
				for _, other := range all {
					if c != other && c.inside && other.inside {
						return errors.New("two are inside")
					}
					if c != other && c.inside && other.done && other.token >= c.token {
						return fmt.Errorf("token %d follows %d", c.token, other.token)
					}
				}
			}
			return nil
		})
		w.StateKey(func() (key string) {
			for _, c := range all {
				key += c.state()
			}
			return key
		})
	}
}

func TestExploreFindsNoViolation(t *testing.T) {
	// All at once, so that the times tie; and then one after another, against the order of the ranks.
	for _, patience := range [][3]int{{0, 0, 0}, {1, 0, 0}, {2, 1, 0}} {
		world := threeRequests(patience, func(h *host) protocol.Voter { return h })
		if report := sim.Explore(t, world, sim.MaxPreemptions(0)); !report.Finished {
			t.Errorf("the search did not finish: %+v", report)
		}
	}
}

func TestExploreFindsAViolationWithoutTheTieBreak(t *testing.T) {
	world := threeRequests([3]int{}, func(h *host) protocol.Voter { return rankless{h} })
	f := sim.Explore(t, world, sim.MaxPreemptions(0), sim.MaxStates(300), sim.MustFail()).Failure
	if f != nil && !strings.Contains(f.Message, "two are inside") {
		t.Errorf("it failed in another way: %s", f.Message)
	}
}
