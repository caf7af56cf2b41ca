package actor

import (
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
	// These estimate the encoded size of a parcel without its mail, and of a signal.
	parcelBytes = 40
	signalBytes = 128
)

// outSessions holds a session for each node that this one sends to. It is guarded by the system's lock.
type outSessions struct {
	sys    *System
	byNode map[uint64]*outSession
}

// An outSession sends the outboxes for one node, a batch at a time, until that node is
// lost. What is sent meanwhile makes up the next batch. The session with this node
// itself serves actors that are moving in or out, and makes no calls.
type outSession struct {
	route
	work sched.Signal

	// Guarded by the system's lock.
	ready ring.List[outbox]
	lost  error

	// These belong to the node's loop.
	id, number uint64 // of the session, and of its last batch
	budget     int
	parcels    []protocol.Parcel
	portions   []portion
}

// to returns the session with a node, and starts one if need be. It needs the system's lock.
func (out *outSessions) to(node rpc.Member) *outSession {
	ses := out.byNode[node.Incarnation]
	if ses == nil {
		ses = &outSession{route: route{sys: out.sys, node: node}, budget: batchBytes}
		out.byNode[node.Incarnation] = ses
		out.sys.background(ses.run)
	}
	return ses
}

// push queues an outbox for a later batch. It needs the system's lock.
func (ses *outSession) push(o *outbox) {
	ses.ready.Push(&o.turn, o)
	ses.work.Raise()
}

func (ses *outSession) local() bool { return ses.node.Incarnation == ses.sys.incarnation }

func (ses *outSession) run(ctx context.Context) {
	loop.SetName("actor link")
	polling, cancel := context.WithCancel(ctx)
	defer cancel()
	defer sched.CurrentHost().OnDone(ses.sys.polling, cancel)()
	var err error
	if !ses.local() {
		if err = ses.open(ctx); err == nil {
			ses.sys.background(func(context.Context) { ses.poll(polling) })
		}
	}
	for err == nil {
		if err = ses.nextBatch(); err != nil {
			break
		}
		if len(ses.portions) == 0 {
			err = ses.work.Wait(ctx, "messages for a node")
		} else {
			err = ses.deliver(ctx)
		}
	}
	ses.lose(ctx, err)
}

func (ses *outSession) open(ctx context.Context) error {
	if len(ses.peers()) == 0 {
		ses.inquire(ctx)
	}
	_, err := ses.call(ctx, func(peer *rpc.Peer) (err error) {
		ses.id, err = protocol.NewPostClient(peer).Open(ctx, ses.node.Incarnation)
		return err
	})
	return err
}

// poll receives the node's notices. It always has a call under way, so it also notices the node's loss.
func (ses *outSession) poll(ctx context.Context) {
	loop.SetName("actor notices")
	s := ses.sys
	for seen, wait := uint64(0), true; ; {
		var notices []protocol.Notice
		_, err := ses.call(ctx, func(peer *rpc.Peer) (err error) {
			notices, err = protocol.NewPostClient(peer).Poll(ctx, ses.node.Incarnation, ses.id, seen, wait)
			// A retry asks for an answer at once, which shows that the node is back.
			wait = err == nil
			return err
		})
		if ctx.Err() != nil {
			return
		}
		seen += uint64(len(notices))
		s.mu.Lock()
		for _, notice := range notices {
			ses.handleNotice(notice)
		}
		ses.lost = err
		s.mu.Unlock()
		if err != nil {
			ses.work.Raise()
			return
		}
	}
}

// nextBatch makes the next batch, which may be empty.
func (ses *outSession) nextBatch() error {
	ses.sys.mu.Lock()
	defer ses.sys.mu.Unlock()
	clear(ses.parcels)
	ses.parcels, ses.portions = ses.parcels[:0], ses.portions[:0]
	for room := ses.budget; ses.lost == nil && room > 0 && ses.ready.Front() != nil; {
		part := ses.ready.Front().nextPortion(room)
		if room -= part.signals * signalBytes; part.length > room && len(ses.portions) > 0 {
			break
		}
		room -= parcelBytes + part.length
		ses.parcels, ses.portions = append(ses.parcels, part.depart()), append(ses.portions, part)
	}
	return ses.lost
}

