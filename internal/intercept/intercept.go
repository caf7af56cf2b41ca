// Package intercept runs users' code around a call. C is what that code is told of the call.
package intercept

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/internal/logs"
)

// An Interceptor sees a call begin and, through end, finish.
type Interceptor[C any] func(context.Context, C) (_ context.Context, end func(error), _ error)

// An Inspector says what it wants to see of a call.
type Inspector[C any] func(context.Context, C) Hooks

// A Chain is all that runs around the calls of one side. Its inspectors come after its interceptors.
type Chain[C any] struct {
	Interceptors []Interceptor[C]
	Inspectors   []Inspector[C]
}

// Empty reports whether there is nothing to run.
func (c *Chain[C]) Empty() bool { return len(c.Interceptors)+len(c.Inspectors) == 0 }

// Then returns a chain in which inner comes after c.
func (c *Chain[C]) Then(inner Chain[C]) Chain[C] {
	return Chain[C]{slices.Concat(c.Interceptors, inner.Interceptors), slices.Concat(c.Inspectors, inner.Inspectors)}
}

// Begin runs the chain until an interceptor refuses the call. Even if it panics, r has those that began.
func (c *Chain[C]) Begin(ctx context.Context, call C, r *Run) (context.Context, error) {
	for _, begin := range c.Interceptors {
		next, end, err := begin(ctx, call)
		if err != nil {
			return ctx, err
		}
		if next != nil {
			ctx = next
		}
		if r.first == nil {
			r.first = end
		} else if end != nil {
			r.rest = append(r.rest, end)
		}
	}
	for _, inspect := range c.Inspectors {
		if r.Inspection == nil {
			r.Inspection = new(Inspection)
		}
		r.Inspection.hooks = append(r.Inspection.hooks, inspect(ctx, call))
	}
	return ctx, nil
}

// A Run is a chain's state in one call. Most calls have one end function at most, which takes no allocation.
type Run struct {
	// Inspection is nil without inspectors.
	Inspection *Inspection
	first      func(error)
	rest       []func(error)
}

// Pending reports whether End has anybody to tell.
func (r *Run) Pending() bool { return r.first != nil || r.Inspection != nil }

// End tells the interceptors the outcome, last first. Before that, it tells any inspectors that have not been told.
func (r *Run) End(log *logs.Log, outcome error) {
	if r.Inspection != nil {
		_ = r.Inspection.End(log, outcome) // it is too late to replace the error
	}
	if r.first == nil {
		return
	}
	defer log.Survive("an interceptor")
	for _, end := range slices.Backward(r.rest) {
		end(outcome)
	}
	r.first(outcome)
}
