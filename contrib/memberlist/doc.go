// Package memberlist finds processes by gossip, with hashicorp/memberlist, and
// lists them for package cluster.
//
// Gossip opens no port and has no key of its own. It travels as calls between the
// nodes, so only holders of their credentials can hear it or take part, whether
// those are a cluster key, named keys or rpc.TLS. It does not run in package sim.
package memberlist
