package cluster

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type member struct {
	rpc.Member
	card protocol.Card
	peer *rpc.Peer
}

// A view is the members of one moment. It never changes.
type view struct {
	members []*member // by incarnation
	seeds   []uint64  // one for each member, from which rank derives its weight for a key
	// digest is the same on nodes that see the same members.
	digest uint64
	next   atomic.Pointer[view] // caches App.nextView
}

func newView(members []*member) *view {
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(a.Incarnation, b.Incarnation) })
	// A process that is listed under two addresses counts once.
	v := &view{members: slices.CompactFunc(members, func(a, b *member) bool { return a.Incarnation == b.Incarnation })}
	namesakes := map[string]int{}
	for _, m := range v.members {
		namesakes[m.card.Name]++
		v.digest = mix(mix(v.digest^m.Incarnation) + m.card.Joins)
	}
	for _, m := range v.members {
		seed := hash(m.card.Name)
		if namesakes[m.card.Name] > 1 { // each knows itself as localhost, say
			seed ^= m.Incarnation
		}
		v.seeds = append(v.seeds, seed)
	}
	return v
}

// index returns -1 for a process that is not a member.
func (v *view) index(incarnation uint64) int {
	i, found := slices.BinarySearchFunc(v.members, incarnation, func(m *member, x uint64) int { return cmp.Compare(m.Incarnation, x) })
	if !found {
		return -1
	}
	return i
}

// without returns the members that other lacks, or has at another address.
func (v *view) without(other *view) (rest []*member) {
	for _, m := range v.members {
		if i := other.index(m.Incarnation); i < 0 || other.members[i].card != m.card || other.members[i].Addr != m.Addr {
			rest = append(rest, m)
		}
	}
	return rest
}

// publish makes the listings' occupants the view.
func (a *App) publish() {
	old := a.view.Load()
	present := make(map[*member]bool, len(a.listings))
	for _, l := range a.listings {
		present[l.occupant] = true
	}
	var occupants []*member
	for _, l := range a.listings {
		if m := l.occupant; m != nil {
			// A member that turns up at a second address keeps the first, so that calls to it stay in order.
			if i := old.index(m.Incarnation); i >= 0 && old.members[i] != m && old.members[i].card == m.card && present[old.members[i]] {
				continue
			}
			occupants = append(occupants, m)
		}
	}
	v := newView(occupants)
	if slices.Equal(v.members, old.members) {
		return
	}

	var all, others []string
	for _, m := range v.members {
		all = append(all, m.peer.Addr())
		if m.Incarnation != a.card.Incarnation {
			others = append(others, m.peer.Addr())
		}
	}
	a.mu.Lock()
	a.all.Set(all...)
	a.others.Set(others...)
	a.view.Store(v)
	if !a.left {
		a.owners.Store(v)
	}
	for _, m := range old.without(v) {
		a.lost = append(a.lost, m.Addr)
		a.announce(Event{Member: m.Member, Left: true})
	}
	for _, m := range v.without(old) {
		if len(a.lost) > 0 {
			// It has come back, or else it takes the place of the first to go.
			i := max(slices.Index(a.lost, m.Addr), 0)
			a.lost = slices.Delete(a.lost, i, i+1)
		}
		a.announce(Event{Member: m.Member})
	}
	a.mu.Unlock()

	a.lost = a.lost[max(len(a.lost)-maxNamed, 0):]
	a.abortRounds()
	a.watchers.doubt.Broadcast()
	a.changed.Broadcast()
}

func (a *App) announce(e Event) {
	for _, o := range a.observers {
		a.tell(o, e)
	}
}

// hash and mix can never change: releases must agree on owners and digests.
func hash(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return mix(h.Sum64())
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
