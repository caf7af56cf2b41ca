package spawn

import (
	"context"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A roster is the addresses of an application's members.
type roster struct {
	mu    sync.Mutex // held while changing addrs
	addrs loop.Observable[[]string]
}

func (r *roster) add(addr string) (remove func()) {
	r.change(func(addrs []string) []string { return append(addrs, addr) })
	return func() {
		// Remove only one entry: a new process may have been given the same port already.
		r.change(func(addrs []string) []string {
			i := slices.Index(addrs, addr)
			return slices.Delete(addrs, i, i+1)
		})
	}
}

func (r *roster) change(edit func([]string) []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addrs.Set(edit(slices.Clone(r.addrs.Get())))
}

func (r *roster) Watch(ctx context.Context, update func([]string, error)) error {
	for addrs, err := range r.addrs.Watch(ctx) {
		if err == nil {
			update(slices.Clone(addrs), nil)
		}
	}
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
