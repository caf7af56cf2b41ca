// Package ledger follows a node's one-way calls until each is acknowledged or reported.
package ledger

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// AwaitingAcknowledgements is the reason that Flush gives for its wait. A
// simulator that sees it knows that the timing of acknowledgements matters.
const AwaitingAcknowledgements = "one-way calls to be acknowledged"

// A Ledger guards every account of one node.
type Ledger struct {
	// All is the account in which every call counts.
	All Account

	mu       sync.Mutex
	serial   uint64
	handlers atomic.Int64
}

// An Account is what Flush covers for a node, a peer or a group.
type Account struct {
	open    int
	flushes []*flush
	// unflushed has the outcomes that no Flush was waiting for.
	unflushed outcomes
}

type flush struct {
	through   uint64
	remaining int
	outcomes  outcomes
	settled   sched.Cond
}

// An Entry is one call.
type Entry struct {
	ledger   *Ledger
	accounts [3]*Account
	serial   uint64
}

// NewEntry returns a call that is to count in All, and in those of the given accounts that are not nil.
func (l *Ledger) NewEntry(peer, group *Account) Entry {
	return Entry{ledger: l, accounts: [...]*Account{&l.All, peer, group}}
}

// Open makes each Flush that begins from now on wait for the call.
func (e *Entry) Open() {
	l := e.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	e.serial = l.serial
	for _, a := range e.accounts {
		if a != nil {
			a.open++
		}
	}
}

// Acknowledge closes the entry of a call that has started.
func (e *Entry) Acknowledge() { e.close(outcomes{started: 1}) }

// Fail closes the entry of a call that was not acknowledged. Unstarted says that it is known not to have run.
func (e *Entry) Fail(err error, unstarted bool) {
	if unstarted {
		e.close(outcomes{refused: 1, first: []error{err}})
	} else {
		e.close(outcomes{unknown: 1, first: []error{err}})
	}
}

// Void closes the entry, if it was opened, of a call whose sender has been told that it failed.
func (e *Entry) Void() {
	if e.serial != 0 {
		e.close(outcomes{})
	}
}

func (e *Entry) close(outcome outcomes) {
	e.ledger.mu.Lock()
	defer e.ledger.mu.Unlock()
	for _, a := range e.accounts {
		if a != nil {
			a.settle(e.serial, &outcome)
		}
	}
}

// settle tells every Flush that waits for the call, or else the next one.
func (a *Account) settle(serial uint64, outcome *outcomes) {
	a.open--
	awaited := false
	for _, f := range a.flushes {
		if serial <= f.through {
			awaited = true
			f.outcomes.add(outcome)
			if f.remaining--; f.remaining == 0 {
				f.settled.Broadcast()
			}
		}
	}
	if !awaited {
		a.unflushed.add(outcome)
	}
}

// Flush waits for the account's calls that are open now, and reports its failures.
func (l *Ledger) Flush(ctx context.Context, a *Account) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := &flush{through: l.serial, remaining: a.open, outcomes: a.unflushed}
	a.unflushed = outcomes{}
	if a.open > 0 {
		if handlerctx.Running(ctx) != nil {
			l.handlers.Add(1)
			defer l.handlers.Add(-1)
		}
		a.flushes = append(a.flushes, f)
		waitErr := f.settled.Wait(ctx, &l.mu, AwaitingAcknowledgements)
		a.flushes = slices.DeleteFunc(a.flushes, func(other *flush) bool { return other == f })
		if f.remaining > 0 {
			a.unflushed.add(&f.outcomes)
			return status.Errorf(status.CodeOf(waitErr), "%d one-way calls are not acknowledged yet: %w", f.remaining, waitErr)
		}
	}
	return f.outcomes.report()
}

// HoldsUpHandler reports whether a handler is waiting in Flush.
func (l *Ledger) HoldsUpHandler() bool { return l.handlers.Load() > 0 }

type outcomes struct {
	started, refused, unknown int
	first                     []error
}

func (s *outcomes) add(more *outcomes) {
	s.started += more.started
	s.refused += more.refused
	s.unknown += more.unknown
	s.first = append(s.first, more.first[:min(len(more.first), status.MaxListed-len(s.first))]...)
}

// report sums up the failures. It is NotExecuted only if the whole batch was.
func (s *outcomes) report() error {
	lost := s.refused + s.unknown
	if lost == 0 {
		return nil
	}
	text := fmt.Sprintf("%d one-way calls were not executed and %d have an unknown outcome", s.refused, s.unknown) + status.List(s.first, lost)
	return status.Summary(status.CodeOf(s.first[0]), text, s.started+s.unknown == 0, s.first)
}
