package actor

import (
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

// inSessions holds a session for each node that sends to this one. It is guarded by the system's lock.
type inSessions struct {
	sys         *System
	byNode      map[uint64]*inSession
	noticesRead sched.Cond // a node has read notices, or its session has ended
}

// An inSession is the receiving end of another node's outSession. That node polls
// it for notices about the actors here.
type inSession struct {
	sys      *System
	node, id uint64
	number   uint64
	receipts []protocol.Receipt // of the batch with that number
	watches  bool
	// waiting has the actors that have refused its parcels for lack of room.
	waiting map[key]bool

	notices []protocol.Notice
	seen    uint64 // how many came before those
	news    sched.Cond
	polls   int
	away    bool // its last poll has failed
	disarm  func() bool
}

// post serves the calls of other nodes' outSessions.
type post struct{ *System }

func (s *System) checkIncarnation(node uint64) error {
	if node != s.incarnation {
		return protocol.ErrOtherRun
	}
	return nil
}

func (s post) Open(ctx context.Context, node uint64) (uint64, error) {
	if err := s.checkIncarnation(node); err != nil {
		return 0, err
	}
	ses := &inSession{sys: s.System, node: rpc.Caller(ctx).Member().Incarnation, waiting: map[key]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.inbound.byNode[ses.node]; old != nil {
		old.close()
	}
	s.serial++
	ses.id, s.inbound.byNode[ses.node] = s.serial, ses
	ses.arm()
	return ses.id, nil
}

func (s post) session(ctx context.Context, node, session uint64) (*inSession, error) {
	if err := s.checkIncarnation(node); err != nil {
		return nil, err
	}
	caller := rpc.Caller(ctx).Member().Incarnation
	s.mu.Lock()
	defer s.mu.Unlock()
	if ses := s.inbound.byNode[caller]; ses != nil && ses.id == session {
		return ses, nil
	}
	return nil, protocol.ErrForgotten
}

// arm starts the time within which the node must poll.
func (ses *inSession) arm() {
	s := ses.sys
	ses.disarm = sched.CurrentHost().AfterFunc(max(s.patience, s.patience+pollGrace), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ses.polls == 0 {
			ses.close()
		}
	})
}

func (ses *inSession) close() {
	s := ses.sys
	if s.inbound.byNode[ses.node] != ses {
		return
	}
	delete(s.inbound.byNode, ses.node)
	ses.disarm()
	ses.news.Broadcast()
	s.inbound.noticesRead.Broadcast()
	if ses.watches {
		for _, c := range s.cells.byKey {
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

func (in *inSessions) sorted() (guests []*inSession) {
	for _, node := range slices.Sorted(maps.Keys(in.byNode)) {
		guests = append(guests, in.byNode[node])
	}
	return guests
}

func (in *inSessions) announce(notice protocol.Notice) {
	for _, ses := range in.sorted() {
		ses.notify(notice)
	}
}

// announceRoom wakes the outboxes that an actor has refused for lack of room, on all nodes.
func (in *inSessions) announceRoom(k key) {
	notice := protocol.Notice{News: protocol.Room, Actor: k}
	in.sys.outbound.handleNotice(notice, in.sys.incarnation)
	for _, ses := range in.sorted() {
		if ses.waiting[k] {
			delete(ses.waiting, k)
			ses.notify(notice)
		}
	}
}

func (s post) Poll(ctx context.Context, node, session, seen uint64, wait bool) ([]protocol.Notice, error) {
	ses, err := s.session(ctx, node, session)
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
		s.inbound.noticesRead.Broadcast()
	}
	for wait && len(ses.notices) == 0 && s.inbound.byNode[ses.node] == ses {
		if err := ses.news.Wait(serving, &s.mu, "a notice"); err != nil {
			ses.away = ses.polls == 1
			s.inbound.noticesRead.Broadcast()
			if ctx.Err() == nil {
				return nil, protocol.ErrDraining
			}
			return nil, err
		}
	}
	if s.inbound.byNode[ses.node] != ses {
		return nil, protocol.ErrForgotten
	}
	return slices.Clone(ses.notices[:min(len(ses.notices), noticesPerPoll)]), nil
}

func (s post) Deliver(ctx context.Context, node, session, number uint64, parcels []protocol.Parcel) ([]protocol.Receipt, error) {
	ses, err := s.session(ctx, node, session)
	if err != nil {
		return nil, err
	}
	// These need no lock: only this handler uses them, and it runs on the loop without waiting.
	if number > ses.number {
		ses.number, ses.receipts = number, s.cells.accept(parcels, ses)
	}
	return ses.receipts, nil
}

func (s post) Locate(_ context.Context, node uint64, actors []key) (addr string, found []protocol.Notice, _ error) {
	if l := (route{sys: s.System, node: rpc.Member{Incarnation: node}}); node != s.incarnation {
		callers := s.node.Callers().Peers()
		for _, peer := range l.peers() {
			if !slices.Contains(callers, peer) {
				addr = peer.Addr()
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range actors {
		if w, ok := s.places.get(k); ok {
			found = append(found, protocol.Notice{News: protocol.Arrived, Actor: k, Place: w.Place})
		}
	}
	return addr, found, nil
}

// awaitNoticesRead gives the nodes that send here a moment to read their notices, so that
// they find a moved actor even if this node then closes. It needs the system's lock.
func (in *inSessions) awaitNoticesRead(ctx context.Context) {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), noticeTimeout)
	defer cancel()
	for _, ses := range in.sorted() {
		for mark := ses.seen + uint64(len(ses.notices)); ses.seen < mark && in.byNode[ses.node] == ses && !ses.away; {
			if in.noticesRead.Wait(ctx, &in.sys.mu, "other nodes to hear of a move") != nil {
				return
			}
		}
	}
}
