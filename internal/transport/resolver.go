package transport

import (
	"context"
	"net"
	"slices"
	"sync"
)

type resolverKey struct{}

// Resolver returns the one for a Dial with ctx.
func Resolver(ctx context.Context) *net.Resolver {
	if r, ok := ctx.Value(resolverKey{}).(*net.Resolver); ok {
		return r
	}
	return net.DefaultResolver
}

// Resolvers has the addresses that a node does not look up with the system's resolver.
type Resolvers struct {
	mu    sync.Mutex
	zones []*zone
}

type zone struct {
	resolver  *net.Resolver
	hostPorts []string // sorted
}

// Add makes the node look up the hosts of some addresses with r, until undo is called.
func (all *Resolvers) Add(r *net.Resolver, hostPorts []string) (undo func()) {
	z := &zone{r, slices.Sorted(slices.Values(hostPorts))}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.zones = append(all.zones, z)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.zones = slices.DeleteFunc(all.zones, func(other *zone) bool { return other == z })
	}
}

// Choose returns the context in which to dial an address.
func (all *Resolvers) Choose(ctx context.Context, hostPort string) context.Context {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, z := range all.zones {
		if _, listed := slices.BinarySearch(z.hostPorts, hostPort); listed {
			return context.WithValue(ctx, resolverKey{}, z.resolver)
		}
	}
	return ctx
}
