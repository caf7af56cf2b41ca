package actor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// guestGrace, on top of the patience, is how long a guest may go without polling.
	guestGrace = 30 * time.Second
	// maxNotices is how many a guest may leave unread, and noticesPerPoll how many it gets at once.
	maxNotices     = 1 << 18
	noticesPerPoll = 256
)

// A guest is the receiving end of another node's link. It belongs to the system's lock.
type guest struct {
	sys           *System
	node, session uint64
	number        uint64
	receipts      []protocol.Receipt // of the batch with that number
	watches       bool
	// waiting has the actors that have turned its parcels away.
	waiting map[key]bool

	notices []protocol.Notice
	seen    uint64 // how many came before those
	news    sched.Cond
	polls   int
	away    bool // its last poll has failed
	disarm  func() bool
}

// post serves other nodes' links.
type post struct{ *System }

func (s *System) meant(node uint64) error {
	if node != s.incarnation {
		return protocol.ErrOtherRun
	}
	return nil
}

func (s post) Open(ctx context.Context, node uint64) (uint64, error) {
	if err := s.meant(node); err != nil {
		return 0, err
	}
	g := &guest{sys: s.System, node: rpc.Caller(ctx).Member().Incarnation, waiting: map[key]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.guests[g.node]; old != nil {
		old.leave()
	}
	s.serial++
	g.session, s.guests[g.node] = s.serial, g
	g.arm()
	return g.session, nil
}

func (s post) guest(ctx context.Context, node, session uint64) (*guest, error) {
	if err := s.meant(node); err != nil {
		return nil, err
	}
	caller := rpc.Caller(ctx).Member().Incarnation
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.guests[caller]; g != nil && g.session == session {
		return g, nil
	}
	return nil, protocol.ErrForgotten
}

// arm starts the time within which g must poll.
func (g *guest) arm() {
	s := g.sys
	g.disarm = sched.CurrentHost().AfterFunc(max(s.patience, s.patience+guestGrace), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if g.polls == 0 {
			g.leave()
		}
	})
}

func (g *guest) leave() {
	s := g.sys
	if s.guests[g.node] != g {
		return
	}
	delete(s.guests, g.node)
	g.disarm()
	g.news.Broadcast()
	s.heeded.Broadcast()
	if g.watches {
		for _, c := range s.cells {
			maps.DeleteFunc(c.watchers, func(_ tied, w watcher) bool { return w.guest == g })
		}
	}
}

func (g *guest) notify(notice protocol.Notice) {
	if g.notices = append(g.notices, notice); len(g.notices) > maxNotices {
		g.leave()
	}
	g.news.Broadcast()
}

func (s *System) sortedGuests() (guests []*guest) {
	for _, node := range slices.Sorted(maps.Keys(s.guests)) {
		guests = append(guests, s.guests[node])
	}
	return guests
}

func (s *System) announce(notice protocol.Notice) {
	for _, g := range s.sortedGuests() {
		g.notify(notice)
	}
}

// announceRoom wakes the outboxes that an actor has turned away, here and elsewhere.
func (s *System) announceRoom(k key) {
	notice := protocol.Notice{News: protocol.Room, Actor: k}
	s.heed(notice, s.incarnation)
	for _, g := range s.sortedGuests() {
		if g.waiting[k] {
			delete(g.waiting, k)
			g.notify(notice)
		}
	}
}

func (s post) Poll(ctx context.Context, node, session, seen uint64, wait bool) ([]protocol.Notice, error) {
	g, err := s.guest(ctx, node, session)
	if err != nil {
		return nil, err
	}
	serving, stop := rpc.UntilDraining(ctx)
	defer stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	g.polls++
	g.away = false
	g.disarm()
	defer func() {
		if g.polls--; g.polls == 0 {
			g.arm()
		}
	}()
	if seen > g.seen && seen-g.seen <= uint64(len(g.notices)) {
		g.notices, g.seen = g.notices[seen-g.seen:], seen
		s.heeded.Broadcast()
	}
	for wait && len(g.notices) == 0 && s.guests[g.node] == g {
		if err := g.news.Wait(serving, &s.mu, "a notice"); err != nil {
			g.away = g.polls == 1
			s.heeded.Broadcast()
			if ctx.Err() == nil {
				return nil, protocol.ErrDraining
			}
			return nil, err
		}
	}
	if s.guests[g.node] != g {
		return nil, protocol.ErrForgotten
	}
	return slices.Clone(g.notices[:min(len(g.notices), noticesPerPoll)]), nil
}

