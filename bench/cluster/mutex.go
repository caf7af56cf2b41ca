package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// driveMutex makes a member for each slot. They share a process, where the order
// of their tokens is checked, and they talk over sockets.
func driveMutex(j rig.Job, slots []rig.Slot) {
	nodes, addrs := make([]*rpc.Node, len(slots)), make([]string, len(slots))
	for i := range nodes {
		nodes[i] = echo.NewNode(j)
		rig.Check(nodes[i].Listen(rig.AnyLocalPort))
		addrs[i] = nodes[i].Addr()
	}
	apps := make([]*cluster.App, len(slots))
	for i, node := range nodes {
		apps[i] = rig.Must(cluster.Join(context.Background(), node, "bench", cluster.Fixed(addrs...)))
	}
	for _, app := range apps {
		rig.Check(app.Await(context.Background(), len(apps)))
	}
	var last atomic.Uint64
	for i, app := range apps {
		mutex := cluster.NewMutex(app, "stock", len(apps))
		nodes[i].Go(func(ctx context.Context) {
			for s := &slots[i]; ; {
				token := uint64(rig.Must(mutex.Lock(ctx)))
				var err error
				if last.Swap(token) >= token {
					err = errors.New("a holder's token is not above the one before")
				}
				mutex.Unlock()
				s.Finish(s.Request, err)
			}
		})
	}
}