// deliver sends the batch and settles it. An error means that the node is lost.
func (ses *outSession) deliver(ctx context.Context) error {
	s := ses.sys
	var (
		receipts  []protocol.Receipt
		uncertain bool
		err       error
	)
	if ses.local() {
		receipts = s.inbound.accept(ses.parcels, nil)
		defer loop.Yield()
	} else {
		ses.number++
		uncertain, err = ses.call(ctx, func(peer *rpc.Peer) (err error) {
			receipts, err = protocol.NewPostClient(peer).Deliver(ctx, ses.node.Incarnation, ses.id, ses.number, ses.parcels)
			return err
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch first := ses.portions[0]; {
	case err == nil:
		for i, part := range ses.portions {
			receipt := protocol.Receipt{Records: part.records}
			if len(receipts) > 0 && receipts[0].Parcel == i {
				receipt, receipts = receipts[0], receipts[1:]
			}
			part.settle(receipt)
		}
	case uncertain:
		for _, part := range ses.portions {
			ses.reportMissed(part.box.drop(part.records, fmt.Errorf("%w: %w", ErrUncertain, lostError(err))))
		}
	case rpc.CodeOf(err) != rpc.ResourceExhausted:
	case len(ses.portions) > 1 || first.records+first.signals > 1:
		// One of the nodes has a low limit on the size of a call.
		ses.budget, err = max(ses.budget/2, 1), nil
	case first.records == 1:
		ses.reportMissed(first.box.drop(1, err))
		ses.budget, err = batchBytes, nil
	}
	for _, part := range ses.portions {
		part.box.land()
	}
	return err
}

func lostError(cause error) error {
	if errors.Is(cause, loop.ErrClosed) {
		return errClosed
	}
	return fmt.Errorf("%w: %s", ErrNodeLost, cause.Error())
}

// reportMissed follows a drop of mail, and tells the node if a Down or a signal was among it.
func (ses *outSession) reportMissed(missed bool) {
	if missed {
		ses.sys.inbound.announceMissed(ses.node.Incarnation)
	}
}

// lose ends the session. Mail for an actor that turns out to have moved to another node is sent there.
func (ses *outSession) lose(ctx context.Context, cause error) {
	s := ses.sys
	asked := ses.inquire(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.outbound.byNode, ses.node.Incarnation)
	if errors.Is(cause, protocol.ErrOtherRun) || errors.Is(cause, protocol.ErrDraining) {
		s.places.forgetAddr(ses.node.Incarnation)
	}
	if cause = lostError(cause); ctx.Err() != nil {
		cause, s.closed = errClosed, true
	}
	missed := false
	for _, o := range s.outboxes.of(ses) {
		if _, found := slices.BinarySearchFunc(asked, o.to.key(), compareKeys); found || s.closed {
			missed = o.dropAll(cause) || missed
		}
		o.wake()
	}
	ses.reportMissed(missed)
	s.watches.failAt(ses.node.Incarnation, cause)
}

// inquire asks the connected nodes for the node's address and for the actors that are thought
// to be there, and returns those in order.
func (ses *outSession) inquire(ctx context.Context) []key {
	s := ses.sys
	s.mu.Lock()
	keys := s.watches.targetsAt(ses.node.Incarnation)
	for _, o := range s.outboxes.of(ses) {
		keys = append(keys, o.to.key())
	}
	s.mu.Unlock()
	slices.SortFunc(keys, compareKeys)
	if keys = slices.Compact(keys); len(keys) > 0 && ctx.Err() == nil {
		s.places.locate(ctx, ses.node.Incarnation, keys)
	}
	return keys
}

// handleNotice acts on a notice from the session's node. It needs the system's lock.
func (ses *outSession) handleNotice(notice protocol.Notice) {
	s, from := ses.sys, ses.node.Incarnation
	switch k := notice.Actor; notice.News {
	case protocol.Room:
		s.outboxes.wake(k)
	case protocol.Arrived:
		s.places.relocate(k, notice.Place)
	case protocol.Ended:
		if w, ok := s.places.get(k); ok && w.Node.Incarnation == from {
			s.places.endElsewhere(k, notice.Reason)
		}
	case protocol.Severed:
		s.watches.failAt(from, lostError(protocol.ErrForgotten))
	}
}