func (s post) Deliver(ctx context.Context, node, session, number uint64, parcels []protocol.Parcel) ([]protocol.Receipt, error) {
	g, err := s.guest(ctx, node, session)
	if err != nil {
		return nil, err
	}
	// Only this handler touches these, and it never gives way.
	if number > g.number {
		g.number, g.receipts = number, s.accept(parcels, g)
	}
	return g.receipts, nil
}

// accept puts a batch into the mailboxes. The guest is nil for the node's own.
func (s *System) accept(parcels []protocol.Parcel, g *guest) (receipts []protocol.Receipt) {
	for i := range parcels {
		if receipt := s.acceptParcel(&parcels[i], g); receipt.Status != protocol.Taken || receipt.Rejected != nil {
			receipt.Parcel = i
			receipts = append(receipts, receipt)
		}
	}
	return receipts
}

func (s *System) acceptParcel(p *protocol.Parcel, g *guest) (receipt protocol.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := key{Node: p.Node, Serial: p.Serial}
	if w, ok := s.places[k]; ok && s.cells[k] == nil && w.Node.Incarnation != s.incarnation {
		return protocol.Receipt{Status: protocol.Moved, Place: w.Place}
	}
	for _, signal := range p.Signals {
		s.relocate(ID(signal.From).key(), signal.At)
		// A frozen actor gets the other signals again, wherever it thaws.
		if c := s.cells[k]; c != nil && c.frozen && signal.Verb == protocol.Stop {
			c.obey(signal, g)
		}
	}
	c := s.cells[k]
	switch {
	case c == nil:
		for _, signal := range p.Signals {
			s.answerFor(k, signal)
		}
		receipt.Status = protocol.Gone
		return receipt
	case c.frozen:
		receipt.Status = protocol.Frozen
	default:
		for _, signal := range p.Signals {
			c.obey(signal, g)
		}
		receipt = c.acceptMail(p)
	}
	if receipt.Status != protocol.Taken && g != nil {
		g.waiting[k] = true
	}
	return receipt
}

var errMalformed = errors.New("the mail is malformed")

// acceptMail needs the system's lock.
func (c *cell) acceptMail(p *protocol.Parcel) (receipt protocol.Receipt) {
	var mismatch, last error
	if label := c.kind.label(); p.Type != label.hash && p.Type != 0 {
		mismatch = label.mismatch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, rest, ok := cutRecord(p.Mail); ok; r, rest, ok = cutRecord(rest) {
		var err error
		switch {
		case r.form == formDown:
			c.mu.Unlock()
			if down, err := protocol.DownCodec().Unmarshal(r.body); err == nil {
				c.hearEnd(tied{ID(down.Actor).key(), protocol.Monitor}, down.Reason)
			}
			c.mu.Lock()
		case mismatch != nil:
			err = mismatch
		case !c.full():
			if err = c.box.add(r.body); err != nil {
				err = fmt.Errorf("the actor's node cannot decode it: %w", err)
			}
		case c.refuse:
			err = ErrFull
		default:
			c.turned, receipt.Status = true, protocol.Full
			return receipt
		}
		if err != nil && err == last { //nolint:errorlint // only the very same error continues a run
			receipt.Rejected[len(receipt.Rejected)-1].Count++
		} else if err != nil {
			receipt.Rejected = append(receipt.Rejected, protocol.Rejection{First: receipt.Records, Count: 1, Reason: reasonOf(err)})
		}
		last = err
		receipt.Records++
	}
	return receipt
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
		if w, ok := s.places[k]; ok {
			found = append(found, protocol.Notice{News: protocol.Arrived, Actor: k, Place: w.Place})
		}
	}
	return addr, found, nil
}
