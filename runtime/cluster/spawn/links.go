package spawn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	minRelink, maxRelink = 50 * time.Millisecond, 2 * time.Second
	// postPause, for each link, is the time between two posts. Each goes to every
	// member, so a large job's changes are sent together.
	postPause = 500 * time.Microsecond
	// searchTime is how long the member of another owner is tried after it was last listed.
	searchTime = time.Hour
)

// links post an owner's share at registries, and put what those know of other owners
// on its roster. There is one to every member, and to whatever else is added.
type links struct {
	ctx    context.Context
	node   *rpc.Node
	app    protocol.Application
	roster *roster

	changed loop.Observable[struct{}] // set after each answer or failure

	mu      sync.Mutex
	all     map[*link]bool
	members map[string]*memberLink // by address
}

// A link is the call to one registry. Its fields are under the lock of the links.
type link struct {
	stop context.CancelFunc

	listing protocol.Listing // the last of the present call
	err     error            // why the last call ended, until another has an answer
}

// A memberLink outlasts its member's place on the roster while that member may be back at
// its address. After a partition, or a restart of every member, owners may have no other way to meet.
type memberLink struct {
	*link
	owner  uint64 // zero for this one
	index  int
	missed time.Time // when it left the roster; zero while it is on it
}

func newLinks(ctx context.Context, node *rpc.Node, app protocol.Application, r *roster) *links {
	ls := &links{ctx: ctx, node: node, app: app, roster: r, all: map[*link]bool{}, members: map[string]*memberLink{}}
	go func() {
		for range r.addrs.Watch(ctx) {
			ls.change(func() {})
		}
	}()
	return ls
}

// add links to a registry, and calls it again after each failure for as long as again says so.
func (ls *links) add(to protocol.Registry, again func(error) bool) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.start(to, again)
}

func (ls *links) start(to protocol.Registry, again func(error) bool) *link {
	ctx, stop := context.WithCancel(ls.ctx)
	l := &link{stop: stop}
	ls.all[l] = true
	go func() {
		defer stop()
		for wait := minRelink; ; wait = min(2*wait, maxRelink) {
			err := ls.post(ctx, l, to)
			ls.change(func() { l.listing, l.err = protocol.Listing{}, err })
			if ctx.Err() != nil || !again(err) || loop.Sleep(ctx, wait) != nil {
				break
			}
		}
		ls.change(func() { delete(ls.all, l) })
	}()
	return l
}

func (ls *links) post(ctx context.Context, l *link, to protocol.Registry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shares := func(yield func(protocol.Share, error) bool) {
		for share, err := range ls.roster.share.Watch(ctx) {
			if err != nil || !yield(share, nil) {
				return
			}
			_ = loop.Sleep(ctx, postPause*time.Duration(len(ls.roster.addrs.Get())))
		}
	}
	for listing, err := range to.Post(ctx, ls.app, shares) {
		if err != nil {
			return err
		}
		ls.change(func() { l.listing, l.err = listing, nil })
	}
	return errors.New("it is shutting down")
}

// refused reports whether calling again is of no use.
func refused(err error) bool {
	return rpc.CodeOf(err) == rpc.Unimplemented || rpc.CodeOf(err) == rpc.PermissionDenied
}

// change runs edit under the lock, and then brings the roster and the links to members up to date.
func (ls *links) change(edit func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	edit()
	shares := ls.shares()
	ls.roster.setOthers(ls.processes(shares))
	ls.followMembers(shares)
	ls.changed.Set(struct{}{})
}

// shares returns the latest share of each other owner that a registry lists.
func (ls *links) shares() map[uint64]protocol.Share {
	latest := map[uint64]protocol.Share{}
	for l := range ls.all {
		for _, share := range l.listing.Others {
			if share.Version > latest[share.Owner].Version {
				latest[share.Owner] = share
			}
		}
	}
	delete(latest, ls.roster.share.Get().Owner) // from a second link to the same registry
	return latest
}

func (ls *links) processes(shares map[uint64]protocol.Share) (processes []protocol.Process) {
	for _, share := range shares {
		processes = append(processes, share.Processes...)
	}
	// A member that answers stays one, even while its owner is suspended or cut off.
	for addr, l := range ls.members {
		if _, heard := shares[l.owner]; !heard && l.owner != 0 && l.listing.Keeper != nil {
			processes = append(processes, protocol.Process{Index: l.listing.Keeper.Index, Name: l.listing.Keeper.Name, Addr: addr})
		}
	}
	return processes
}

func (ls *links) followMembers(shares map[uint64]protocol.Share) {
	addrs := ls.roster.addrs.Get()
	for addr, l := range ls.members {
		_, listed := slices.BinarySearch(addrs, addr)
		switch {
		case listed && (l.missed.IsZero() || l.err == nil):
			l.missed = time.Time{}
		case !listed && ls.all[l.link] && l.mayReturn(shares):
			l.missed = cmp.Or(l.missed, time.Now())
		default: // It has gone, or is back and need not wait for the next try.
			l.stop()
			delete(ls.members, addr)
		}
	}
	if ls.ctx.Err() != nil {
		return
	}
	for _, addr := range addrs {
		if ls.members[addr] == nil {
			ls.members[addr] = ls.startMember(addr)
		}
	}
	for _, share := range shares {
		for _, p := range share.Processes {
			if l := ls.members[p.Addr]; l != nil {
				l.owner, l.index = share.Owner, p.Index
			}
		}
	}
}

func (l *memberLink) mayReturn(shares map[uint64]protocol.Share) bool {
	share, heard := shares[l.owner]
	i, kept := slices.BinarySearchFunc(share.Processes, protocol.Process{Index: l.index}, byIndex)
	return l.owner != 0 && (!heard || kept && share.Processes[i].Addr == "")
}

func (ls *links) startMember(addr string) *memberLink {
	l, peer := new(memberLink), ls.node.Peer(addr)
	l.link = ls.start(protocol.NewRegistryClient(peer), func(err error) bool {
		if refused(err) {
			peer.Disconnect()
			return false
		}
		ls.mu.Lock()
		defer ls.mu.Unlock()
		// A stranger may have the port by now.
		return l.missed.IsZero() || time.Since(l.missed) < searchTime && rpc.CodeOf(err) != rpc.Unauthenticated
	})
	return l
}

// until waits for a condition, which it tests under the lock.
func (ls *links) until(ctx context.Context, done func() bool) error {
	for _, err := range ls.changed.Watch(ctx) {
		ls.mu.Lock()
		met := done()
		ls.mu.Unlock()
		if met || err != nil {
			return err
		}
	}
	return nil
}

// settle waits until each registry has listed the present share, or has failed. That takes in
// the members that their answers name, so the roster then has all that can be found.
func (ls *links) settle(ctx context.Context) error {
	version := ls.roster.share.Get().Version
	return ls.until(ctx, func() bool {
		for l := range ls.all {
			if l.err == nil && l.listing.Version < version {
				return false
			}
		}
		return true
	})
}

// failure returns why l has no call, if it has none.
func (ls *links) failure(l *link) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return l.err
}

// memberFailure is failure for the link to a member.
func (ls *links) memberFailure(addr string) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.members[addr]; l != nil {
		return l.err
	}
	return errors.New("it has left")
}

// keeperAddr returns the address at which its owner lists the member that l leads to, if it does.
func (l *link) keeperAddr() string {
	for _, share := range l.listing.Others {
		for _, p := range share.Processes {
			if keeper := l.listing.Keeper; keeper != nil && p.Index == keeper.Index {
				return p.Addr
			}
		}
	}
	return ""
}
