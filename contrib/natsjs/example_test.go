package natsjs_test

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A parameter that JetStream cannot honour is refused, before any connection is made.
func ExampleConnect_refused() {
	config := natsjs.Config{Semantics: pubsub.Semantics{Order: pubsub.NotifyByPriority}}

	_, err := natsjs.Connect(context.Background(), config, "billing")
	fmt.Println(rpc.CodeOf(err) == rpc.Unimplemented)
	// Output: true
}
