// Package cluster turns processes into a group: it finds them, says who joins
// and leaves, routes keys among them, and gives them locks.
//
// A [Source] lists addresses: [Fixed], [HostFile], [DNS], [SRV], or gossip from
// contrib/memberlist. [Follow] keeps an rpc.Group equal to that list. [Join]
// makes a node a member of a named application, whose other members are the
// listed processes that have joined it too.
//
//	app, err := cluster.Join(ctx, node, "shop", cluster.HostFile("hosts.txt"))
//	err = NewCacheBroadcast(app.Others()).Drop(ctx, key)
//	item, err := NewCacheClient(app.Peer(app.Owner(key))).Get(ctx, key)
//
// Everything here may be called from fibers and from goroutines, and runs
// unchanged in package sim. docs/cluster.md is the guide.
package cluster
