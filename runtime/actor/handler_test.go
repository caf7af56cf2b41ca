package actor_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A swapper is a desk whose Swap runs a function.
type swapper func(context.Context, ref) (ref, error)

func (f swapper) Swap(ctx context.Context, theirs ref) (ref, error) { return f(ctx, theirs) }

func TestActorsOutliveTheContextOfTheHandlerThatStartedThem(t *testing.T) {
	for name, mode := range map[string]rpc.Mode{"on the loop": rpc.OnLoop, "parallel": rpc.Parallel} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := rpctest.NewNetwork(t)
				client, node := actor.NewSystem(network.Node("")), network.Node("")
				var (
					handled context.Context
					hooked  bool
				)
				sample.RegisterDesk(node, swapper(func(ctx context.Context, theirs ref) (ref, error) {
					handled = ctx
					s := actor.NewSystem(node, actor.OnDeadLetter(func(actor.DeadLetter) {
						hooked = true
						_ = loop.Sleep(t.Context(), time.Hour) // the test's end cuts it short
					}))
					must(actor.Ask(ctx, s, theirs, get))
					full := must(actor.Spawn(s, idle, actor.Mailbox(1), actor.RefuseWhenFull()))
					_ = errors.Join(full.TrySend(s, sample.Add{}), full.TrySend(s, sample.Add{})) // makes a dead letter
					return tallier.Spawn(s, sample.Tally{})
				}), mode)
				mine := must(tallier.Spawn(client, sample.Tally{}))
				spawned := must(sample.NewDeskClient(client.Node().Peer(node.Addr())).Swap(t.Context(), mine))
				synctest.Wait()
				if !hooked {
					t.Error("there was no dead letter")
				}
				wantError(t, handled.Err(), context.Canceled)
				must(actor.Ask(t.Context(), client, spawned, get))
			})
		})
	}
}
