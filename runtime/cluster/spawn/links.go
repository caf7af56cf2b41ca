package spawn

import (
	"context"
	"errors"
	"maps"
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
	members map[string]*link // by address
}

// A link is the call to one registry. Its fields are under the lock of the links.
type link struct {
	stop context.CancelFunc

	listing protocol.Listing // the last of the present call
	err     error            // why the last call ended, until another has an answer
}

func newLinks(ctx context.Context, node *rpc.Node, app protocol.Application, r *roster) *links {
	ls := &links{ctx: ctx, node: node, app: app, roster: r, all: map[*link]bool{}, members: map[string]*link{}}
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
	ls.roster.setOthers(ls.others())
	ls.followMembers()
	ls.changed.Set(struct{}{})
}

func (ls *links) others() (processes []protocol.Process) {
	own := ls.roster.share.Get()
	latest := map[uint64]protocol.Share{own.Owner: own}
	for l := range ls.all {
		for _, share := range l.listing.Others {
			if share.Version > latest[share.Owner].Version {
				latest[share.Owner] = share
			}
		}
	}
	delete(latest, own.Owner)
	for _, share := range latest {
		processes = append(processes, share.Processes...)
	}
	slices.SortFunc(processes, byIndex)

	// A member that answers stays one, even while its owner is suspended or cut off.
	listed := processes
	for addr, l := range ls.members {
		if p := l.listing.Keeper; p != nil && !hasIndexOf(listed, *p) && !hasIndexOf(own.Processes, *p) {
			processes = append(processes, protocol.Process{Index: p.Index, Name: p.Name, Addr: addr})
		}
	}
	return processes
}

func (ls *links) followMembers() {
	addrs := ls.roster.addrs.Get()
	maps.DeleteFunc(ls.members, func(addr string, l *link) bool {
		_, listed := slices.BinarySearch(addrs, addr)
		if !listed {
			l.stop()
		}
		return !listed
	})
	for _, addr := range addrs {
		if ls.members[addr] != nil || ls.ctx.Err() != nil {
			continue
		}
		peer := ls.node.Peer(addr)
		ls.members[addr] = ls.start(protocol.NewRegistryClient(peer), func(err error) bool {
			if refused(err) {
				peer.Disconnect()
			}
			return !refused(err)
		})
	}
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
