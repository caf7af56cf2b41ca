package main

import (
	"context"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// connectBridge gives a tuned bridge the options that grpc-go's own client has then.
func connectBridge(j rig.Job) (*rpc.Node, *rpc.Peer) {
	var tuning []grpc.DialOption
	if j.Entry.Has(rig.Tuned) {
		tuning = echo.GRPCDialOptions(j, true)
	}
	node := echo.NewNode(j, grpcbridge.Outbound(grpcbridge.TLS(j.TLS()), grpcbridge.DialOptions(tuning...)))
	peer := node.Peer("grpc://" + j.Addr)
	rig.Check(peer.Connect(context.Background()))
	return node, peer
}

func driveBridge(j rig.Job, slots []rig.Slot) {
	_, peer := connectBridge(j)
	for i := range slots {
		go slots[i].Repeat(echo.Contexts(j), echo.NewEchoClient(peer).Echo)
	}
}

func driveBridgeAsync(j rig.Job, slots []rig.Slot) {
	node, peer := connectBridge(j)
	cycleCallbacks(j, node, peer, slots)
}

func flowBridgeDown(j rig.Job, c *rig.Counter) {
	_, peer := connectBridge(j)
	go func() { rig.Check(count(NewFeedClient(peer).Down(context.Background()), newTally(j, c))) }()
}
