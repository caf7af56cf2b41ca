package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/group"
	"github.com/rpcgen/rpcgen/internal/hostfile"
)

// A Group is a set of peers that can change at any time. A broadcast goes to
// the members that the group had when it started.
//
// As a [Target], a group takes each call to its next healthy member. It moves a
// call that was not executed to another, and retries an idempotent one that
// fails with [Unavailable]. Its calls are not ordered.
type Group group.Group

func (g *Group) engine() *group.Group { return (*group.Group)(g) }

// LoadGroup returns a group of the addresses in a host file: one to a line, with
// blank lines and # comments skipped.
func (n *Node) LoadGroup(path string) (*Group, error) {
	addrs, err := hostfile.Load(path)
	if err != nil {
		return nil, err
	}
	return n.Group(addrs...), nil
}

// Add adds peers of the group's node. One that is a member already stays as it is.
func (g *Group) Add(peers ...*Peer) { g.engine().Add(enginePeers(peers)...) }

// Remove takes peers out of the group. Their calls go on. A member is never
// removed for being down, because that would change what a majority is.
func (g *Group) Remove(peers ...*Peer) { g.engine().Remove(enginePeers(peers)...) }

func enginePeers(peers []*Peer) []*engine.Peer {
	converted := make([]*engine.Peer, len(peers))
	for i, p := range peers {
		converted[i] = p.engine()
	}
	return converted
}

// Set replaces the members with the peers at addrs, in one step.
func (g *Group) Set(addrs ...string) {
	peers := make([]*engine.Peer, len(addrs))
	for i, addr := range addrs {
		peers[i] = g.engine().Node().Peer(addr)
	}
	g.engine().Set(peers...)
}

// Peers returns the members, in the order that they were added.
func (g *Group) Peers() []*Peer {
	members := g.engine().Members()
	peers := make([]*Peer, len(members))
	for i, p := range members {
		peers[i] = (*Peer)(p)
	}
	return peers
}

// Len returns the number of members.
func (g *Group) Len() int { return len(g.engine().Members()) }

// Flush is [Node.Flush] for the one-way calls made through this group.
func (g *Group) Flush(ctx context.Context) error { return g.engine().Flush(ctx) }
