package natsjs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// This needs a nats-server that runs with -js.
func ExampleConnect() {
	ctx, ticks := context.Background(), pubsub.NewTopic("clock.ticks", wire.Empty())
	client, err := natsjs.Connect(ctx, natsjs.Config{
		URL:       nats.DefaultURL,
		Semantics: pubsub.Semantics{Delivery: pubsub.UntilAcknowledged},
	}, "counter")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close(ctx)

	// When the program runs again, this continues where it left off.
	subscription, err := ticks.Subscribe(ctx, client)
	if err != nil {
		log.Fatal(err)
	}
	if err := ticks.Publish(ctx, client, struct{}{}); err != nil {
		log.Fatal(err)
	}
	event, err := subscription.Choose(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a tick from", event.Publisher)
	event.Ack()
}

// A parameter that JetStream cannot honour is refused, before any connection is made.
func ExampleConnect_refused() {
	config := natsjs.Config{Semantics: pubsub.Semantics{Order: pubsub.NotifyByPriority}}

	_, err := natsjs.Connect(context.Background(), config, "billing")
	fmt.Println(rpc.CodeOf(err) == rpc.Unimplemented)
	// Output: true
}
