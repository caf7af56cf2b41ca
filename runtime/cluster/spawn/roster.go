package spawn

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A roster is the processes of an application: this owner's, and those of the others.
type roster struct {
	share loop.Observable[protocol.Share] // this owner's, sorted by index
	addrs loop.Observable[[]string]       // of all that have joined

	mu      sync.Mutex // held while changing anything
	foreign []protocol.Process
	next    int // this owner gives out no index twice
}

func newRoster() *roster {
	r := new(roster)
	r.share.Set(protocol.Share{Owner: rand.Uint64(), Version: 1})
	return r
}

func byIndex(a, b protocol.Process) int { return cmp.Compare(a.Index, b.Index) }

// hasIndexOf reports whether a sorted list has the index of p.
func hasIndexOf(list []protocol.Process, p protocol.Process) bool {
	_, found := slices.BinarySearchFunc(list, p, byIndex)
	return found
}

// edit changes this owner's processes. The function runs under the lock, and is given a copy.
func (r *roster) edit(edit func([]protocol.Process) []protocol.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	share := r.share.Get()
	share.Processes = edit(slices.Clone(share.Processes))
	share.Version++
	r.share.Set(share)
	r.publish()
}

func (r *roster) publish() {
	var addrs []string
	for _, list := range [][]protocol.Process{r.share.Get().Processes, r.foreign} {
		for _, p := range list {
			if p.Addr != "" {
				addrs = append(addrs, p.Addr)
			}
		}
	}
	if slices.Sort(addrs); !slices.Equal(addrs, r.addrs.Get()) {
		r.addrs.Set(addrs)
	}
}

// claim lists n processes, with the lowest indexes in a row that are not known to be in use.
// So a run that is stopped and started again beside others gets its indexes back.
func (r *roster) claim(n int, describe func(index int) protocol.Process) (claimed []protocol.Process) {
	r.edit(func(own []protocol.Process) []protocol.Process {
		first := r.next
		for _, p := range slices.SortedFunc(slices.Values(slices.Concat(own, r.foreign)), byIndex) {
			if p.Index < first+n {
				first = max(first, p.Index+1)
			}
		}
		for i := range n {
			claimed = append(claimed, describe(first+i))
		}
		at, _ := slices.BinarySearchFunc(own, claimed[0], byIndex)
		return slices.Insert(own, at, claimed...)
	})
	return claimed
}

// confirm reports whether no other owner has made a claim that overlaps.
func (r *roster) confirm(claimed []protocol.Process) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.foreign, func(p protocol.Process) bool { return hasIndexOf(claimed, p) }) {
		return false
	}
	r.next = max(r.next, claimed[len(claimed)-1].Index+1)
	return true
}

// put replaces a process that is listed.
func (r *roster) put(p protocol.Process) {
	r.edit(func(own []protocol.Process) []protocol.Process {
		i, _ := slices.BinarySearchFunc(own, p, byIndex)
		own[i] = p
		return own
	})
}

func (r *roster) remove(sorted ...protocol.Process) {
	r.edit(func(own []protocol.Process) []protocol.Process {
		return slices.DeleteFunc(own, func(p protocol.Process) bool { return hasIndexOf(sorted, p) })
	})
}

func (r *roster) setOthers(processes []protocol.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.foreign = processes
	r.publish()
}

func (r *roster) others() []protocol.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.foreign
}

func (r *roster) names() map[string]string {
	names := map[string]string{}
	for _, p := range slices.Concat(r.others(), r.share.Get().Processes) {
		if p.Addr != "" && p.Name != "" {
			names[p.Addr] = p.Name
		}
	}
	return names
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
	owner := protocol.Process{Index: -1, Addr: r.addr}
	r.edit(func(own []protocol.Process) []protocol.Process {
		if len(own) > 0 {
			owner.Index = min(owner.Index, own[0].Index-1) // it may have several nodes
		}
		return slices.Insert(own, 0, owner)
	})
	defer r.remove(owner)
	return r.roster.Watch(ctx, update)
}
