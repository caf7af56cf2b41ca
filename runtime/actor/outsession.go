package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// batchBytes is about the most that one call carries, unless one message is larger.
	batchBytes = 1 << 20
	// These stand for what a parcel and a signal take.
	parcelBytes = 40
	signalBytes = 128
)

// A link carries the outboxes for one node, a batch at a time, until that node is
// lost. What is sent meanwhile makes up the next batch. The link to the node itself
// serves actors that are on their way, and makes no calls.
type link struct {
	route
	work sched.Signal

	// Guarded by the system's lock.
	ready ring.List[outbox]
	lost  error

	// These belong to the node's loop.
	session, number uint64
	budget          int
	parcels         []protocol.Parcel
	loads           []load
}

// A load is the part of an outbox that is in a parcel.
type load struct {
	*outbox
	signals, records, length int
}

// linkTo needs the system's lock.
func (s *System) linkTo(node rpc.Member) *link {
	l := s.links[node.Incarnation]
	if l == nil {
		l = &link{route: route{sys: s, node: node}, budget: batchBytes}
		s.links[node.Incarnation] = l
		s.background(l.run)
	}
	return l
}

func (l *link) local() bool { return l.node.Incarnation == l.sys.incarnation }

func (l *link) run(ctx context.Context) {
	loop.SetName("actor link")
	polling, cancel := context.WithCancel(ctx)
	defer cancel()
	defer sched.CurrentHost().OnDone(l.sys.polling, cancel)()
	var err error
	if !l.local() {
		if err = l.open(ctx); err == nil {
			l.sys.background(func(context.Context) { l.poll(polling) })
		}
	}
	for err == nil {
		if err = l.load(); err != nil {
			break
		}
		if len(l.loads) == 0 {
			err = l.work.Wait(ctx, "messages for a node")
		} else {
			err = l.deliver(ctx)
		}
	}
	l.lose(ctx, err)
}

func (l *link) open(ctx context.Context) error {
	if len(l.peers()) == 0 {
		l.inquire(ctx)
	}
	_, err := l.call(ctx, func(peer *rpc.Peer) (err error) {
		l.session, err = protocol.NewPostClient(peer).Open(ctx, l.node.Incarnation)
		return err
	})
	return err
}

// poll hears the node's notices. It always has a call under way, so it also notices the node's loss.
func (l *link) poll(ctx context.Context) {
	loop.SetName("actor notices")
	s := l.sys
	for seen, wait := uint64(0), true; ; {
		var notices []protocol.Notice
		_, err := l.call(ctx, func(peer *rpc.Peer) (err error) {
			notices, err = protocol.NewPostClient(peer).Poll(ctx, l.node.Incarnation, l.session, seen, wait)
			// After a failure, a prompt answer shows that the node is back.
			wait = err == nil
			return err
		})
		if ctx.Err() != nil {
			return
		}
		seen += uint64(len(notices))
		s.mu.Lock()
		for _, notice := range notices {
			s.heed(notice, l.node.Incarnation)
		}
		l.lost = err
		s.mu.Unlock()
		if err != nil {
			l.work.Raise()
			return
		}
	}
}

// load makes the next batch, which may be empty.
func (l *link) load() error {
	l.sys.mu.Lock()
	defer l.sys.mu.Unlock()
	clear(l.parcels)
	l.parcels, l.loads = l.parcels[:0], l.loads[:0]
	for room := l.budget; l.lost == nil && room > 0 && l.ready.Front() != nil; {
		o := l.ready.Front()
		mail := o.mail[o.head:]
		part := load{o, min(len(o.signals), room/signalBytes+1), o.records, len(mail)}
		room -= part.signals * signalBytes
		if part.signals < len(o.signals) || room <= 0 {
			// A Watch must not be overtaken, nor held up by a message that is too large.
			part.records, part.length = 0, 0
		} else if part.records > o.quota || part.length > room {
			part.length, part.records = measure(mail, o.quota, room)
		}
		if part.length > room && len(l.loads) > 0 {
			break
		}
		room -= parcelBytes + part.length
		o.turn.Remove()
		o.flying, o.woken = true, false
		parcel := protocol.Parcel{Node: o.to.Home.Incarnation, Serial: o.to.Serial, Signals: o.signals[:part.signals], Mail: mail[:part.length]}
		if o.kind != nil {
			parcel.Type = o.kind.label().hash
		}
		l.parcels, l.loads = append(l.parcels, parcel), append(l.loads, part)
	}
	return l.lost
}

