package engine

import (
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
	members []*Peer // only appended to or replaced, so that calls can keep a view of it
	has     map[*Peer]bool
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
	return slices.Clip(g.members)
}

// Change removes the members that drop accepts, if it is not nil, and adds those
// of add that are missing, as one step.
func (g *Group) Change(drop func(*Peer) bool, add []*Peer) {
	for _, p := range add {
		if p.link.node != g.route.node {
			panic("rpcgen: the peer " + p.addr + " belongs to another node than the group")
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if drop != nil {
		g.members = slices.DeleteFunc(slices.Clone(g.members), func(p *Peer) bool {
			if drop(p) {
				delete(g.has, p)
			}
			return !g.has[p]
		})
	}
	for _, p := range add {
		if !g.has[p] {
			g.has[p] = true
			g.members = append(g.members, p)
		}
	}
}
