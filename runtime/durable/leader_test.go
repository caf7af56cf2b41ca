package durable_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAnotherLeaderTakesOverInTime(t *testing.T) {
	for name, c := range map[string]struct {
		end    func(*sim.Node)
		within time.Duration
	}{
		"crash": {(*sim.Node).Crash, 7 * time.Second},
		"shutdown": {func(n *sim.Node) {
			n.Go(func(ctx context.Context, node *rpc.Node) error {
				return loop.Blocking(func() error { return node.Shutdown(context.WithoutCancel(ctx)) })
			})
		}, 150 * time.Millisecond},
	} {
		simulate(t, 10, func(r rig) {
			var leaders []string
			nodes := map[string]*sim.Node{}
			for _, name := range []string{"a", "b", "c"} {
				nodes[name] = r.member(name, func(m *durable.Member) {
					m.Lead("chief", func(ctx context.Context, _ uint64) error {
						leaders = append(leaders, name)
						return loop.Sleep(ctx, time.Hour)
					})
				})
			}
			if r.Sleep(10*time.Second + time.Duration(r.Choose(1000))*time.Millisecond); len(leaders) != 1 {
				r.Fatalf("the leaders have been %v", leaders)
			}
			if c.end(nodes[leaders[0]]); !r.Until(c.within, func() bool { return len(leaders) == 2 }) {
				r.Errorf("%v after a %s, the leaders have been %v", c.within, name, leaders)
			}
		})
	}
}

func TestADeposedLeadersCallsHaveNoEffect(t *testing.T) {
	simulate(t, 3, func(r rig) {
		r.member("bank", serveAccounts)
		var refusal error
		first := r.member("first", func(m *durable.Member) {
			m.Lead("chief", func(ctx context.Context, _ uint64) error {
				_ = loop.Sleep(ctx, time.Hour)
				// By now the member has a lease again, and only the leader's record shuts it out.
				careless := context.WithoutCancel(ctx)
				_ = loop.Sleep(careless, 5*time.Second)
				_, refusal = add(careless, m, "x", 1)
				return nil
			})
		})
		r.Sleep(5 * time.Second)
		r.member("second", func(m *durable.Member) {
			m.Lead("chief", func(ctx context.Context, _ uint64) error { return loop.Sleep(ctx, time.Hour) })
		})
		first.Pause()
		r.Sleep(12 * time.Second)
		first.Resume()
		r.Sleep(15 * time.Second)
		if rpc.CodeOf(refusal) != rpc.Aborted || !rpc.NotExecuted(refusal) {
			r.Errorf("its call gave %v", refusal)
		}
		r.client("client", func(ctx context.Context, m *durable.Member) error { return want(0, nil)(add(ctx, m, "x", 0)) })
	})
}

func TestAMemberCannotCompeteWithItself(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.member("a", func(m *durable.Member) {
			defer func() {
				if cause := recover(); cause != "durable: the member has the leader chief already" {
					r.Errorf("the second call gave %v", cause)
				}
			}()
			for range 2 {
				m.Lead("chief", func(context.Context, uint64) error { return nil })
			}
		})
	})
}
