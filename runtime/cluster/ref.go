package cluster

import "github.com/rpcgen/rpcgen/runtime/rpc"

// A Ref stands for the service S on one member, and can be an argument, a result
// or a field in any call. S is the service's interface, so a reference to one
// service cannot be passed for another.
//
//	err := hub.Subscribe(ctx, cluster.Ref[Listener]{Member: app.Self()})
type Ref[S any] struct {
	Member rpc.Member
}

// Peer returns the target for S's stubs on node, which need not be a member.
// Once the process that r stands for has ended, calls fail as not executed.
func (r Ref[S]) Peer(node *rpc.Node) *rpc.Peer { return node.Peer(r.Member.String()) }
