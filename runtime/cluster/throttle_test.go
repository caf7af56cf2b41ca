package cluster_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestManyMembersComeAndGoInFewViews(t *testing.T) {
	const crowd = 160
	sim.Run(t, func(w *sim.World) {
		names, others := []string{"hub"}, []*process{}
		for i := range crowd {
			name := fmt.Sprint("m", i)
			names, others = append(names, name), append(others, boot(w, name, cluster.Fixed(name)))
		}
		w.Sleep(time.Second)
		hub, views := boot(w, "hub", cluster.Fixed(names...)), map[uint64]bool{}
		await := func(members int) {
			reached := w.Until(time.Minute, func() bool {
				if hub.app == nil {
					return false
				}
				views[cluster.Digest(hub.app)] = true
				return len(hub.app.Members()) == members
			})
			expect(w, reached, "true")
		}
		await(1 + crowd)
		for _, p := range others {
			p.Go(func(ctx context.Context, _ *rpc.Node) error { return p.app.Leave(ctx) })
		}
		await(1)
		w.Sleep(time.Second)
		expect(w, len(hub.events), fmt.Sprint(1+2*crowd))
		if len(views) > crowd/5 {
			w.Errorf("%d members came and went in %d views", crowd, len(views))
		}
	}, sim.Seeds(1))
}
