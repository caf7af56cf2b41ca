package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/opaque"
)

// A Group is a set of one node's peers.
type Group struct {
	routeBox
	route   Route
	turn    atomic.Uint64
	dialled atomic.Bool
	retries retryBudget
	oneWays account

	mu      sync.Mutex
	members []*Peer        // only appended to or replaced, so that calls can keep a view of it
	has     map[*Peer]bool // false for one that is removed, but still in members
	removed int
}

// NewGroup returns an empty group.
func (n *Node) NewGroup() *Group {
	g := &Group{has: map[*Peer]bool{}}
	g.route = Route{node: n, group: g}
	g.routeBox = opaque.Of(&g.route)
	return g
}

// Node returns the node that the group belongs to.
func (g *Group) Node() *Node { return g.route.node }

// Members returns a view that later changes leave alone. It must not be modified.
func (g *Group) Members() []*Peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.compact()
	return slices.Clip(g.members)
}

// compact drops the removed members, all at once so that removing many is linear.
func (g *Group) compact() {
	if g.removed > 0 {
		g.members = slices.DeleteFunc(slices.Clone(g.members), func(p *Peer) bool { return !g.has[p] })
		maps.DeleteFunc(g.has, func(_ *Peer, member bool) bool { return !member })
		g.removed = 0
	}
}

// Add adds the peers that are missing.
func (g *Group) Add(peers ...*Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(peers)
}

func (g *Group) add(peers []*Peer) {
	for _, p := range peers {
		if p.link.node != g.route.node {
			panic("rpcgen: the peer " + p.addr + " belongs to another node than the group")
		}
		member, listed := g.has[p]
		if listed && !member {
			g.compact()
		}
		if !member {
			g.has[p] = true
			g.members = append(g.members, p)
		}
	}
}

// Remove removes the peers that are members.
func (g *Group) Remove(peers ...*Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range peers {
		if g.has[p] {
			g.has[p] = false
			g.removed++
		}
	}
	if g.removed > len(g.members)/2 {
		g.compact()
	}
}

// Set replaces the members.
func (g *Group) Set(peers ...*Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members, g.has, g.removed = nil, map[*Peer]bool{}, 0
	g.add(peers)
}
