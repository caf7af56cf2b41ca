// Package memberlist finds processes by gossip, with hashicorp/memberlist, and
// lists them for package cluster.
//
// Gossip opens no port and has no key of its own. It travels as calls between the
// nodes, so only holders of their credentials can hear it or take part, whether
// those are a cluster key, named keys or rpc.TLS. It does not run in package sim.
//
// Pass rpc.Allow to [Start] on every node to narrow the pool to some identities. The
// seeds may come from any source. Nodes keep trying them, which mends a split pool, and
// report it when none answers. memberlist's own log goes to the node's log at the debug
// level.
//
// Close the gossip before shutting the node down. Otherwise the pool may take the exit
// for a crash, and list the node for some seconds more.
package memberlist
