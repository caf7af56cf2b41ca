package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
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

func dialRPCGen(j rig.Job) *pubsub.Client {
	return rig.Must(pubsub.Connect(context.Background(), echo.NewNode(j), j.Addr, ""))
}

func dialNATSJS(j rig.Job) *pubsub.Client {
	return rig.Must(natsjs.Connect(context.Background(), natsjs.Config{URL: j.Addr, Options: []nats.Option{nats.Secure(j.TLS())}}, ""))
}

func subscribe(client *pubsub.Client, take func([]byte), options ...pubsub.SubscribeOption) {
	ctx := context.Background()
	subscription := rig.Must(ticks.Subscribe(ctx, client, options...))
	go func() {
		for {
			event := rig.Must(subscription.Choose(ctx))
			take(event.Value)
			event.Ack()
		}
	}()
}

func publisher(client *pubsub.Client) func([]byte) error {
	return func(event []byte) error { return ticks.Enqueue(context.Background(), client, event) }
}

func flowRPCGen(j rig.Job, c *rig.Counter) {
	a := newAudience(j.Load, c)
	for _, m := range a.members {
		subscribe(dialRPCGen(j), m.take)
	}
	go a.feed(publisher(dialRPCGen(j)))
}

func queueOn(dial func(rig.Job) *pubsub.Client) func(rig.Job, *rig.Counter) {
	return func(j rig.Job, counter *rig.Counter) {
		c := newCrew(j.Load, counter)
		for _, w := range c.workers {
			subscribe(dial(j), w.take, pubsub.Queue(queueName))
		}
		go c.feed(publisher(dial(j)))
	}
}
