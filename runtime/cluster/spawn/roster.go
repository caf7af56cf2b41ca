package spawn

import (
	"context"
	"slices"
	"sync"
)

// A roster is the addresses of an application's members.
type roster struct {
	mu       sync.Mutex
	addrs    []string // replaced, never changed
	watchers map[*func([]string)]bool
}

func (r *roster) add(addr string) (remove func()) {
	r.change(func(addrs []string) []string { return append(addrs, addr) })
	return func() {
		// Only one: a newcomer may have been given the same port already.
		r.change(func(addrs []string) []string {
			i := slices.Index(addrs, addr)
			return slices.Delete(addrs, i, i+1)
		})
	}
}

func (r *roster) change(edit func([]string) []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addrs = edit(slices.Clone(r.addrs))
	for tell := range r.watchers {
		(*tell)(r.addrs)
	}
}

// follow calls tell, which must not wait, now and after each change.
func (r *roster) follow(tell func([]string)) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchers == nil {
		r.watchers = map[*func([]string)]bool{}
	}
	r.watchers[&tell] = true
	tell(r.addrs)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, &tell)
	}
}

func (r *roster) Watch(ctx context.Context, update func([]string, error)) error {
	defer r.follow(func(addrs []string) { update(slices.Clone(addrs), nil) })()
	awaitEnd(ctx)
	return nil
}

// An ownersRoster has the owner on it for as long as it is watched.
type ownersRoster struct {
	*roster
	addr string
}

func (r ownersRoster) Watch(ctx context.Context, update func([]string, error)) error {
	defer r.add(r.addr)()
	return r.roster.Watch(ctx, update)
}
