// Command pingpong has two actors play in one process, and then in two. Their code,
// in actors.go, is the same both times.
package main

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/examples/local"
	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func main() { local.Main(demo, local.Roles{"ponger": servePonger}) }

func servePonger(_ context.Context, node *rpc.Node, _ []string) error {
	_, err := actor.Spawn(actor.NewSystem(node), ponger, actor.Named("ponger"))
	return err
}

func demo(ctx context.Context, cluster *local.Cluster) error {
	system := actor.NewSystem(cluster.Node)

	fmt.Println("In one process")
	near, err := actor.Spawn(system, ponger)
	if err != nil {
		return err
	}
	if err := play(ctx, system, near); err != nil {
		return err
	}

	fmt.Println("In two processes")
	other, err := cluster.Start(ctx, "ponger")
	if err != nil {
		return err
	}
	far, err := actor.Lookup[Ping](ctx, system, other.Addr, "ponger")
	if err != nil {
		return err
	}
	return play(ctx, system, far)
}

// play runs a pinger to its end.
func play(ctx context.Context, system *actor.System, partner actor.Ref[Ping]) error {
	player, err := actor.Spawn(system, func(ctx context.Context, self *actor.Self[Pong]) error {
		return pinger(ctx, self, partner)
	})
	if err != nil {
		return err
	}
	return system.Wait(ctx, player.ID)
}
