package durable

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A roster keeps this member's lease, and follows the others'. Nothing's safety depends on
// rosters agreeing: they only say where work should go.
type roster struct {
	node         *rpc.Node
	store        *batcher
	length, tick time.Duration

	lease   *lease // nil until it exists
	stays   int
	offers  []string
	members []*peer
	changed event
	vacancy event // a leader may have gone

	renewed        time.Time
	stale, amended bool // the store may have news, or needs ours
	poked          event
	unswept        bool
	failing        bool
}

// A peer is a member, this one included.
type peer struct {
	stored.Lease
	id      string
	version uint64
	since   time.Time // when it was first seen at that version
	// attempts has a context.CancelFunc for each call that waits for it.
	attempts list.List
}

// refresh has the members read again soon.
func (r *roster) refresh() {
	r.stale = true
	r.poked.raise()
}

func (r *roster) offer(name string) {
	r.offers, r.amended = append(r.offers, name), true
	r.refresh()
	// A node may register first and listen afterwards.
	r.node.Go(func(ctx context.Context) {
		if loop.Sleep(ctx, r.length) != nil {
			return
		}
		if r.node.Addr() == "" {
			r.node.Logger().Error("durable: this member is given no keys and no fibers, because its node does not listen")
		} else if err := dialSelf(ctx, r.node); err != nil && r.node.Ready() {
			r.node.Logger().Error("durable: this member cannot call its own keys", "error", err)
		}
	})
}

// withdraw returns once the others can see that this member offers nothing.
func (r *roster) withdraw(ctx context.Context) (err error) {
	r.offers, r.amended = nil, len(r.offers) > 0
	for r.refresh(); err == nil && r.amended; {
		err = r.changed.wait(ctx, r.tick)
	}
	return err
}

// awaitLease waits until the member has one.
func (r *roster) awaitLease(ctx context.Context) (_ *lease, err error) {
	for err == nil && r.lease == nil {
		err = r.changed.wait(ctx, r.tick)
	}
	return r.lease, err
}

func (r *roster) keep(ctx context.Context) {
	var next *lease
	for ctx.Err() == nil {
		if next == nil {
			r.stays++
			next = &lease{id: fmt.Sprintf("%016x-%d", r.node.Self().Incarnation, r.stays)}
		}
		r.stale = false
		exists, err := r.renew(ctx, next)
		if !exists {
			r.node.Logger().Warn("durable: the other members have taken over from this one, which joins again")
			r.lease, next = nil, nil
			r.changed.raise()
			continue
		}
		if err == nil {
			err = r.read(ctx)
		}
		if err != nil && !r.failing && ctx.Err() == nil {
			r.node.Logger().Warn("durable: this member cannot keep its lease", "error", err)
		}
		// Members that are told again and again read at a bounded rate.
		if r.failing = err != nil; r.failing || r.stale {
			_ = loop.Sleep(ctx, r.tick/32)
		}
		if !r.stale {
			_ = r.poked.wait(ctx, r.untilDue())
		}
	}
}

func (r *roster) untilDue() time.Duration {
	if r.failing {
		return r.tick / 4
	}
	due := r.tick - time.Since(r.renewed)
	for _, p := range r.members {
		due = min(due, p.Length-time.Since(p.since))
	}
	return max(due, r.tick/32)
}

// renew writes the lease if that is due, and tells the others if it says something new.
func (r *roster) renew(ctx context.Context, l *lease) (exists bool, err error) {
	content := stored.Lease{Length: r.length}
	content.Addr, err = reachableAddr(r.node)
	if err != nil {
		return true, err
	}
	if content.Addr != "" {
		content.Offers = slices.Clone(r.offers)
	}
	self := r.find(l.id)
	news := self == nil || !slices.Equal(self.Offers, content.Offers)
	if !news && time.Since(r.renewed) < r.tick {
		r.amended = false
		return true, nil
	}
	began := time.Now()
	if exists, err = l.renew(ctx, r.store, content); err != nil || !exists {
		return exists, err
	}
	r.lease, r.renewed, r.unswept = l, began, r.unswept || self == nil
	if r.amended = r.amended && !slices.Equal(r.offers, content.Offers) && content.Addr != ""; news {
		r.tellOthers()
		r.changed.raise()
	}
	return true, nil
}

func (r *roster) find(id string) *peer {
	if at, found := slices.BinarySearchFunc(r.members, id, func(p *peer, id string) int { return strings.Compare(p.id, id) }); found {
		return r.members[at]
	}
	return nil
}

func (r *roster) tellOthers() {
	for _, p := range r.members {
		if p.Addr != "" && !r.isSelf(p) {
			stored.NewMemberAsync(rpc.With(r.node.Peer(p.Addr), rpc.Timeout(r.tick))).Refresh(context.Background(), nil)
		}
	}
}

// read follows the leases, and evicts those that have run out.
func (r *roster) read(ctx context.Context) error {
	var (
		members []*peer
		changed bool
	)
	for found, err := range r.store.all(ctx, leases, endOf(leases)) {
		content, unreadable := unmarshal(stored.LeaseCodec(), found)
		if err = cmp.Or(err, unreadable); err != nil {
			return err
		}
		p := r.find(found.Key[len(leases):])
		if p == nil {
			p = &peer{id: found.Key[len(leases):]}
		}
		changed = changed || p.version == Absent || !slices.Equal(p.Offers, content.Offers)
		// If the store has been away, everyone gets a whole lease to come back in.
		if p.version != found.Version || r.failing {
			p.Lease, p.version, p.since = content, found.Version, time.Now()
		}
		if time.Since(p.since) >= p.Length && !r.isSelf(p) {
			outcome, err := r.store.commitAlone(ctx, Change{Key: found.Key, If: p.version, Action: Delete})
			if err != nil {
				return err
			}
			if len(outcome.Unmet) == 0 {
				r.unswept = true
				defer r.tellOthers()
				continue
			}
		}
		members = append(members, p)
	}
	r.replace(members, changed)
	if r.unswept {
		r.unswept = false
		r.node.Go(r.sweepReceipts)
	}
	return nil
}

func (r *roster) replace(members []*peer, changed bool) {
	before := r.members
	r.members = members
	for _, p := range before {
		if r.find(p.id) == nil {
			for e := p.attempts.Front(); e != nil; e = e.Next() {
				e.Value.(context.CancelFunc)()
			}
			changed = true
		}
	}
	if changed {
		r.changed.raise()
		r.vacancy.raise()
	}
}

// sweepReceipts deletes those of the members that have gone. The next eviction or join finishes what it cannot.
func (r *roster) sweepReceipts(ctx context.Context) {
	for from := receipts; ; {
		next, _ := r.store.list(ctx, from, endOf(receipts), 1)
		if len(next) == 0 {
			return
		}
		id, _, _ := strings.Cut(next[0].Key[len(receipts):], "\x00")
		prefix := keyOf(receipts, id, "")
		if from = endOf(prefix); r.find(id) == nil {
			_ = r.store.deleteAll(ctx, prefix, Change{Key: leases + id, If: Absent})
		}
	}
}
