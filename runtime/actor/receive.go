package actor

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Forever is the timeout of a receive that has none.
const Forever time.Duration = math.MaxInt64

const (
	// maxStreak is how many messages an actor reads before it lets the others of its loop run.
	maxStreak = 4096
	// maxIdleBuffer is how many items' worth of memory an empty mailbox keeps.
	maxIdleBuffer = 8192
)

// Receive waits for the oldest message. It fails when ctx ends, and from the
// moment that the actor is stopped, with the reason.
//
// An actor with a [Behaviour] is moved or saved while it is in Receive, in
// [Self.ReceiveWithin] or in a Select with [Self.OnReceive], which then fail with [ErrMoved].
func (a *Self[M]) Receive(ctx context.Context) (msg M, _ error) {
	if a.next < len(a.batch) && a.shelved == 0 && !a.control.pending() {
		if it := &a.batch[a.next]; it.down == nil {
			msg = it.msg
			*it = item[M]{}
			a.next++
			if a.room.take() {
				a.makeRoom()
			}
			return msg, nil
		}
	}
	return a.ReceiveWithin(ctx, Forever)
}

// ReceiveWithin is [Self.Receive], but fails with [ErrTimeout] once timeout has
// passed. With zero it takes only what is there.
func (a *Self[M]) ReceiveWithin(ctx context.Context, timeout time.Duration) (M, error) {
	return a.receive(ctx, timeout, &filter[M]{resting: true})
}

// ReceiveFunc is [Self.ReceiveWithin] for the oldest message that guard accepts.
// The others stay in the mailbox, in order. The guard sees each message once for
// each call, and must not wait or receive.
func (a *Self[M]) ReceiveFunc(ctx context.Context, timeout time.Duration, guard func(M) bool) (M, error) {
	return a.receive(ctx, timeout, &filter[M]{guard: guard})
}

// ReceiveAs is [Self.ReceiveFunc] for messages of T, a member of the union M or an
// interface that some members have. The guard may be nil. Skipped messages of
// other types cost nothing, however many there are.
func ReceiveAs[T, M any](ctx context.Context, self *Self[M], timeout time.Duration, guard func(T) bool) (T, error) {
	msg, err := self.receive(ctx, timeout, &filter[M]{wants: is[T, M], guard: func(msg M) bool { return guard == nil || guard(any(msg).(T)) }})
	if err != nil {
		return *new(T), err
	}
	return any(msg).(T), nil
}

// Select yields what one [ReceiveAs] after another would return, up to and including
// the first error. Its guard sees each message only once, so a message that it has
// skipped stays skipped, even if the guard would now accept it.
func Select[T, M any](ctx context.Context, self *Self[M], timeout time.Duration, guard func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		f := filter[M]{wants: is[T, M], guard: func(msg M) bool { return guard == nil || guard(any(msg).(T)) }}
		for {
			msg, err := self.receive(ctx, timeout, &f)
			if err != nil {
				yield(*new(T), err)
				return
			}
			if !yield(any(msg).(T), nil) {
				return
			}
		}
	}
}

func is[T, M any](msg M) bool {
	_, ok := any(msg).(T)
	return ok
}

// A filter picks messages. Its functions may be nil.
type filter[M any] struct {
	wants   func(M) bool // depends only on the type, so one call rules out a whole shelf
	guard   func(M) bool
	seen    uint64 // the order of the last skipped message that it has rejected
	resting bool   // the actor's state is complete, so it can leave
}

func (a *Self[M]) receive(ctx context.Context, timeout time.Duration, f *filter[M]) (none M, _ error) {
	var due *deadline
	defer func() { due.cancel() }()
	for expired := false; ; {
		if a.control.pending() {
			if err := a.control.heed(&a.cell, f.resting); err != nil {
				sched.Yield() // or an actor that tries again would hold its loop for ever
				return none, err
			}
		}
		if msg, found, err := a.search(f); found {
			if a.room.take() {
				a.makeRoom()
			}
			return msg, err
		}
		if expired {
			return none, ErrTimeout
		}
		if due == nil && timeout > 0 && timeout != Forever {
			due = newDeadline(timeout, &a.arrived)
		}
		// What has come by the deadline is still looked at.
		expired = timeout <= 0 || due.passed()
		if err := a.refill(ctx, !expired); err != nil {
			return none, err
		}
	}
}

