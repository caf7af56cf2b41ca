package durable

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Func is a function whose calls are durable fibers, each with an ID of up to 512 bytes.
//
// Its methods retry as calls to keys do. With the context of a durable fiber they are recorded in its history, and happen once.
type Func[In, Out any] struct {
	member *Member
	name   string
	in     wire.Codec[In]
	out    wire.Codec[Out]
}

// Register has the member run a share of the fibers of the function with this name. Body may be nil, if it only starts and awaits them.
//
// Body runs again from its start whenever its fiber is resumed, and is given the recorded outcome of each operation that it has made before.
// So it must make the same operations in the same order, one at a time. They are [Step], [Sleep], [Signal.Receive] and [Changed],
// and calls to keys and to the methods of a Func, all with its ctx. Anything else that may differ, such as the time or a call to
// another service, belongs in a Step.
//
// An operation takes a fiber out of memory by panicking. Deferred calls then run, and can make no operation.
// A fiber whose body panics by itself, or no longer matches its history, stops, and is tried again whenever a member that runs the function comes or goes.
func Register[In, Out any](m *Member, name string, in wire.Codec[In], out wire.Codec[Out], body func(ctx context.Context, in In) (Out, error)) *Func[In, Out] {
	checkName("a function", name)
	if body != nil {
		m.addFunction(name, func(ctx context.Context, input []byte) ([]byte, error) {
			result, err := body(ctx, decodeIn(runOf(ctx), in, input, "its input"))
			if err != nil {
				return nil, err
			}
			return encodeIn(runOf(ctx), out, result, "its result"), nil
		})
	}
	return &Func[In, Out]{m, name, in, out}
}

// Start returns once the fiber is stored. It does nothing if the ID has been started already, until that fiber has been pruned.
func (f *Func[In, Out]) Start(ctx context.Context, id string, in In) error {
	input, err := encodeLimited(f.in, in, "the input")
	if err != nil {
		return err
	}
	return f.member.amend(ctx, "start", f.name, id, func(h header) ([]Change, error) {
		if h.version != Absent {
			return nil, nil
		}
		return h.replacedBy(stored.Fiber{Run: f.member.newRun(), Input: input, Due: dueNow, Started: time.Now()}), nil
	})
}

// Await returns what the fiber's body has returned. It fails with rpc.NotFound for an ID that
// has not been started, and with [ErrStopped] while the fiber is stopped. In a durable fiber it waits through a stop, and
// may return up to a lease late after a fault, after an Abandon, or if more than 100 fibers await the same one.
func (f *Func[In, Out]) Await(ctx context.Context, id string) (out Out, err error) {
	var value []byte
	if r := runOf(ctx); r != nil {
		value, err = r.await(f.name, id)
	} else {
		err = f.member.node.Do(ctx, func(ctx context.Context) (err error) {
			value, err = f.member.await(ctx, f.name, id)
			return err
		})
	}
	if err != nil {
		return out, err
	}
	return f.out.Unmarshal(value)
}

// Cancel makes one operation of the fiber fail with [ErrCanceled]: its present wait, or its next wait or step that
// has not begun. Later ones work, so the body can undo what it has done. Calls to keys and fibers are never canceled,
// nor is the first step after a fiber is loaded, which may have run before. Canceling again does nothing until the fiber has continued.
func (f *Func[In, Out]) Cancel(ctx context.Context, id string) error {
	return f.member.cancel(ctx, f.name, id)
}

// Continue returns an error for the body to return. The fiber then starts again with this input
// and no history, and keeps its ID and its waiting signals. A history has at most 10,000 operations and 32 MiB.
func (f *Func[In, Out]) Continue(in In) error {
	input, err := encodeLimited(f.in, in, "the input")
	return &continuation{f.name, input, err}
}

type continuation struct {
	function string
	input    []byte
	err      error
}

func (*continuation) Error() string { return "durable: the body must return the error of Continue" }

// Prune deletes the fibers that finished at least this long ago, and returns their number.
func (f *Func[In, Out]) Prune(ctx context.Context, age time.Duration) (pruned int, err error) {
	err = f.member.node.Do(ctx, func(ctx context.Context) (err error) {
		pruned, err = toolService{f.member}.Prune(ctx, f.name, age)
		return err
	})
	return pruned, err
}

// The errors of fibers.
var (
	ErrCanceled = stored.ErrCanceled
	ErrStopped  = stored.ErrStopped
	ErrTimeout  = stored.ErrTimeout
)

func encodeLimited[T any](codec wire.Codec[T], v T, what string) ([]byte, error) {
	data, err := codec.Marshal(v)
	if err != nil {
		return nil, rpc.Errorf(rpc.InvalidArgument, "cannot encode %s: %w", what, err)
	}
	return data, checkSize(what, len(data), maxValue)
}
