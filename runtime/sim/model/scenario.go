package model

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A Scenario is a pattern of the calls that tests make; see [Following]. It
// never limits what the implementation does in return. The simplest are a
// [*Call], [Call.With] and [AnyCall].
type Scenario interface {
	compile(c *compiler) *term
}

type scenarioFunc func(c *compiler) *term

func (f scenarioFunc) compile(c *compiler) *term { return f(c) }

func (c *Call[S, A, R]) compile(into *compiler) *term {
	return into.call(term{op: opCall, action: c.action})
}

// With returns the scenario of one call with this argument, which need not be
// in the domain.
func (c *Call[S, A, R]) With(arg A) Scenario {
	return scenarioFunc(func(into *compiler) *term {
		return into.call(term{op: opCall, action: c.action, arg: freeze(into.spec, arg), fixed: true})
	})
}

// AnyCall is one call of any controllable action, with any argument of its domain.
func AnyCall() Scenario {
	return scenarioFunc(func(c *compiler) *term {
		all := c.intern(term{op: opNever})
		for _, a := range c.spec.actions {
			if a.kind == controllable {
				all = c.join(opEither, all, c.call(term{op: opCall, action: a}))
			}
		}
		return all
	})
}

// Sequence is each part in turn.
func Sequence(parts ...Scenario) Scenario { return fold(opThen, opDone, parts) }

// OneOf is any one of the parts.
func OneOf(parts ...Scenario) Scenario { return fold(opEither, opNever, parts) }

// Interleave is all the parts, with their calls mixed in every order.
func Interleave(parts ...Scenario) Scenario { return fold(opMix, opDone, parts) }

// Repeat is s at least least times, and at most most.
func Repeat(s Scenario, least, most int) Scenario {
	return scenarioFunc(func(c *compiler) *term {
		if least < 0 || most < least {
			c.spec.fail(fmt.Errorf("a scenario cannot repeat from %d to %d times", least, most))
		}
		return c.repeat(s.compile(c), least, most)
	})
}

// Loop is s any number of times, or not at all.
func Loop(s Scenario) Scenario {
	return scenarioFunc(func(c *compiler) *term { return c.repeat(s.compile(c), 0, unlimited) })
}

func fold(op, unit operator, parts []Scenario) Scenario {
	parts = slices.Clone(parts)
	return scenarioFunc(func(c *compiler) *term {
		whole := c.intern(term{op: unit})
		for _, part := range slices.Backward(parts) {
			whole = c.join(op, part.compile(c), whole)
		}
		return whole
	})
}

type operator uint8

const (
	opDone operator = iota
	opNever
	opCall
	opThen
	opEither
	opMix
	opRepeat
)

const unlimited = -1

// A term is what is left of a scenario. Equal terms are the same pointer.
type term struct {
	op          operator
	left, right *term
	least, most int
	action      *action
	arg         string
	// fixed tells a call with arg from one over the domain.
	fixed bool
}

// complete reports whether t allows making no further call.
func (t *term) complete() bool {
	switch t.op {
	case opThen, opMix:
		return t.left.complete() && t.right.complete()
	case opEither:
		return t.left.complete() || t.right.complete()
	case opRepeat:
		return t.least == 0 || t.left.complete()
	}
	return t.op == opDone
}

// An offer is a call that a term allows next, and what is then left.
type offer struct{ call, rest *term }

// A stage is how far the calls so far have got through a scenario: every term
// that may be left. Calls alone decide it, so a test always knows its stage.
type stage struct {
	offers   []offer
	complete bool
}

// A compiler turns a scenario into stages as exploration reaches them, by
// partial derivatives.
type compiler struct {
	spec    *spec
	terms   map[term]*term
	numbers map[*term]int
	stages  map[string]*stage
}

func newCompiler(s *spec) *compiler {
	return &compiler{s, map[term]*term{}, map[*term]int{}, map[string]*stage{}}
}

func (c *compiler) intern(t term) *term {
	if c.terms[t] == nil {
		c.terms[t], c.numbers[&t] = &t, len(c.numbers)
	}
	return c.terms[t]
}

func (c *compiler) call(t term) *term {
	switch {
	case !slices.Contains(c.spec.actions, t.action):
		c.spec.fail(fmt.Errorf("the scenario calls %s of another model", t.action.name))
	case !t.fixed && t.action.domain == nil:
		c.spec.fail(fmt.Errorf("%s has no arguments to try: give it some with Over or OverFunc", t.action.name))
	}
	return c.intern(t)
}

func (c *compiler) join(op operator, left, right *term) *term {
	switch {
	case op != opEither && left.op == opDone:
		return right
	case op != opEither && right.op == opDone:
		return left
	}
	return c.intern(term{op: op, left: left, right: right})
}

func (c *compiler) repeat(t *term, least, most int) *term {
	if most == 0 {
		return c.intern(term{op: opDone})
	}
	return c.intern(term{op: opRepeat, left: t, least: least, most: most})
}

func (c *compiler) offers(t *term) []offer {
	joined := func(part *term, op operator, other *term) []offer {
		offers := c.offers(part)
		for i, o := range offers {
			offers[i].rest = c.join(op, o.rest, other)
		}
		return offers
	}
	switch t.op {
	case opCall:
		return []offer{{t, c.intern(term{op: opDone})}}
	case opEither:
		return append(c.offers(t.left), c.offers(t.right)...)
	case opThen:
		offers := joined(t.left, opThen, t.right)
		if t.left.complete() {
			offers = append(offers, c.offers(t.right)...)
		}
		return offers
	case opMix:
		offers := joined(t.left, opMix, t.right)
		// The sides keep their places, or the order of calls would make equal stages differ.
		for _, o := range c.offers(t.right) {
			offers = append(offers, offer{o.call, c.join(opMix, t.left, o.rest)})
		}
		return offers
	case opRepeat:
		return joined(t.left, opThen, c.repeat(t.left, max(t.least-1, 0), max(t.most-1, unlimited)))
	}
	return nil
}

func (c *compiler) stage(terms ...*term) *stage {
	numbers := make([]int, len(terms))
	for i, t := range terms {
		numbers[i] = c.numbers[t]
	}
	slices.Sort(numbers)
	var key []byte
	for _, n := range slices.Compact(numbers) {
		key = binary.AppendUvarint(key, uint64(n))
	}
	s := c.stages[string(key)]
	if s == nil {
		s = new(stage)
		known := map[offer]bool{}
		for _, t := range terms {
			s.complete = s.complete || t.complete()
			for _, o := range c.offers(t) {
				if !known[o] {
					known[o], s.offers = true, append(s.offers, o)
				}
			}
		}
		c.stages[string(key)] = s
	}
	return s
}

// A request is a call with its argument.
type request struct {
	action *action
	arg    string
}

// requests returns the calls that a stage allows in a state, and the terms
// that each leaves.
func (s *stage) requests(state string) (requests []request, rests map[request][]*term, err error) {
	rests = map[request][]*term{}
	for _, o := range s.offers {
		args := []string{o.call.arg}
		if !o.call.fixed {
			if args, err = o.call.action.domain(state); err != nil {
				return nil, nil, fmt.Errorf("the domain of %s: %w", o.call.action.name, err)
			}
		}
		for _, arg := range args {
			r := request{o.call.action, arg}
			if rests[r] == nil {
				requests = append(requests, r)
			}
			rests[r] = append(rests[r], o.rest)
		}
	}
	return requests, rests, nil
}
