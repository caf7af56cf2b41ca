package durable

import (
	"context"
	"hash/fnv"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func (r *roster) isSelf(p *peer) bool { return p != nil && r.lease != nil && p.id == r.lease.id }

func (r *roster) owns(offer, key string) bool { return r.isSelf(r.owner(offer, key)) }

// owner returns nil if no member has the offer. It hashes addresses, so a process
// that restarts has its keys back at once: its lease is newer than the one that it left behind.
func (r *roster) owner(offer, key string) (owner *peer) {
	var best uint64
	for _, p := range r.members {
		if !slices.Contains(p.Offers, offer) {
			continue
		}
		if score := rendezvous(p.Addr, key); owner == nil || score > best || score == best && p.version > owner.version {
			owner, best = p, score
		}
	}
	return owner
}

// offering returns the IDs of the members that have an offer.
func (r *roster) offering(offer string) (ids []string) {
	for _, p := range r.members {
		if slices.Contains(p.Offers, offer) {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// rendezvous is FNV-1a, with SplitMix64's finalizer to spread keys that differ only at their ends.
func rendezvous(addr, key string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(addr + "\x00" + key))
	x := hash.Sum64()
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// ask calls a member, until that is evicted. Even a call to this one is a real call, so
// that interceptors, rules of access and the handler's context do not depend on who owns a key.
func ask[T any](ctx context.Context, m *Member, p *peer, call func(context.Context, stored.Member) (T, error)) (T, error) {
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	defer p.attempts.Remove(p.attempts.PushBack(cancel))
	v, err := call(attempt, stored.NewMemberClient(m.node.Peer(p.Addr)))
	if err != nil && attempt.Err() != nil && ctx.Err() == nil {
		err = rpc.Errorf(rpc.Unavailable, "the lease of %s has run out", p.Addr)
	}
	return v, err
}
