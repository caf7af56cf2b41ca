package actor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// pollGrace, on top of the patience, is how long a session lasts without a poll.
	pollGrace = 30 * time.Second
	// maxNotices is how many a node may leave unread, and noticesPerPoll how many it gets at once.
	maxNotices     = 1 << 18
	noticesPerPoll = 256
)

// inSessions holds a session for each node that sends to this one, and serves those
// sessions' calls. It is guarded by the system's lock.
type inSessions struct {
	sys         *System
	byNode      map[uint64]*inSession
	noticesRead sched.Cond // a node has read notices, or its session has ended
}

// An inSession is the receiving end of another node's outSession. That node polls
// it for notices about the actors here.
type inSession struct {
	table    *inSessions
	node, id uint64
	// The last batch and its answer, in case the batch is sent again.
	number   uint64
	receipts []protocol.Receipt
	watches  bool // an actor of that node has watched one here
	// waiting has the actors that have refused its parcels for lack of room.
	waiting map[key]bool

	notices []protocol.Notice
	seen    uint64 // how many came before those
	news    sched.Cond
	polls   int
	away    bool // its last poll has failed
	disarm  func() bool
}

func (in *inSessions) Open(ctx context.Context, node uint64) (uint64, error) {
	s := in.sys
	if err := s.checkIncarnation(node); err != nil {
		return 0, err
	}
	ses := &inSession{table: in, node: rpc.Caller(ctx).Member().Incarnation, waiting: map[key]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := in.byNode[ses.node]; old != nil {
		old.close()
	}
	ses.id, in.byNode[ses.node] = s.nextSerial(), ses
	ses.arm()
	return ses.id, nil
}

func (in *inSessions) session(ctx context.Context, node, session uint64) (*inSession, error) {
	s := in.sys
	if err := s.checkIncarnation(node); err != nil {
		return nil, err
	}
	caller := rpc.Caller(ctx).Member().Incarnation
	s.mu.Lock()
	defer s.mu.Unlock()
	if ses := in.byNode[caller]; ses != nil && ses.id == session {
		return ses, nil
	}
	return nil, protocol.ErrForgotten
}

// arm closes the session unless the node polls in time.
func (ses *inSession) arm() {
	s := ses.table.sys
	limit := max(s.patience, s.patience+pollGrace) // the sum can overflow
	ses.disarm = s.after(limit, func() {
		if ses.polls == 0 {
			ses.close()
		}
	})
}

func (ses *inSession) isOpen() bool { return ses.table.byNode[ses.node] == ses }

func (ses *inSession) close() {
	in := ses.table
	if !ses.isOpen() {
		return
	}
	delete(in.byNode, ses.node)
	ses.disarm()
	ses.news.Broadcast()
	in.noticesRead.Broadcast()
	if ses.watches {
		for c := range in.sys.cells.all() {
			maps.DeleteFunc(c.watchers, func(_ tieKey, w watcher) bool { return w.session == ses })
		}
	}
}

func (ses *inSession) notify(notice protocol.Notice) {
	if ses.notices = append(ses.notices, notice); len(ses.notices) > maxNotices {
		ses.close()
	}
	ses.news.Broadcast()
}

// sorted returns the sessions, sorted so that simulations repeat.
func (in *inSessions) sorted() []*inSession {
	return slices.SortedFunc(maps.Values(in.byNode), func(a, b *inSession) int { return cmp.Compare(a.node, b.node) })
}

func (in *inSessions) announce(notice protocol.Notice) {
	for _, ses := range in.sorted() {
		ses.notify(notice)
	}
}

// announceMissed tells a node, if it still polls, that it may have missed the end of an actor.
func (in *inSessions) announceMissed(node uint64) {
	if ses := in.byNode[node]; ses != nil {
		ses.notify(protocol.Notice{News: protocol.Severed})
	}
}

// announceRoom wakes the outboxes that an actor has refused for lack of room, on all nodes.
func (in *inSessions) announceRoom(k key) {
	in.sys.outboxes.wake(k)
	for _, ses := range in.sorted() {
		if ses.waiting[k] {
			delete(ses.waiting, k)
			ses.notify(protocol.Notice{News: protocol.Room, Actor: k})
		}
	}
}

func (in *inSessions) Poll(ctx context.Context, node, session, seen uint64, wait bool) ([]protocol.Notice, error) {
	s := in.sys
	ses, err := in.session(ctx, node, session)
	if err != nil {
		return nil, err
	}
	serving, stop := rpc.UntilDraining(ctx)
	defer stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	ses.polls++
	ses.away = false
	ses.disarm()
	defer func() {
		if ses.polls--; ses.polls == 0 {
			ses.arm()
		}
	}()
	if seen > ses.seen && seen-ses.seen <= uint64(len(ses.notices)) {
		ses.notices, ses.seen = ses.notices[seen-ses.seen:], seen
		in.noticesRead.Broadcast()
	}
	for wait && len(ses.notices) == 0 && ses.isOpen() {
		if err := ses.news.Wait(serving, &s.mu, "a notice"); err != nil {
			ses.away = ses.polls == 1
			in.noticesRead.Broadcast()
			if ctx.Err() == nil {
				return nil, protocol.ErrDraining
			}
			return nil, err
		}
	}
	if !ses.isOpen() {
		return nil, protocol.ErrForgotten
	}
	return slices.Clone(ses.notices[:min(len(ses.notices), noticesPerPoll)]), nil
}

func (in *inSessions) Deliver(ctx context.Context, node, session, number uint64, parcels []protocol.Parcel) ([]protocol.Receipt, error) {
	ses, err := in.session(ctx, node, session)
	if err != nil {
		return nil, err
	}
	// These need no lock: only this handler uses them, and it runs on the loop without waiting.
	if number > ses.number {
		ses.number, ses.receipts = number, in.accept(parcels, ses)
	}
	return ses.receipts, nil
}

// awaitNoticesRead gives the nodes that send here a moment to read their notices, so that
// they find a moved actor even if this node then closes. It needs the system's lock.
func (in *inSessions) awaitNoticesRead(ctx context.Context) {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), noticeTimeout)
	defer cancel()
	for _, ses := range in.sorted() {
		for mark := ses.seen + uint64(len(ses.notices)); ses.seen < mark && ses.isOpen() && !ses.away; {
			if in.noticesRead.Wait(ctx, &in.sys.mu, "other nodes to hear of a move") != nil {
				return
			}
		}
	}
}