// deliver sends the batch and settles it. An error means that the node is lost.
func (l *link) deliver(ctx context.Context) error {
	s := l.sys
	var (
		receipts []protocol.Receipt
		doubt    bool
		err      error
	)
	if l.local() {
		receipts = s.accept(l.parcels, nil)
		defer loop.Yield()
	} else {
		l.number++
		doubt, err = l.call(ctx, func(peer *rpc.Peer) (err error) {
			receipts, err = protocol.NewPostClient(peer).Deliver(ctx, l.node.Incarnation, l.session, l.number, l.parcels)
			return err
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch first := l.loads[0]; {
	case err == nil:
		for i, part := range l.loads {
			receipt := protocol.Receipt{Records: part.records}
			if len(receipts) > 0 && receipts[0].Parcel == i {
				receipt, receipts = receipts[0], receipts[1:]
			}
			part.settle(receipt)
		}
	case doubt:
		for _, part := range l.loads {
			l.severed(part.drop(part.records, fmt.Errorf("%w: %w", ErrUncertain, lostError(err))))
		}
	case rpc.CodeOf(err) != rpc.ResourceExhausted:
	case len(l.loads) > 1 || first.records+first.signals > 1:
		// One of the nodes has a low limit on the size of a call.
		l.budget, err = max(l.budget/2, 1), nil
	case first.records == 1:
		l.severed(first.drop(1, err))
		l.budget, err = batchBytes, nil
	}
	for _, part := range l.loads {
		part.flying = false
		part.schedule()
	}
	return err
}

func (part load) settle(receipt protocol.Receipt) {
	o := part.outbox
	switch receipt.Status {
	case protocol.Frozen:
		o.parked, o.signals = !o.woken, withoutUndone(o.signals)
		return
	case protocol.Moved:
		// Anything but a newer place could lead round in a circle.
		if o.sys.relocate(o.to.key(), receipt.Place); o.sys.placeOf(o.to).Node.Incarnation == o.link.node.Incarnation && !o.woken {
			for _, signal := range o.signals {
				o.sys.answerFor(o.to.key(), signal)
			}
			o.signals = nil
			o.drop(part.records, ErrNoActor)
		}
		return
	}
	o.signals = slices.Delete(o.signals, 0, part.signals)
	switch {
	case receipt.Status == protocol.Gone:
		o.drop(part.records, ErrNoActor)
	case receipt.Records == part.records && receipt.Rejected == nil:
		o.pop(part.records, part.length)
	default:
		done := 0
		for _, r := range receipt.Rejected {
			o.drop(r.First-done, nil)
			o.drop(r.Count, cmp.Or(errorOf(r.Reason), ErrNoActor))
			done = r.First + r.Count
		}
		o.drop(receipt.Records-done, nil)
	}
	if receipt.Status == protocol.Full {
		o.parked, o.quota = !o.woken && len(o.signals) == 0, max(2*receipt.Records, minQuota)
	} else {
		o.quota = min(2*o.quota, outboxRecords)
	}
}

func lostError(cause error) error {
	if errors.Is(cause, loop.ErrClosed) {
		return errClosed
	}
	return fmt.Errorf("%w: %s", ErrNodeLost, cause.Error())
}

// severed tells the node, if it still listens, that it may have missed the end of an actor.
func (l *link) severed(missed bool) {
	if g := l.sys.guests[l.node.Incarnation]; missed && g != nil {
		g.notify(protocol.Notice{News: protocol.Severed})
	}
}

// lose ends the link. Actors that turn out to have left the node in time are followed.
func (l *link) lose(ctx context.Context, cause error) {
	s := l.sys
	asked := l.inquire(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.links, l.node.Incarnation)
	if errors.Is(cause, protocol.ErrOtherRun) || errors.Is(cause, protocol.ErrDraining) {
		s.addrs.delete(l.node.Incarnation)
	}
	if cause = lostError(cause); ctx.Err() != nil {
		cause, s.closed = errClosed, true
	}
	missed := false
	for _, o := range s.sortedOutboxes(func(o *outbox) bool { return o.link == l }) {
		if _, found := slices.BinarySearchFunc(asked, o.to.key(), compareKeys); found || s.closed {
			missed = o.drop(o.records, cause) || missed || len(o.signals) > 0
			o.signals = nil
		}
		o.wake()
	}
	l.severed(missed)
	s.failWatches(l.node.Incarnation, cause)
}

// inquire asks around for the node's address and for the actors that are thought
// to be there, and returns those in order.
func (l *link) inquire(ctx context.Context) []key {
	s := l.sys
	s.mu.Lock()
	keys := s.watchedAt(l.node.Incarnation)
	for _, o := range s.sortedOutboxes(func(o *outbox) bool { return o.link == l }) {
		keys = append(keys, o.to.key())
	}
	s.mu.Unlock()
	slices.SortFunc(keys, compareKeys)
	if keys = slices.Compact(keys); len(keys) > 0 && ctx.Err() == nil {
		s.locate(ctx, l.node.Incarnation, keys)
	}
	return keys
}
