package pubsub_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	shop "github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The subscriber is on another node than the dispatcher, and gets only the large
// orders from Europe. Here must and check panic on an error.
func Example() {
	ctx, key := context.Background(), rpc.NewKey()
	hub, node := must(rpc.NewNode(key)), must(rpc.NewNode(key))
	defer hub.Close()
	defer node.Close()
	dispatcher := must(pubsub.Serve(hub, pubsub.Semantics{}))
	check(hub.Listen("127.0.0.1:0"))

	audit := must(pubsub.Connect(ctx, node, hub.Addr(), "audit"))
	defer audit.Close(ctx)
	large := must(pubsub.NewTopic("orders.eu.*", shop.OrderCodec()).Subscribe(ctx, audit, pubsub.Where("Total", pubsub.AtLeast, 100)))

	till := must(dispatcher.Connect(ctx, "till"))
	paris, boston := pubsub.NewTopic("orders.eu.paris", shop.OrderCodec()), pubsub.NewTopic("orders.us.boston", shop.OrderCodec())
	check(boston.Publish(ctx, till, shop.Order{ID: 1, Total: 500}))
	check(paris.Publish(ctx, till, shop.Order{ID: 2, Total: 20}))
	check(paris.Publish(ctx, till, shop.Order{ID: 3, Total: 120}))

	event := must(large.Choose(ctx))
	fmt.Println("order", event.Value.ID, "on", event.Topic, "from", event.Publisher)
	event.Ack()
	// Output: order 3 on orders.eu.paris from till
}

// A full pool loses the event that would be chosen last, and says so.
func ExamplePool() {
	ctx, node := context.Background(), must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	client := must(must(pubsub.Serve(node, pubsub.Semantics{})).Connect(ctx, ""))

	orders := pubsub.NewTopic("orders", shop.OrderCodec())
	subscription := must(orders.Subscribe(ctx, client, pubsub.Pool(pubsub.ByPriority, 2)))
	for id, priority := range []int{5, 1, 9} {
		check(orders.Enqueue(ctx, client, shop.Order{ID: id}, pubsub.Priority(priority)))
	}
	check(client.Flush(ctx))

	for subscription.Len() > 0 {
		event, err := subscription.Choose(ctx)
		if loss, ok := errors.AsType[*pubsub.Loss](err); ok {
			fmt.Println(loss)
			continue
		}
		check(err)
		fmt.Println("order", event.Value.ID, "with priority", event.Priority)
		event.Ack()
	}
	// Output:
	// 1 event was lost
	// order 2 with priority 9
	// order 0 with priority 5
}

// The next client of a name gets what the last did not acknowledge, and what came in between.
func ExampleDelivery() {
	ctx, node := context.Background(), must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	dispatcher := must(pubsub.Serve(node, pubsub.Semantics{Delivery: pubsub.UntilAcknowledged}))
	orders, till := pubsub.NewTopic("orders", shop.OrderCodec()), must(dispatcher.Connect(ctx, "till"))

	billing := must(dispatcher.Connect(ctx, "billing"))
	subscription := must(orders.Subscribe(ctx, billing))
	check(orders.Publish(ctx, till, shop.Order{ID: 1}))
	must(subscription.Choose(ctx))
	check(billing.Close(ctx))
	check(orders.Publish(ctx, till, shop.Order{ID: 2}))

	subscription = must(orders.Subscribe(ctx, must(dispatcher.Connect(ctx, "billing"))))
	for range 2 {
		event := must(subscription.Choose(ctx))
		fmt.Println("order", event.Value.ID, "redelivered:", event.Redelivered)
		event.Ack()
	}
	// Output:
	// order 1 redelivered: true
	// order 2 redelivered: false
}
