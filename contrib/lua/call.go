package lua

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// library returns the global rpc. One name for all of it is the least that can clash with a user's.
func (in *interpreter) library(l *glua.LState) *glua.LTable {
	table := l.SetFuncs(l.NewTable(), map[string]glua.LGFunction{
		"call": in.call, "async": in.async, "future": in.future, "broadcast": in.broadcast,
		"stream": in.stream, "open": in.openStream, "timeout": setTimeout, "stop": in.stop,
	})
	table.RawSetString("null", in.messages.null)
	return table
}

func misuse(l *glua.LState, format string, args ...any) {
	raiseFailure(l, rpc.Errorf(rpc.InvalidArgument, format, args...))
}

// plan reads the arguments (to, method, request, items).
func (in *interpreter) plan(l *glua.LState) (plan, *request) {
	names, many, err := recipients(l.Get(1))
	if err != nil {
		misuse(l, "%v", err)
	}
	method, ok := l.Get(2).(glua.LString)
	if !ok {
		misuse(l, `the second argument must be a method's name, such as "Store/Get"`)
	}
	if slices.ContainsFunc(stack(l, 5), func(v glua.LValue) bool { return v != glua.LNil }) {
		misuse(l, "a method's arguments go in one table, under their names")
	}
	c := converter{l: l, room: new(maxCopied)}
	r := &request{method: string(method), body: in.argument(c, 3), items: in.argument(c, 4)}
	if _, isTable := l.Get(4).(*glua.LTable); r.items.Kind != reflection.Null && (!isTable || r.items.Kind == reflection.Map && len(r.items.Items) > 0) {
		misuse(l, "a method's arguments go in one table, and only a list of items to stream may follow it")
	}
	r.size = maxCopied - *c.room
	return plan{place: place{line: l.Where(1), method: r.method}, names: names, many: many, size: r.size, start: r.start}, r
}

// argument copies the ith, or raises why it cannot be sent.
func (in *interpreter) argument(c converter, i int) reflection.Value {
	v, err := in.messages.fromLua(c, c.l.Get(i))
	if errors.Is(err, errLargeCopy) {
		raiseFailure(c.l, rpc.Errorf(rpc.ResourceExhausted, "argument %d: %v", i, err))
	} else if err != nil {
		misuse(c.l, "argument %d: %v", i, err)
	}
	return v
}

// launch starts calls that end with ctx.
func (in *interpreter) launch(ctx context.Context, l *glua.LState, p plan) *batch {
	t := taskOf(l)
	if t.check(l); in.outbox.closed {
		t.stop(l, errClosed)
	}
	b, err := in.outbox.launch(ctx, t.timeout, p)
	raiseFailure(l, err)
	return b
}

func (in *interpreter) call(l *glua.LState) int {
	if l.Get(1).Type() == glua.LTTable {
		misuse(l, "rpc.call takes one member, and rpc.broadcast a list")
	}
	return in.callAndWait(l)
}

func (in *interpreter) broadcast(l *glua.LState) int {
	if l.Get(1).Type() != glua.LTTable {
		misuse(l, "rpc.broadcast takes a list of members, such as members()")
	}
	return in.callAndWait(l)
}

func (in *interpreter) callAndWait(l *glua.LState) int {
	p, _ := in.plan(l)
	if p.many {
		p.then = in.report
	}
	raiseFailure(l, in.scheduler.mayWait(taskOf(l)))
	return in.await(l, in.launch(taskOf(l).caller, l, p))
}

// await returns b's result, or raises its error.
func (in *interpreter) await(l *glua.LState, b *batch) int {
	if !b.done.Ready() {
		in.scheduler.wait(l, func(ctx context.Context) error {
			_, err := b.done.Await(ctx)
			return err
		})
	}
	result, err := in.outcome(l, b)
	if err != glua.LNil {
		l.Error(err, 0)
	}
	return push(l, result)
}

// outcome returns one member's result and error, or the list of many members' replies.
func (in *interpreter) outcome(l *glua.LState, b *batch) (result, err glua.LValue) {
	if !b.many {
		return in.open(l, b.replies[0])
	}
	list := l.CreateTable(len(b.replies), 0)
	for _, r := range b.replies {
		value, err := in.open(l, r)
		entry := l.CreateTable(0, 2)
		entry.RawSetString("From", glua.LString(r.member))
		entry.RawSetString("Value", value)
		entry.RawSetString("Err", err)
		list.Append(entry)
	}
	return list, glua.LNil
}

