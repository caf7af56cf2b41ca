package engine

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// resolvers has the addresses that a node does not look up with the system's resolver.
type resolvers struct {
	mu    sync.Mutex
	zones []*zone
}

type zone struct {
	resolver  *net.Resolver
	hostPorts []string // sorted
}

// ResolveWith makes n look up the hosts of some addresses with r, until undo is called.
func (n *Node) ResolveWith(r *net.Resolver, hostPorts []string) (undo func()) {
	all, z := &n.resolvers, &zone{r, slices.Sorted(slices.Values(hostPorts))}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.zones = append(all.zones, z)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.zones = slices.DeleteFunc(all.zones, func(other *zone) bool { return other == z })
	}
}

// choose returns the context in which to dial an address.
func (all *resolvers) choose(ctx context.Context, hostPort string) context.Context {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, z := range all.zones {
		if _, listed := slices.BinarySearch(z.hostPorts, hostPort); listed {
			return transport.WithResolver(ctx, z.resolver)
		}
	}
	return ctx
}
