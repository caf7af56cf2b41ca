package cluster_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// placement lists the owners of some keys.
func placement(owners func(key string, n int) []rpc.Member) (text string) {
	for key := range 20 {
		text += fmt.Sprint(owners(fmt.Sprint(key), 3))
	}
	return text
}

func TestALeavingMemberKnowsWhoFollowsIt(t *testing.T) {
	for name, leave := range map[string]func(*process, context.Context) error{
		"Leave":    func(p *process, ctx context.Context) error { return p.app.Leave(ctx) },
		"Shutdown": func(p *process, ctx context.Context) error { return p.rpc.Shutdown(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			trio(t, abc, func(w *sim.World, a, b, c *process) {
				before, foreseen := placement(b.app.Owners), placement(a.app.NextOwners)
				lock := cluster.NewMutex(a.app, "lock", 3)
				a.do(func(ctx context.Context) error { _, err := lock.Lock(ctx); return err })
				a.app.OnChange(func(e cluster.Event) {
					if e.Left {
						expect(w, placement(a.app.Owners), foreseen)
					}
				})
				a.rpc.Go(func(ctx context.Context) {
					_ = loop.Sleep(ctx, time.Second)
					expect(w, placement(a.app.Owners), before)
					expect(w, placement(b.app.Owners), before)
					expect(w, placement(a.app.NextOwners), foreseen)
					lock.Unlock()
				})
				c.do(func(ctx context.Context) error { return leave(a, ctx) })
				settle(w, "b c", b, c)
				expect(w, placement(b.app.Owners), foreseen)
				expect(w, placement(a.app.NextOwners), foreseen)
				expect(w, a.app.Owner("key"), b.app.Owner("key").String())
				expect(w, a.sees(), "")
			})
		})
	}
}

func TestKeysAreHandedOverAtShutdown(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		a.rpc.OnShutdown(func(ctx context.Context) {
			for i := range 20 {
				key := fmt.Sprint(i)
				expect(w, mail.NewInboxClient(a.app.Peer(a.app.NextOwners(key, 1)[0])).Post(ctx, key), "<nil>")
			}
		})
		c.do(a.rpc.Shutdown)
		settle(w, "b c", b, c)
		expect(w, len(b.letters)+len(c.letters), "20")
		for _, p := range []*process{b, c} {
			for _, key := range p.letters {
				expect(w, p.app.Owner(key), p.app.Self().String())
			}
		}
	})
}