func (in *interpreter) open(l *glua.LState, r reply) (result, err glua.LValue) {
	if r.failure != nil {
		table := r.failure.table(l)
		for pair := range slices.Chunk(r.failure.marks.Items, 2) {
			value, unfit := in.messages.toLua(converter{l: l, room: new(maxCopied)}, pair[1])
			if unfit != nil {
				value = glua.LTrue // it is still that error
			}
			l.SetField(table.RawGetString("Marks"), pair[0].Text, value)
		}
		return glua.LNil, table
	}
	if r.value.Kind == reflection.Null {
		return glua.LNil, glua.LNil
	}
	result, unfit := in.messages.toLua(converter{l: l, room: new(maxCopied)}, r.value)
	if unfit != nil {
		f := &failure{place: r.place, err: unusable(rpc.ResourceExhausted, unfit)}
		in.logFailure(f) // report took the call for a success
		return glua.LNil, f.table(l)
	}
	return result, glua.LNil
}

// report logs errors that the chunk may never look at.
func (in *interpreter) report(b *batch) {
	for _, r := range b.replies {
		if r.failure != nil {
			in.logFailure(r.failure)
		}
	}
}

func (in *interpreter) logFailure(f *failure) {
	in.log.Warn("rpcgen: a Lua chunk's call failed", "error", f)
}

func (in *interpreter) async(l *glua.LState) int {
	callback := popCallback(l)
	p, _ := in.plan(l)
	p.then = in.callBack(taskOf(l).origin, callback)
	in.launch(taskOf(l).values, l, p)
	return 0
}

// popCallback removes the last argument and returns it, if it is a function.
func popCallback(l *glua.LState) *glua.LFunction {
	callback, ok := l.Get(-1).(*glua.LFunction)
	if ok {
		l.Pop(1)
	}
	return callback
}

// callBack returns what runs callback, which may be nil, as a task of its own.
func (in *interpreter) callBack(from origin, callback *glua.LFunction) func(*batch) {
	return func(b *batch) {
		if callback == nil || b.many || callback.IsG || callback.Proto.NumParameters < 2 {
			in.report(b)
		}
		if callback == nil {
			return
		}
		t := &task{origin: from, caller: from.values}
		_, err := in.scheduler.run(t.caller, t, in.state.NewFunction(func(l *glua.LState) int {
			result, err := in.outcome(l, b)
			l.Push(callback)
			l.Call(push(l, result, err), 0)
			return 0
		}))
		in.logOutput(t)
		if err != nil {
			in.log.Warn("rpcgen: a Lua callback failed", "error", err)
		}
	}
}

func (in *interpreter) future(l *glua.LState) int {
	t, awaited := taskOf(l), false
	p, _ := in.plan(l)
	p.then = func(b *batch) {
		if b.many {
			in.report(b)
		} else if b.replies[0].failure != nil {
			t.afterEnd(func() {
				if !awaited {
					in.report(b)
				}
			})
		}
	}
	b := in.launch(t.values, l, p)
	return push(l, l.SetFuncs(l.CreateTable(0, 2), map[string]glua.LGFunction{
		"ready": func(l *glua.LState) int { return push(l, glua.LBool(b.done.Ready())) },
		"await": func(l *glua.LState) int {
			// A task that is stopped in this wait never sees the error.
			defer func() { awaited = awaited || b.done.Ready() }()
			return in.await(l, b)
		},
	}))
}

// setTimeout is rpc.timeout(seconds).
func setTimeout(l *glua.LState) int {
	seconds, ok := l.Get(1).(glua.LNumber)
	if !ok || !(seconds > 0) {
		misuse(l, "rpc.timeout takes a number of seconds above 0")
	}
	taskOf(l).timeout = time.Duration(min(float64(seconds)*float64(time.Second), math.MaxInt64/2))
	return 0
}

// stop cancels all pending calls, and stops the other tasks that wait or would call again.
func (in *interpreter) stop(l *glua.LState) int {
	t := taskOf(l)
	t.check(l)
	t.epoch.over = true
	t.epoch = new(epoch)
	in.scheduler.epoch = t.epoch
	in.outbox.cancelAll()
	return 0
}
