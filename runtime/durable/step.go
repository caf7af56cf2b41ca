package durable

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// fiberOf panics unless ctx is that of a durable fiber's body.
func fiberOf(ctx context.Context, operation string) *run {
	r := runOf(ctx)
	if r == nil {
		panic("durable: " + operation + " needs the context of a registered function, outside any step")
	}
	return r
}

// encodeIn and decodeIn stop the fiber if they fail.
func encodeIn[T any](r *run, codec wire.Codec[T], v T, what string) []byte {
	data, err := encodeLimited(codec, v, what)
	if err != nil {
		panic(unwinding{r.halt(err)})
	}
	return data
}

func decodeIn[T any](r *run, codec wire.Codec[T], data []byte, what string) T {
	v, err := codec.Unmarshal(data)
	if err != nil {
		panic(unwinding{r.halt(fmt.Errorf("cannot decode %s: %w", what, err))})
	}
	return v
}

// Step runs f on a goroutine, where it may block, and records its result or its error. Use wire.Empty for no result.
//
// F runs at least once, and again if its member dies or loses the fiber before the outcome is recorded. It gets the same
// key each time, and no other step does, so a service that it calls can tell a repeat. An error is an outcome like any
// other, so to try again, loop and [Sleep]. It keeps its text, its code and its marked errors.
func Step[T any](ctx context.Context, name string, codec wire.Codec[T], f func(ctx context.Context, key string) (T, error)) (result T, _ error) {
	checkName("a step", name)
	r, operation := fiberOf(ctx, "Step"), "step "+strconv.Quote(name)
	var outcome *stored.Entry
	value, err := r.must(operation, func() (*stored.Entry, error) {
		if outcome != nil {
			return r.append(operation, *outcome, nil)
		}
		if !r.function.owns(r.header.id) {
			return nil, errLeaves
		} else if r.fresh && r.mustTell() {
			return r.tell(operation)
		}
		var v T
		// A count by name stays the same if new code puts other operations before the step.
		key := fmt.Sprintf("%s-%x-%d", r.header.Run, rendezvous("", name), r.steps[name])
		err := loop.Blocking(func() (err error) {
			v, err = f(r.ctx, key)
			return err
		})
		// A step that fails because its node is going away has no outcome yet.
		if err != nil && r.member().working.Err() != nil || r.halted.Load() != nil {
			return nil, errLeaves
		} else if err != nil {
			outcome = new(entryOf(nil, err))
		} else {
			outcome = &stored.Entry{Value: encodeIn(r, codec, v, "the result of the "+operation)}
		}
		return r.append(operation, *outcome, nil)
	})
	if r.steps[name]++; err != nil {
		return result, err
	}
	return decodeIn(r, codec, value, "the result of the "+operation), nil
}

func (r *run) mustTell() bool { return r.header.Canceled && !r.header.Told }

// tell fails an operation because the fiber has been canceled.
func (r *run) tell(operation string) (*stored.Entry, error) {
	next := r.header.Fiber
	next.Told = true
	return r.append(operation, entryOf(nil, rpc.Errorf(rpc.Canceled, "%w", ErrCanceled)), &next)
}

// Changed lets old fibers go on under new code. Put the new operations under "if durable.Changed(ctx, name)", and any old ones
// under its else. It is false for a fiber that had recorded an operation after this place before the change, and true for all others.
// That includes one which made the new operations before they had the guard, if the first of them differs from the old code's.
func Changed(ctx context.Context, name string) bool {
	checkName("a change", name)
	r, operation := fiberOf(ctx, "Changed"), "change "+strconv.Quote(name)
	if len(r.entries) > 0 && r.entries[0].Operation != operation {
		if since, ok := r.unguarded[name]; ok && r.position >= since {
			return true
		}
		r.declined = append(r.declined, name)
		return false
	}
	if len(r.entries) == 0 && r.full() {
		return true // nothing can be recorded after this place, and new code must be able to Continue
	}
	_, _ = r.must(operation, func() (*stored.Entry, error) {
		entry, err := r.append(operation, stored.Entry{}, nil)
		if entry == nil {
			err = errLeaves // another run, perhaps of the old code, may have gone on
		}
		return entry, err
	})
	return true
}