// search looks through the skipped messages and the batch.
func (a *Self[M]) search(f *filter[M]) (_ M, found bool, _ error) {
	for a.shelved > 0 && f.seen < a.skips {
		sh, i := a.oldest(f.seen, f.wants)
		if sh == nil {
			break
		}
		next := sh.skipped[i]
		if f.seen = next.order; f.guard == nil || f.guard(next.msg) {
			sh.remove(i)
			a.shelved--
			return next.msg, true, nil
		}
	}
	for f.seen = a.skips; a.next < len(a.batch); f.seen = a.skips {
		it := a.batch[a.next]
		if it.down != nil && a.onDown != nil {
			it = item[M]{msg: a.onDown(*it.down)}
		}
		// The item stays until the guard has returned, so that its panic loses nothing.
		found = it.down != nil || (f.wants == nil || f.wants(it.msg)) && (f.guard == nil || f.guard(it.msg))
		a.batch[a.next] = item[M]{}
		a.next++
		switch {
		case it.down != nil:
			return it.msg, true, *it.down
		case found:
			return it.msg, true, nil
		}
		a.shelve(it.msg)
	}
	return *new(M), false, nil
}

// oldest finds the first skipped message after the given order, among the wanted types.
func (a *Self[M]) oldest(after uint64, wants func(M) bool) (best *shelf[M], at int) {
	for _, sh := range a.shelves {
		n := len(sh.skipped)
		if n == 0 || sh.skipped[n-1].order <= after || wants != nil && !wants(sh.skipped[0].msg) {
			continue
		}
		i := 0
		if sh.skipped[0].order <= after {
			i, _ = slices.BinarySearchFunc(sh.skipped, after+1, func(s skipped[M], order uint64) int { return cmp.Compare(s.order, order) })
		}
		if best == nil || sh.skipped[i].order < best.skipped[at].order {
			best, at = sh, i
		}
	}
	return best, at
}

func (a *Self[M]) shelve(msg M) {
	member := a.typed.typeOf(msg)
	i := slices.IndexFunc(a.shelves, func(sh *shelf[M]) bool { return sh.member == member })
	if i < 0 {
		i, a.shelves = len(a.shelves), append(a.shelves, &shelf[M]{member: member})
	}
	a.skips++
	a.shelved++
	a.shelves[i].skipped = append(a.shelves[i].skipped, skipped[M]{a.skips, msg})
}

// remove closes the gap from the nearer end.
func (sh *shelf[M]) remove(i int) {
	if i > len(sh.skipped)/2 {
		sh.skipped = slices.Delete(sh.skipped, i, i+1)
		return
	}
	copy(sh.skipped[1:], sh.skipped[:i])
	sh.skipped[0] = skipped[M]{}
	if sh.skipped = sh.skipped[1:]; len(sh.skipped) == 0 {
		sh.skipped = nil
	}
}

// refill replaces the spent batch. After a wait it may have found nothing.
func (a *Self[M]) refill(ctx context.Context, wait bool) error {
	if a.streak += len(a.batch) + 1; a.streak > maxStreak {
		a.streak = 0
		sched.Yield()
	}
	if a.swap(wait) || !wait {
		return nil
	}
	a.streak = 0
	if ctx == a.ctx {
		ctx = context.Background() // stopping raises the signal, so there is nothing to watch
	}
	if err := a.arrived.Wait(ctx, "a message"); err != nil {
		return cmp.Or(a.control.stopReason(), err)
	}
	a.swap(false)
	return nil
}

// swap makes the inbox the next batch. With wait, the next sender raises the signal if it was empty.
func (a *Self[M]) swap(wait bool) (filled bool) {
	spent := a.batch[:0]
	if cap(spent) > maxIdleBuffer && len(a.batch) < cap(spent)/8 {
		spent = nil
	}
	a.mu.Lock()
	a.batch, a.inbox, a.next = a.inbox, spent, 0
	a.idle = wait && len(a.batch) == 0
	a.mu.Unlock()
	return len(a.batch) > 0
}

// A deadline raises a signal when it passes. A nil one never does.
type deadline struct {
	at   time.Time
	stop func() bool
}

func newDeadline(timeout time.Duration, signal *sched.Signal) *deadline {
	return &deadline{time.Now().Add(timeout), sched.CurrentHost().AfterFunc(timeout, signal.Raise)}
}

func (d *deadline) passed() bool { return d != nil && time.Until(d.at) <= 0 }

func (d *deadline) cancel() {
	if d != nil {
		d.stop()
	}
}
