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
//
// # Sources
//
// A host file may have CRLF line endings and a byte order mark. A bad, empty or missing
// file is reported with each of its bad lines, and is an error at the start. An edit
// counts once the file has been unchanged for half a second, so a program that may
// pause for longer while it writes should write another file and rename it.
//
// In any source, "identity@" may come before a name to require that identity. [DNS]
// lists IP addresses, so with rpc.TLS and certificates for host names, set ServerName
// or use [SRV]. SRV lists host names. If it is given a resolver, such as one for
// Consul, the node also uses that resolver for those names while they are listed.
//
// On Kubernetes, give the headless Service publishNotReadyAddresses: true if a pod
// joins before it is ready.
//
// # Membership
//
// The first process to join starts an application. [Join] returns once the node has
// found itself on the list. It does that by dialling, so any spelling of its address
// will do, and a process that is listed twice counts once. Join and [Follow] give up
// when their context ends, or after 30 s if it has no deadline.
//
// A member whose address is taken off the list leaves, and joins again if it is listed
// under another. A member that was cut off joins again after the partition. If a lost
// connection is made again within 2 s, the others see no change. With 16 addresses or
// more, changes that come close together are applied together, about 12 ms late for
// each 100 addresses.
//
// A process that is missing from the others' lists, or that they cannot dial, sees them
// while they do not see it. Keys then have two owners, and nobody gets a lock. After
// about 45 s of that, the process logs a warning that names those members.
//
// Membership sends nothing on a connection but the transport's keep-alives. A listed
// address that has no member is tried once a second. A broadcast keeps the members that
// it started with, and a call to a member never reaches a later process at the same
// address.
//
// [App.Owner] uses rendezvous hashing on the address under which each member found
// itself. The result is the same across releases, and a process that restarts at the
// same address gets the same keys. [App.Owners] continues that order, and [App.NextOwners]
// gives it without this process.
//
// # Locks
//
// [Mutex] uses Ricart and Agrawala's algorithm on Lamport clocks ([Clock]). Among n
// members, taking the lock costs 2(n-1) messages, and twice that the first time after
// the members change. examples/mutex has the textbook's version.
//
// Locks with different names are independent, and every member answers for every name.
// Each name that a process waits for keeps a call open at the holder, which counts
// towards the holder's rpc.Limits. A process may have many waiters. They enter in
// order, taking turns with other processes. A context that ends withdraws the request,
// and the error says who was missing or had not agreed.
//
// A process counts towards the number given to [NewMutex] until it has ended, left or
// closed its node. If the members can see that there are too many, they let nobody in.
// Closing a node does not wait for a holder, and neither does a Shutdown that runs out
// of time.
//
// Tokens rely on the system clocks only when all the members were replaced before the
// new ones had met the old. The clocks must by then have passed the time of the old
// clock that was furthest ahead.
package cluster
