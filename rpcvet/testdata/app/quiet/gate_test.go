package quiet

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// holdLoop is reported only if tests are asked for.
func holdLoop(node *rpc.Node, gate chan struct{}) {
	node.Go(func(context.Context) { <-gate })
}
