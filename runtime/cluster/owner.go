package cluster

import (
	"slices"
	"sort"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Owner returns the member that key belongs to, by rendezvous hashing. Members
// with the same view give the same answer, in every release. When one joins or
// leaves, only its share of the keys moves, and a restart at the same address gets
// the same share back. With no members, it returns the zero Member.
//
// While views differ a key can have two owners, so an owner is not a lock.
//
// A process that is leaving owns its keys until it has released its locks, as the
// others see it. From then on Owner and [App.Owners] answer as [App.NextOwners] does.
func (a *App) Owner(key string) rpc.Member { return a.owners.Load().owner(key) }

// Owners returns the first n members in key's order, which begins with its [App.Owner], for
// keeping replicas. When a member leaves, those after it move up. It returns all the
// members if there are fewer than n, and none if n is not positive.
func (a *App) Owners(key string, n int) []rpc.Member { return a.owners.Load().owners(key, n) }

// NextOwners returns what [App.Owners] will on the other members once this process has gone, so
// that it can hand its keys over before, during or after [App.Leave] or a shutdown.
//
// A process that has left no longer follows the members, and answers for those of the
// moment when it left. If several may leave together, ask for more than you need.
func (a *App) NextOwners(key string, n int) []rpc.Member {
	return a.nextView().owners(key, n)
}

func (a *App) nextView() *view {
	v := a.owners.Load()
	if v.next.Load() == nil {
		v.next.Store(v.after(a.card.Incarnation))
	}
	return v.next.Load()
}

// after returns the view that the others will have once a member has gone. It is
// not enough to skip that member in a ranking, because the seed of a namesake changes.
func (v *view) after(incarnation uint64) *view {
	i := v.index(incarnation)
	if i < 0 {
		return v
	}
	return newView(slices.Concat(v.members[:i], v.members[i+1:]))
}

func (v *view) owner(key string) rpc.Member {
	if best := v.rank(key, make([]claim, 0, 1)); len(best) > 0 {
		return v.members[best[0].member].Member
	}
	return rpc.Member{}
}

func (v *view) owners(key string, n int) []rpc.Member {
	if n = min(n, len(v.members)); n <= 0 {
		return nil
	}
	owners := make([]rpc.Member, n)
	for i, c := range v.rank(key, make([]claim, 0, n)) {
		owners[i] = v.members[c.member].Member
	}
	return owners
}

// A claim is the weight of a member, by its index, for one key.
type claim struct {
	weight uint64
	member int
}

// rank fills best, up to its capacity, with the heaviest claims in order. The later member wins a tie.
func (v *view) rank(key string, best []claim) []claim {
	var floor uint64 // the weight that gets a place
	hashed := hash(key)
	for i, seed := range v.seeds {
		weight := mix(hashed + seed)
		if weight < floor {
			continue
		}
		at := sort.Search(len(best), func(j int) bool { return best[j].weight <= weight })
		best = best[:min(len(best)+1, cap(best))]
		copy(best[at+1:], best[at:])
		if best[at] = (claim{weight, i}); len(best) == cap(best) {
			floor = best[len(best)-1].weight
		}
	}
	return best
}
