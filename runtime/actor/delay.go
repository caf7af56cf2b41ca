package actor

import (
	"container/heap"
	"context"
	"errors"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// SendAfter copies msg now, and sends it once d has passed. It never waits. Cancel,
// which is never nil, reports whether it kept the message from being sent.
//
// The message stays with the sender's node until it is due, even if the sender ends, moves
// or is saved. The node then sends it as [Ref.Send] does: it follows a receiver that
// has moved, and waits for one that is saved or full. Delayed messages from one node to
// one actor arrive in the order of their times.
//
// Unless it is cancelled, a message that does not arrive becomes a [DeadLetter]. So does one that
// is not yet due when its node shuts down or closes. If the cause is known at once, SendAfter returns it too.
func (r Ref[M]) SendAfter(from Sender, d time.Duration, msg M) (cancel func() bool, err error) {
	s, _ := from.origin()
	m := &delayedMessage[M]{to: r, msg: msg}
	m.content, m.index = m, -1
	k, err := kindOf[M]()
	if err == nil {
		err = k.detach(&m.msg)
	}
	if err == nil {
		err = s.delays.add(&m.delay, d)
	}
	if err != nil {
		err = r.fail(s, msg, err)
	}
	return func() bool { return s.delays.cancel(&m.delay) }, err
}

// A delay is the part of a delayed message that does not depend on its type.
type delay struct {
	content interface {
		receiver() ID
		send(ctx context.Context, s *System) error
		// take gives up the message, which a cancel function would otherwise keep alive.
		take() any
	}
	due    time.Duration    // since the system's start
	serial uint64           // orders those that are due together
	index  int              // in the heap, or -1
	turn   ring.Link[delay] // in its receiver's line, once it is due
}

type delayedMessage[M any] struct {
	delay
	to  Ref[M]
	msg M
}

func (m *delayedMessage[M]) receiver() ID { return m.to.ID }

func (m *delayedMessage[M]) send(ctx context.Context, s *System) error {
	defer func() { m.msg = *new(M) }()
	return m.to.send(s, &m.msg, sendOptions{ctx: ctx, given: true})
}

func (m *delayedMessage[M]) take() (msg any) {
	msg, m.msg = m.msg, *new(M)
	return msg
}

// A delayTable holds the node's delayed messages. It is guarded by the system's lock.
type delayTable struct {
	sys     *System
	start   time.Time
	added   uint64
	pending delayHeap
	// lines holds those that are due, by receiver, so that a full mailbox holds up only its own.
	lines map[key]*ring.List[delay]

	ticking bool          // a fiber runs tick
	wakeAt  time.Duration // when it looks again
	sooner  sched.Signal
}

func (dt *delayTable) add(m *delay, d time.Duration) error {
	s := dt.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if s.outboxes.nowhereToSend(m.content.receiver()) {
		return ErrNoActor
	}
	dt.added++
	m.due, m.serial = time.Since(dt.start)+min(max(d, 0), math.MaxInt64/2), dt.added
	heap.Push(&dt.pending, m)
	if !dt.ticking {
		dt.ticking, dt.wakeAt = true, 0
		s.background(dt.tick)
	} else if m.due < dt.wakeAt {
		dt.wakeAt = 0
		dt.sooner.Raise()
	}
	return nil
}

func (dt *delayTable) cancel(m *delay) bool {
	dt.sys.mu.Lock()
	defer dt.sys.mu.Unlock()
	switch {
	case m.index >= 0:
		heap.Remove(&dt.pending, m.index)
	case m.turn.Linked():
		m.turn.Remove()
	default:
		return false
	}
	m.content.take()
	return true
}

// tick releases messages as they fall due, until none is pending or the node closes.
func (dt *delayTable) tick(ctx context.Context) {
	for {
		pause, more := dt.release()
		if !more {
			return
		}
		stop := sched.CurrentHost().AfterFunc(pause, dt.sooner.Raise)
		err := dt.sooner.Wait(ctx, "a delayed message to fall due")
		if stop(); err != nil {
			return
		}
	}
}

// release puts the messages that are due in line, and returns the time until the next.
func (dt *delayTable) release() (pause time.Duration, more bool) {
	dt.sys.mu.Lock()
	defer dt.sys.mu.Unlock()
	for now := time.Since(dt.start); len(dt.pending) > 0; {
		if dt.wakeAt = dt.pending[0].due; dt.wakeAt > now {
			return dt.wakeAt - now, true
		}
		m := heap.Pop(&dt.pending).(*delay)
		to := m.content.receiver().key()
		if dt.lines[to] == nil {
			dt.lines[to] = new(ring.List[delay])
			dt.sys.background(func(ctx context.Context) { dt.deliver(ctx, to) })
		}
		dt.lines[to].Push(&m.turn, m)
	}
	dt.ticking, dt.pending = false, nil
	return 0, false
}

// deliver sends a receiver's line. Failures become dead letters.
func (dt *delayTable) deliver(ctx context.Context, to key) {
	emptied := false
	defer func() {
		if !emptied { // a marshaler has panicked
			dt.sys.background(func(ctx context.Context) { dt.deliver(ctx, to) })
		}
	}()
	patient := ctx
	for m := dt.next(to); m != nil; m = dt.next(to) {
		// After a stall the rest do not wait, or each would take as long while more fall due.
		if err := m.content.send(patient, dt.sys); errors.Is(err, ErrFull) {
			patient = nil
		} else {
			patient = ctx
		}
	}
	emptied = true
}

// next returns nil, and ends the line, if that is empty.
func (dt *delayTable) next(to key) *delay {
	dt.sys.mu.Lock()
	defer dt.sys.mu.Unlock()
	m := dt.lines[to].Pop()
	if m == nil {
		delete(dt.lines, to)
	}
	return m
}

// abandon turns the messages that are not yet due into dead letters. It needs the system's lock.
func (dt *delayTable) abandon() {
	for len(dt.pending) > 0 {
		m := heap.Pop(&dt.pending).(*delay).content
		dt.sys.letters.add(DeadLetter{m.receiver(), m.take(), errClosed})
	}
}

// A delayHeap has the earliest first.
type delayHeap []*delay

func (h delayHeap) Len() int { return len(h) }

func (h delayHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].serial < h[j].serial
}

func (h delayHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *delayHeap) Push(m any) {
	m.(*delay).index = len(*h)
	*h = append(*h, m.(*delay))
}

func (h *delayHeap) Pop() any {
	last := len(*h) - 1
	m := (*h)[last]
	(*h)[last], *h, m.index = nil, (*h)[:last], -1
	return m
}
