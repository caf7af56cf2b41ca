package sched

import (
	"sync/atomic"
	"time"
)

const (
	// A borrower that runs turns for one to two standInPeriods is replaced.
	standInPeriod = time.Millisecond
	// Borrowing keeps a timer running, so it pays only if the last quickTurns were less than quickTurn apart.
	quickTurns, quickTurn = 8, 250 * time.Microsecond
)

// A Borrower is a goroutine with a job of its own, such as reading a connection, that runs the turns
// of an idle loop itself. That saves waking the loop's driver. If a turn lasts, another goroutine takes over the job.
type Borrower struct {
	// Replace starts that goroutine. It must not wait.
	Replace func()

	loop  *Loop // borrowed
	last  time.Time
	quick int

	absences atomic.Uint64 // goes up when RunTurns begins and when it ends, so it is odd while the job is unattended
	watched  atomic.Bool
	seen     uint64 // absences at the last check
}

// Borrow keeps the driver of l asleep, if it is, until RunTurns. L may be nil.
func (b *Borrower) Borrow(l *Loop) {
	if l == nil || l.simulated {
		return
	}
	now := time.Now()
	if b.quick++; now.Sub(b.last) > quickTurn {
		b.quick = 0
	}
	if b.last = now; b.quick >= quickTurns && l.work.state.CompareAndSwap(awaited, lowered) {
		b.loop = l
	}
}

// RunTurns runs what has become ready since Borrow. It reports false if the caller has lost its job meanwhile, and b with it.
func (b *Borrower) RunTurns() bool {
	l := b.loop
	if b.loop = nil; l == nil {
		return true
	}
	absence := b.absences.Add(1)
	if !b.watched.Load() && !b.watched.Swap(true) {
		time.AfterFunc(standInPeriod, b.check)
	}
	l.work.take()
	l.runTurns(l.wakeDriver) // if a fiber ends this goroutine, the absence lasts
	if l.watch.running.Store(nil); l.closed.Load() || !l.work.state.CompareAndSwap(lowered, awaited) {
		l.wakeDriver()
	}
	return b.absences.CompareAndSwap(absence, absence+1)
}

func (l *Loop) wakeDriver() {
	l.work.state.Store(raised)
	l.work.wake()
}

func (b *Borrower) check() {
	now := b.absences.Load()
	if now == b.seen && now%2 == 1 && b.absences.CompareAndSwap(now, now+1) {
		b.Replace()
	} else if now == b.seen {
		// An absence that begins now may have seen the watch still on.
		if b.watched.Store(false); b.absences.Load() == now || b.watched.Swap(true) {
			return
		}
	}
	b.seen = now
	time.AfterFunc(standInPeriod, b.check)
}
