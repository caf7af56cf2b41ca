package model

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
)

// A spec is a Model without its types: states and values are frozen.
type spec struct {
	initial           string
	actions           []*action
	accepting, bounds []predicate
	invariants        []invariant
	formatState       func(string) string
	// err is the first mistake in the model's definition.
	err error
}

type predicate func(state string) bool

type invariant struct {
	name  string
	holds predicate
}

type kind uint8

const (
	controllable kind = iota
	observable
	hidden
)

type action struct {
	name                    string
	kind                    kind
	domain                  func(state string) ([]string, error)
	body                    func(step *Step, state, arg string) (move, error)
	formatArg, formatResult func(string) string
}

// A move is one thing that an action can do in a state.
type move struct {
	label
	next     string
	optional bool
}

func (m move) same(other move) bool { return m.labelKey == other.labelKey && m.next == other.next }

func (s *spec) fail(err error) {
	s.err = cmp.Or(s.err, err)
}

// spontaneous returns the observable and hidden moves from a state.
func (s *spec) spontaneous(state string) (all []move, _ error) {
	for _, a := range s.actions {
		if a.kind == controllable {
			continue
		}
		moves, err := a.moves(state, "")
		if err != nil {
			return nil, err
		}
		all = append(all, moves...)
	}
	return all, nil
}

// atRest reports whether a state with these spontaneous moves owes none of them.
func atRest(spontaneous []move) bool {
	return !slices.ContainsFunc(spontaneous, func(m move) bool { return !m.optional })
}

func allHold(conditions []predicate, state string) bool {
	return !slices.ContainsFunc(conditions, func(holds predicate) bool { return !holds(state) })
}

// moves runs the body with each combination of choices. Two may give the same move.
func (a *action) moves(state, arg string) (moves []move, _ error) {
	var step Step
	for range maxBranches {
		m, enabled, err := a.try(&step, state, arg)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.invocation(arg), err)
		}
		if enabled {
			moves = append(moves, m)
		}
		if !step.advance() {
			return moves, nil
		}
	}
	return nil, fmt.Errorf("%s has more than %d combinations of choices", a.invocation(arg), maxBranches)
}

func (a *action) try(step *Step, state, arg string) (m move, enabled bool, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil, disabled:
		default:
			err = panicError(cause)
		}
	}()
	m, err = a.body(step, state, arg)
	return m, true, err
}

func panicError(cause any) error { return fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack()) }

func (a *action) invocation(arg string) string { return a.name + "(" + a.formatArg(arg) + ")" }
