package history

import (
	"hash/maphash"
	"math"
	"runtime/debug"

	"github.com/anishathalye/porcupine"
)

// An entry is an operation as one check sees it. Unless it is known, it may
// take effect at any time after its call, or never, with any output.
type entry[In any, Out comparable] struct {
	*Operation[In, Out]
	known bool
}

type verdict uint8

const (
	legal verdict = iota
	illegal
	undecided
)

// A position is a state of porcupine's search.
//
// Porcupine places every operation, so those that never took effect go after a
// closing one. To keep it from trying every subset of them before that, an unknown
// operation is refused there unless it makes a difference to the next. No
// order is lost by that: one with the fewest unknown operations is never refused.
type position[State comparable] struct {
	state State
	// If the last operation was unknown, without is the state had it not run.
	without          State
	doubtful, closed bool
}

// A search is one run of porcupine.
type search[State comparable, In any, Out comparable] struct {
	model Model[State, In, Out]
	// Porcupine keeps a bit for each operation with each step that it takes, so those cost more in a long history.
	steps, limit, costOfKeeping int
	panicked                    *modelPanic
}

var hashSeed = maphash.MakeSeed()

// check says whether the entries are linearizable, and how many steps that took.
// It counts steps and not time, so that its verdict repeats.
func (m Model[State, In, Out]) check(entries []entry[In, Out], limit int) (verdict, int) {
	const end = math.MaxInt64
	operations := []porcupine.Operation{{Call: end - 2, Return: end - 1}}
	for _, e := range entries {
		op := porcupine.Operation{Input: e, Call: e.called.Tick, Return: end}
		if e.known {
			op.Return = e.returned.Tick
		}
		operations = append(operations, op)
	}
	s := &search[State, In, Out]{model: m, limit: limit, costOfKeeping: len(entries) / 512}
	ok := porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return position[State]{state: m.Initial} },
		Step: s.step,
		Hash: func(p any) uint64 {
			defer s.catch()
			return maphash.Comparable(hashSeed, p.(position[State]))
		},
	}, operations)
	switch {
	case s.panicked != nil:
		panic(s.panicked)
	case ok:
		return legal, s.steps
	case s.steps > limit:
		return undecided, s.steps
	}
	return illegal, s.steps
}

func (s *search[State, In, Out]) step(from, input, _ any) (bool, any) {
	defer s.catch()
	if s.steps++; s.steps > s.limit || s.panicked != nil {
		return false, nil // which makes porcupine back out at once
	}
	p := from.(position[State])
	if p.closed {
		s.steps += s.costOfKeeping
		return true, from
	}
	e, isEntry := input.(entry[In, Out])
	if !isEntry {
		return !p.doubtful, position[State]{closed: true}
	}
	next, allowed := s.apply(p.state, e)
	if !allowed || !e.known && next == p.state {
		return false, nil
	}
	if p.doubtful {
		if same, allowed := s.apply(p.without, e); allowed && same == next {
			return false, nil
		}
	}
	s.steps += s.costOfKeeping
	if e.known {
		return true, position[State]{state: next}
	}
	return true, position[State]{state: next, without: p.state, doubtful: true}
}

func (s *search[State, In, Out]) apply(state State, e entry[In, Out]) (next State, allowed bool) {
	next, out := s.model.Step(state, e.in)
	return next, !e.known || out == e.out
}

// catch keeps a panic on porcupine's goroutine from ending the process.
func (s *search[State, In, Out]) catch() {
	if cause := recover(); cause != nil {
		s.panicked = asPanic(cause)
	}
}

type modelPanic struct {
	cause any
	stack string
}

func asPanic(cause any) *modelPanic {
	if p, ok := cause.(*modelPanic); ok {
		return p
	}
	return &modelPanic{cause, string(debug.Stack())}
}
