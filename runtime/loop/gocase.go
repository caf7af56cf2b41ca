package loop

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// maxGoCases is what reflect.Select takes, less the relay's own case.
const maxGoCases = 1<<16 - 1

// OnRecvFrom is [Chan.OnRecv] for an ordinary Go channel, such as a ticker's or a
// context's. Unless the case is taken, nothing is received.
func OnRecvFrom[T any](c <-chan T, then func(item T, ok bool)) Case {
	return newGoCase(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}, func(got goOutcome) error {
		if item, _ := reflect.TypeAssert[T](got.item); then != nil {
			then(item, got.open)
		}
		return nil
	})
}

// OnSendTo is [Chan.OnSend] for an ordinary Go channel. Unless the case is taken, nothing is sent.
func OnSendTo[T any](c chan<- T, item T, then func()) Case {
	send := reflect.SelectCase{Dir: reflect.SelectSend, Chan: reflect.ValueOf(c), Send: reflect.ValueOf(&item).Elem()}
	return newGoCase(send, func(got goOutcome) error {
		callIf(got.open, then)
		return closedUnless(got.open)
	})
}

type goCase struct {
	spareSelection
	clause reflect.SelectCase
	then   func(goOutcome) error
}

type goOutcome struct {
	item reflect.Value // of a receive
	open bool
}

func newGoCase(clause reflect.SelectCase, then func(goOutcome) error) Case {
	if clause.Chan.IsNil() {
		return Case{}
	}
	return Case{op: &goCase{clause: clause, then: then}}
}

// ready is always true, because a Go channel cannot be tested without using it.
func (*goCase) ready() bool { return true }

func (g *goCase) try() (bool, error) {
	if got, done := poll(g.clause); done {
		return true, g.then(got)
	}
	return false, nil
}

func (g *goCase) enroll(s *selection, index int32) (ticket, bool) {
	if s.relay == nil {
		s.relay, s.exposed = &relay{winner: undecided}, true
		s.relay.fallback.Store(undecided)
	}
	r := s.relay
	r.clauses, r.indexes = append(r.clauses, g.clause), append(r.indexes, index)
	return r, true
}

func (g *goCase) finish(r ticket, won bool) error {
	if !won {
		return nil
	}
	return g.then(r.(*relay).got)
}

// poll does the clause unless that needs a wait.
func poll(clause reflect.SelectCase) (got goOutcome, done bool) {
	if clause.Dir == reflect.SelectRecv {
		got.item, got.open = clause.Chan.TryRecv()
		return got, got.item.IsValid()
	}
	defer func() { done = recover() != nil || done }() // the channel is closed
	got.open = clause.Chan.TrySend(clause.Send)
	return got, got.open
}

// A relay is a goroutine that waits on a selection's Go channels. What Go has done
// on one cannot be undone, so while it waits nobody else may decide the selection:
// they recall the relay first, and learn whether it has won, or they leave it a fallback.
type relay struct {
	clauses []reflect.SelectCase
	indexes []int32 // of their cases
	stop    context.CancelFunc
	// fallback is the case that wins if the relay is stopped before it has done a clause.
	fallback atomic.Int32
	ended    chan struct{} // closed once the fields below are set
	winner   int32
	got      goOutcome
}

// awaitRelay waits for s to be decided, with its relay running.
func (s *selection) awaitRelay(ctx context.Context) error {
	r, host := s.relay, sched.CurrentHost()
	if len(r.clauses) > maxGoCases {
		if s.decide(abandoned) {
			s.withdraw()
			panic("loop: Select on more than 65535 Go channels")
		}
		s.signal.Block("a select")
		return nil
	}
	var running context.Context
	running, r.stop = context.WithCancel(context.Background())
	r.ended = make(chan struct{})
	report := orderly(host, func() {
		if r.winner != undecided {
			s.signal.Raise()
		}
	})
	host.Go(sched.Application, func() {
		if running.Err() == nil && s.winner.CompareAndSwap(undecided, relayed) {
			for r.wait(running.Done()) {
			}
			if r.winner == undecided {
				r.winner = r.fallback.Load()
			}
		}
		close(r.ended)
		report()
	})
	// Deferred, because a simulator can unwind the waiter.
	defer s.recall()
	defer r.stop()
	return s.signal.Wait(ctx, "a select")
}

// recall ends the relay's wait, if it has begun, and publishes its outcome. The relay
// leaves that to others, because in a simulator it runs beside their steps.
func (s *selection) recall() {
	if s.winner.Load() == relayed {
		s.relay.stop()
		<-s.relay.ended // at once: it needs no lock and no turn
		s.winner.CompareAndSwap(relayed, s.relay.winner)
	}
}

// wait does one clause, unless stop is closed first. It has to be called again if
// a send's channel was closed, which Go reports without saying whose it was.
func (r *relay) wait(stop <-chan struct{}) (again bool) {
	// In order, so that a simulation does not depend on Go's choice among ready channels.
	for i, clause := range r.clauses {
		if got, done := poll(clause); done {
			r.winner, r.got = r.indexes[i], got
			return false
		}
	}
	defer func() { again = recover() != nil }()
	i, item, open := reflect.Select(append(r.clauses, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(stop)}))
	if i < len(r.clauses) {
		r.winner, r.got = r.indexes[i], goOutcome{item, open || r.clauses[i].Dir == reflect.SelectSend}
	}
	return false
}
