package model

import (
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/value"
)

// None is the argument, result or observation of an action that has none.
type None = struct{}

// A Model describes what an implementation may do, as a state of type S and
// the actions that change it. Every function given to it must depend on its
// arguments alone.
type Model[S any] struct{ spec spec }

// New returns a model that starts in the initial state and has no actions.
func New[S any](initial S) *Model[S] {
	m := &Model[S]{spec{formatState: value.Format[S]}}
	m.spec.initial = freeze(&m.spec, initial)
	return m
}

// Accepting adds a condition for the states in which a test may end. Whatever
// the conditions, a state accepts only if the scenario is complete and the
// implementation owes no observable or hidden action; see [Step.Optional].
func (m *Model[S]) Accepting(holds func(s S) bool) {
	m.spec.accepting = append(m.spec.accepting, thawing(holds))
}

// Invariant adds a condition that exploration checks in every state.
func (m *Model[S]) Invariant(name string, holds func(s S) bool) {
	m.spec.invariants = append(m.spec.invariants, invariant{name, thawing(holds)})
}

// Within keeps exploration to the states for which inside holds. Unlike a
// guard, it forbids nothing: an implementation may still leave them.
func (m *Model[S]) Within(inside func(s S) bool) {
	m.spec.bounds = append(m.spec.bounds, thawing(inside))
}

// A Call is a controllable action of a model with state S, which takes an A and
// returns an R. As a [Scenario], it is one call with any argument of its domain.
type Call[S, A, R any] struct{ action *action }

// Controllable adds an action that tests call. Its body changes the state, and
// returns what the implementation must return. An error stands for those that
// match it by [errors.Is] or have its text; see also [Code].
//
// Unless A is [None], give it a domain with [Call.Over] or [Call.OverFunc], or
// arguments with [Call.With].
func Controllable[S, A, R any](m *Model[S], name string, body func(step *Step, s *S, arg A) (R, error)) *Call[S, A, R] {
	a := addAction(m, name, controllable, body)
	if isNone[A]() {
		a.domain = func(string) ([]string, error) { return []string{""}, nil }
	}
	return &Call[S, A, R]{a}
}

// Over sets the arguments that exploration tries, and returns c.
func (c *Call[S, A, R]) Over(args ...A) *Call[S, A, R] {
	frozen, err := freezeAll(args)
	c.action.domain = func(string) ([]string, error) { return frozen, err }
	return c
}

// OverFunc is [Call.Over] for arguments that depend on the state.
func (c *Call[S, A, R]) OverFunc(args func(s S) []A) *Call[S, A, R] {
	c.action.domain = func(state string) ([]string, error) { return freezeAll(args(value.Thaw[S](state))) }
	return c
}

// An Event is an observable action that carries an E.
type Event[E any] struct{ action *action }

// Observable adds an action that the implementation emits. Its body changes the
// state, and returns what is observed.
func Observable[S, E any](m *Model[S], name string, body func(step *Step, s *S) E) *Event[E] {
	return &Event[E]{addAction(m, name, observable, func(step *Step, s *S, _ None) (E, error) {
		return body(step, s), nil
	})}
}

// Hidden adds an action that the implementation takes by itself, unseen.
func Hidden[S any](m *Model[S], name string, body func(step *Step, s *S)) {
	addAction(m, name, hidden, func(step *Step, s *S, _ None) (None, error) {
		body(step, s)
		return None{}, nil
	})
}

func addAction[S, A, R any](m *Model[S], name string, kind kind, body func(*Step, *S, A) (R, error)) *action {
	if slices.ContainsFunc(m.spec.actions, func(a *action) bool { return a.name == name }) {
		m.spec.fail(fmt.Errorf("two actions are named %s", name))
	}
	a := &action{name: name, kind: kind, formatArg: formatter[A](), formatResult: formatter[R]()}
	a.body = func(step *Step, state, arg string) (move, error) {
		s := value.Thaw[S](state)
		result, failure := body(step, &s, value.Thaw[A](arg))
		outcome, err := newLabel(a, arg, result, failure)
		if err != nil {
			return move{}, err
		}
		next, err := value.Freeze(&s)
		return move{label: outcome, next: next, optional: step.optional}, err
	}
	m.spec.actions = append(m.spec.actions, a)
	return a
}

func isNone[T any]() bool {
	_, none := any((*T)(nil)).(*None)
	return none
}

func formatter[T any]() func(string) string {
	if isNone[T]() {
		return func(string) string { return "" }
	}
	return value.Format[T]
}

func thawing[S any](holds func(S) bool) predicate {
	return func(state string) bool { return holds(value.Thaw[S](state)) }
}

// freeze leaves its error for Explore to return.
func freeze[T any](s *spec, v T) string {
	frozen, err := value.Freeze(&v)
	s.fail(err)
	return frozen
}

func freezeAll[T any](values []T) (frozen []string, err error) {
	frozen = make([]string, len(values))
	for i := range values {
		if frozen[i], err = value.Freeze(&values[i]); err != nil {
			return nil, err
		}
	}
	return frozen, nil
}
