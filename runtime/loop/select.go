package loop

import (
	"context"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Case is one thing that [Select] may do, with a function to call afterwards,
// which may be nil. A Case can be used any number of times, even concurrently.
// The zero Case is never ready, so assigning it turns a case off.
type Case struct {
	op                 operation
	box[*sched.Source] // stands in for op in a case that another package has made
}

// operation returns nil for the zero Case.
func (c Case) operation() operation {
	if c.op == nil {
		if source := opaque.Open(c.box); source != nil {
			return sourceCase{source}
		}
	}
	return c.op
}

// An operation is what a Case does.
type operation interface {
	// ready reports whether try may succeed.
	ready() bool
	// try does the operation and calls its function, unless that needs a wait.
	try() (done bool, err error)
	// enroll arranges for s to be decided for index when the operation is done.
	// It fails if the operation has become ready in the meantime.
	enroll(s *selection, index int32) (t ticket, ok bool)
	// finish undoes enroll and, if the case won, calls its function.
	finish(t ticket, won bool) error
	// spare holds a selection that is free for the next Select of these cases.
	spare() *atomic.Pointer[selection]
}

// A ticket is what an operation needs in order to finish. Its type is the operation's own.
type ticket any

type spareSelection struct{ slot atomic.Pointer[selection] }

func (s *spareSelection) spare() *atomic.Pointer[selection] { return &s.slot }

// The winner of a selection is the index of a case, or one of these.
const (
	undecided int32 = -1 - iota
	abandoned
	relayed // only the selection's relay knows
)

// A selection is one wait of a Select. Whoever decides it for a case does that
// case's operation and then raises the signal.
type selection struct {
	winner atomic.Int32
	signal sched.Signal
	// entries is a copy, because another fiber may change the cases during the wait.
	entries []entry
	relay   *relay // nil unless a case is a Go channel's
	// exposed means that a late callback may still try to decide it, so it cannot be reused.
	exposed bool
	// began is when the Select first waited, if it has a timeout. It is resumed if that was an earlier wait.
	began   time.Time
	resumed bool
}

type entry struct {
	op     operation
	ticket ticket
}

func (s *selection) open() bool {
	winner := s.winner.Load()
	return winner == undecided || winner == relayed
}

func (s *selection) decide(winner int32) bool {
	for !s.winner.CompareAndSwap(undecided, winner) {
		if !s.open() {
			return false
		}
		s.recall()
	}
	return true
}

// trigger returns a function that decides s for a case that moves no item. It runs
// in timers, where a simulator allows no wait, so it does not recall a relay.
func (s *selection) trigger(index int32) func() {
	s.exposed = true
	return func() {
		if s.winner.CompareAndSwap(undecided, index) {
			s.signal.Raise()
		} else if s.winner.Load() == relayed {
			s.relay.fallback.Store(index)
			s.relay.stop()
		}
	}
}

// Select waits until one of the cases is ready, does that one alone, and calls
// its function before it returns. Among several that are ready it picks at random.
//
// If it returns an error, it has done no case: the wait has failed, or the case
// that it picked was a send on a closed channel ([ErrChanClosed]), or a case of
// another package, such as an actor's mailbox, that says so. It panics if there are
// two [Default] cases.
func Select(ctx context.Context, cases ...Case) error {
	if ctx.Err() != nil {
		return explain(refuse(ctx), cases)
	}
	var began time.Time
	for {
		done, err := tryCases(cases)
		if !done {
			done, err = awaitCase(ctx, cases, &began)
		}
		if done {
			return err
		}
	}
}

// tryCases does one of the cases that need no wait, or else the default.
func tryCases(cases []Case) (done bool, err error) {
	var fallback operation
	ready := make([]operation, 0, 8)
	for _, c := range cases {
		op := c.operation()
		if _, isDefault := op.(*defaultCase); isDefault {
			if fallback != nil {
				panic("loop: Select with two Default cases")
			}
			fallback = op
		} else if op != nil && op.ready() {
			ready = append(ready, op)
		}
	}
	for n := len(ready); n > 0; n-- {
		i := choose(n)
		if done, err = ready[i].try(); done {
			return true, err
		}
		ready[i] = ready[n-1]
	}
	if fallback != nil {
		return fallback.try()
	}
	return false, nil
}

// choose returns a number below n. A simulator that explores every run tries each.
func choose(n int) int {
	if n == 1 {
		return 0
	}
	host := sched.CurrentHost()
	if explorer, ok := host.(interface{ Choose(n int) int }); ok {
		return explorer.Choose(n)
	}
	choice, _ := bits.Mul64(host.Uint64(), uint64(n))
	return int(choice)
}

// awaitCase waits on all the cases. It is not done if one became ready before the wait
// began, or a source may be ready. Began lets a timeout count all the waits of its Select.
func awaitCase(ctx context.Context, cases []Case, began *time.Time) (done bool, err error) {
	s, home := newSelection(cases)
	s.began, s.resumed = *began, !began.IsZero()
	done = s.enroll(cases)
	*began = s.began
	if done && s.relay != nil {
		err = s.awaitRelay(ctx)
	} else if done {
		err = s.signal.Wait(ctx, "a select")
	}
	if (!done || err != nil) && !s.decide(abandoned) {
		s.signal.Block("a select") // a case won first, and is being done
	}
	won := s.withdraw()
	if home != nil && !s.exposed {
		home.Store(s)
	}
	if won.op == nil {
		if err != nil {
			err = explain(err, cases)
		}
		return done, err
	}
	err = won.op.finish(won.ticket, true)
	return err != errLookAgain, err //nolint:errorlint // it is never wrapped
}

// newSelection returns an undecided selection, and where to keep it afterwards.
func newSelection(cases []Case) (s *selection, home *atomic.Pointer[selection]) {
	for _, c := range cases {
		if c.op != nil {
			home = c.op.spare()
			s = home.Swap(nil)
			break
		}
	}
	if s == nil {
		s = &selection{entries: make([]entry, 0, len(cases))}
	}
	s.winner.Store(undecided)
	return s, home
}

func (s *selection) enroll(cases []Case) bool {
	for i, c := range cases {
		var t ticket
		op := c.operation()
		if op != nil {
			var ok bool
			if t, ok = op.enroll(s, int32(i)); !ok {
				return false
			}
		}
		s.entries = append(s.entries, entry{op, t})
	}
	return true
}

// withdraw finishes the cases that lost, and returns the one that won, if any.
func (s *selection) withdraw() (won entry) {
	for i, e := range s.entries {
		if int32(i) == s.winner.Load() {
			won = e
		} else if e.op != nil {
			_ = e.op.finish(e.ticket, false) // only a winner fails
		}
	}
	clear(s.entries)
	s.entries = s.entries[:0]
	return won
}
