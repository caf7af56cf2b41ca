// Package group sends calls to sets of peers: each to one member, with retries and hedges, or to all of them.
package group

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/opaque"
)

// routeBox makes the public group type satisfy the sealed Target.
type routeBox = opaque.Box[*engine.Route]

// A Group is a set of one node's peers.
type Group struct {
	routeBox
	route   engine.Route
	turn    atomic.Uint64
	dialled atomic.Bool
	retries retryBudget
	oneWays ledger.Account

	mu      sync.Mutex
	members []*engine.Peer        // only appended to or replaced, so that calls can keep a view of it
	has     map[*engine.Peer]bool // false for one that is removed, but still in members
	removed int
}

// New returns an empty group.
func New(n *engine.Node) *Group {
	g := &Group{has: map[*engine.Peer]bool{}}
	g.route = n.NewRoute(g, &g.oneWays)
	g.routeBox = opaque.Of(&g.route)
	return g
}

// Node returns the node that the group belongs to.
func (g *Group) Node() *engine.Node { return g.route.Node() }

// Members returns a view that later changes leave alone. It must not be modified.
func (g *Group) Members() []*engine.Peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.compact()
	return slices.Clip(g.members)
}

// compact drops the removed members, all at once so that removing many is linear.
func (g *Group) compact() {
	if g.removed > 0 {
		g.members = slices.DeleteFunc(slices.Clone(g.members), func(p *engine.Peer) bool { return !g.has[p] })
		maps.DeleteFunc(g.has, func(_ *engine.Peer, member bool) bool { return !member })
		g.removed = 0
	}
}

// Add adds the peers that are missing.
func (g *Group) Add(peers ...*engine.Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(peers)
}

func (g *Group) add(peers []*engine.Peer) {
	for _, p := range peers {
		if p.Node() != g.route.Node() {
			panic("rpcgen: the peer " + p.Addr() + " belongs to another node than the group")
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
func (g *Group) Remove(peers ...*engine.Peer) {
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
func (g *Group) Set(peers ...*engine.Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members, g.has, g.removed = nil, map[*engine.Peer]bool{}, 0
	g.add(peers)
}

// Flush covers the one-way calls made through the group.
func (g *Group) Flush(ctx context.Context) error { return g.Node().OneWays().Flush(ctx, &g.oneWays) }
