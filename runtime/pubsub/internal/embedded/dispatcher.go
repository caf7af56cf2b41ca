package embedded

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type Dispatcher struct{}

func Serve(*rpc.Node, Config) *Dispatcher { return nil }

func (*Dispatcher) Members() []string { return nil }

func Connect(context.Context, *rpc.Node, string, string) (events.Backend, error) {
	return nil, rpc.Errorf(rpc.Unimplemented, "there is no embedded dispatcher")
}
