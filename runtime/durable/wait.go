package durable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Sleep waits for d, which may be years, by the members' wall clocks. It fails only with [ErrCanceled].
// A fiber that waits for more than two fifths of a lease leaves memory meanwhile.
func Sleep(ctx context.Context, d time.Duration) error {
	r := fiberOf(ctx, "Sleep")
	_, err := r.wait("sleep", r.deadline("sleep", d), func(late bool) (*stored.Entry, error) {
		if late {
			return r.append("sleep", stored.Entry{}, nil)
		}
		return nil, errNotYet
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

var errNotYet = errors.New("the wait goes on")

// wait is must for a record function that fails with errNotYet while it has nothing to record. Until is zero for no end.
func (r *run) wait(operation string, until time.Time, record func(late bool) (*stored.Entry, error)) ([]byte, error) {
	m := r.member()
	return r.must(operation, func() (*stored.Entry, error) {
		left := time.Until(until)
		if !r.function.owns(r.header.id) {
			return nil, errLeaves
		} else if r.stale {
			return nil, r.load()
		} else if r.mustTell() {
			return r.tell(operation)
		} else if entry, err := record(!until.IsZero() && left <= 0); !errors.Is(err, errNotYet) {
			return entry, err
		} else if r.stale {
			return nil, nil // it was woken while it looked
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
func (r *run) suspend(due int64, more ...Change) error {
	next := r.header.Fiber
	next.Due = due
	if written, err := r.write(nil, &next, more...); !written {
		return err
	}
	return errLeaves
}

// await is Func.Await for a fiber. If the other takes long, this one leaves memory and is woken by its end.
// It also looks again after each lease, because that call can be lost.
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
		other, err := m.readHeader(r.ctx, function, id)
		if err != nil {
			return nil, errLeaves
		} else if other.version == Absent || other.State == stored.Finished {
			return nil, nil
		}
		var enlist []Change
		if self := (stored.Awaiter{Function: r.header.function, ID: r.header.id}); other.key() != r.header.key() && len(other.Awaiters) < maxAwaiters && !slices.Contains(other.Awaiters, self) {
			other.Awaiters = append(other.Awaiters, self)
			enlist = other.replacedBy(other.Fiber)
		}
		return nil, r.suspend(time.Now().Add(m.config.Lease).UnixMilli(), enlist...)
	})
}

// maxAwaiters keeps a header small.
const maxAwaiters = 100
