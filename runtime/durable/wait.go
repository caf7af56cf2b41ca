package durable

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Sleep waits for d, which may be years, by the members' wall clocks. It fails only with [ErrCanceled].
// A fiber that waits for more than two fifths of a lease leaves memory meanwhile.
func Sleep(ctx context.Context, d time.Duration) error {
	r := fiberOf(ctx, "Sleep")
	_, err := r.wait("sleep", r.deadline("sleep", d), func(late bool) (*stored.Entry, *stored.Fiber) {
		if late {
			return new(stored.Entry), nil
		}
		return nil, nil
	})
	return err
}

// deadline records when a wait of d ends.
func (r *run) deadline(wait string, d time.Duration) time.Time {
	operation := "start of the " + wait
	value, _ := r.must(operation, func() (*stored.Entry, error) {
		// Rounding up keeps the wait from being short.
		return r.append(operation, stored.Entry{Value: strconv.AppendInt(nil, time.Now().Add(d).UnixMilli()+1, 10)}, nil)
	})
	recorded, _ := strconv.ParseInt(string(value), 10, 64)
	// No clock, however wrong, makes what is left longer than the whole.
	return time.Now().Add(min(time.Until(time.UnixMilli(recorded)), max(d, 0)))
}

// wait records the entry that ready returns, with the header that goes with it, if any. Until is zero for no end.
func (r *run) wait(operation string, until time.Time, ready func(late bool) (*stored.Entry, *stored.Fiber)) ([]byte, error) {
	m := r.member()
	return r.must(operation, func() (*stored.Entry, error) {
		left := time.Until(until)
		if !r.function.owns(r.header.id) {
			return nil, errLeaves
		} else if r.stale {
			return nil, r.load()
		} else if r.mustTell() {
			return r.tell(operation)
		} else if entry, next := ready(!until.IsZero() && left <= 0); entry != nil {
			return r.append(operation, *entry, next)
		} else if until.IsZero() {
			return nil, r.suspend(dueNever)
		} else if left > 2*m.tick || r.function.backlog {
			return nil, r.suspend(until.UnixMilli())
		} else if r.woken.wait(m.working, left) != nil {
			return nil, errLeaves
		}
		return nil, nil
	})
}

// suspend takes the fiber out of memory until it is due. It returns nil if something has happened to it meanwhile.
func (r *run) suspend(due int64) error {
	next := r.header.Fiber
	next.Due = due
	if written, err := r.write(nil, &next); !written {
		return err
	}
	return errLeaves
}

// await is Func.Await for a fiber. If the other takes long, this one looks again after each lease.
func (r *run) await(function, id string) ([]byte, error) {
	m, operation := r.member(), fmt.Sprintf("wait for %s %q", function, id)
	return r.must(operation, func() (*stored.Entry, error) {
		if r.mustTell() {
			return r.tell(operation)
		}
		switch fiber, err := m.watch(m.working, function, id); {
		case rpc.CodeOf(err) == rpc.ResourceExhausted:
			return nil, err
		case err != nil:
			return nil, errLeaves
		case fiber.Run == "":
			return r.append(operation, entryOf(nil, notStarted(header{function: function, id: id})), nil)
		case fiber.State == stored.Finished:
			return r.append(operation, fiber.Result, nil)
		}
		return nil, r.suspend(time.Now().Add(m.config.Lease).UnixMilli())
	})
}
