package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/pubsub"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

//go:generate go tool rpcgen .

// A Tick is an event.
//
//rpcgen:message
type Tick []byte

var ticks = pubsub.NewTopic(topicName, TickCodec())

func serveRPCGen(j rig.Job) string {
	node := echo.NewNode(j)
	rig.Must(pubsub.Serve(node, pubsub.Semantics{}))
	rig.Check(node.Listen(rig.AnyLocalPort))
	return node.Addr()
}

func flowRPCGen(j rig.Job, c *rig.Counter) {
	ctx, a := context.Background(), newAudience(j.Load, c)
	connect := func() *pubsub.Client { return rig.Must(pubsub.Connect(ctx, echo.NewNode(j), j.Addr, "")) }
	for _, m := range a.members {
		subscription := rig.Must(ticks.Subscribe(ctx, connect()))
		go func() {
			for {
				event := rig.Must(subscription.Choose(ctx))
				m.take(event.Value)
				event.Ack()
			}
		}()
	}
	client := connect()
	go a.feed(func(event []byte) error { return ticks.Enqueue(ctx, client, event) })
}
