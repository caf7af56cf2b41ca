package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A handler is an inbox whose Forward runs a function.
type handler struct {
	mail.Inbox
	run func(context.Context) error
}

func (h handler) Forward(ctx context.Context, to cluster.Ref[mail.Inbox], _ string) (cluster.Ref[mail.Inbox], error) {
	return to, h.run(ctx)
}

// inHandler calls run as a unary handler of a new node, "h", and returns its context.
func inHandler(w *sim.World, run func(context.Context, *rpc.Node) error) (handled context.Context) {
	w.Client("h", func(ctx context.Context, node *rpc.Node) error {
		mail.RegisterInbox(node, handler{run: func(ctx context.Context) error {
			handled = ctx
			return run(ctx, node)
		}}, rpc.OnLoop)
		_, err := mail.NewInboxClient(node.Peer(node.Addr())).Forward(ctx, cluster.Ref[mail.Inbox]{}, "")
		return err
	})
	w.Wait()
	w.Sleep(time.Second)
	return handled
}

func TestWhatAHandlerJoinsOutlivesItsContext(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		list := []string{"h"}
		source := sourceFunc(func() []string { return list })
		var app *cluster.App
		var group *rpc.Group
		ctx := inHandler(w, func(ctx context.Context, node *rpc.Node) (err error) {
			if app, err = cluster.Join(ctx, node, "test", source); err == nil {
				group, _, err = cluster.Follow(ctx, node, source)
			}
			return err
		})
		expect(w, ctx.Err(), "context canceled")
		list = []string{"a", "h"}
		settle(w, "a h", boot(w, "a", source))
		w.Sleep(time.Second)
		expect(w, []int{len(app.Members()), group.Len()}, "[2 2]")
	}, sim.Seeds(3))
}

func TestAHandlersRequestForALockGoesOnAfterItReturns(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		source, outcome := cluster.Fixed("a", "h"), "waiting"
		ctx := inHandler(w, func(ctx context.Context, node *rpc.Node) error {
			app, err := cluster.Join(ctx, node, "test", source)
			if err != nil {
				return err
			}
			lock := cluster.NewMutex(app, "stock", 2)
			lock.Request(ctx, func(_ cluster.Token, err error) {
				if outcome = "failed"; err == nil {
					outcome = "held"
					lock.Unlock()
				}
			})
			return nil
		})
		expect(w, outcome, "waiting")
		settle(w, "a h", boot(w, "a", source))
		w.Sleep(5 * time.Second)
		expect(w, outcome, "held")
		expect(w, ctx.Err(), "context canceled")
	}, sim.Seeds(3))
}
