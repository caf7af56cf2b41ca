// Package relay joins another protocol's callers to a node through a hidden node, over connections in memory.
// So queues, credit, streams and draining are the same code as for any peer, at the price of a second pass through the engine.
package relay

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
)

// hiddenNode returns a node that closes after n. Were it first, n's calls would fail with the wrong error.
func hiddenNode(n *engine.Node, config engine.Config) *engine.Node {
	config.Host, config.Log = n.Host(), n.Log().Logger
	hidden := engine.NewNode(config)
	n.Go(func(context.Context) {
		n.Ended().Block("the node to close")
		hidden.Close()
	})
	return hidden
}
