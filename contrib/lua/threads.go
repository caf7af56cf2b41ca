package lua

import (
	"errors"
	"fmt"

	glua "github.com/yuin/gopher-lua"
)

const (
	maxProtected   = 100
	maxIdleThreads = 128
)

// threads gives each chunk a Lua thread of its own, so that one can wait while others run.
// So it does for each pcall: after an error, gopher-lua closes all the upvalues of the thread,
// and even closures outside the protected call would stop sharing their variables.
type threads struct {
	main *glua.LState // has the globals, and runs nothing
	idle []*glua.LState
}

// call returns f's results, or else what it raised.
func (p *threads) call(t *task, f glua.LValue, args ...glua.LValue) (results []glua.LValue, raised glua.LValue) {
	var thread *glua.LState
	if last := len(p.idle) - 1; last >= 0 {
		thread, p.idle = p.idle[last], p.idle[:last]
	} else {
		thread, _ = p.main.NewThread() // main has no context, so there is none to cancel
	}
	thread.SetContext(t)
	t.threads++
	defer func() {
		t.threads--
		thread.SetTop(0)
		thread.RemoveContext()
		// setfenv(0, env) is for later chunks too.
		p.main.Env, thread.Env = thread.Env, nil
		if len(p.idle) < maxIdleThreads {
			p.idle = append(p.idle, thread)
		}
	}()
	thread.Env = p.main.Env
	thread.Push(f)
	if failure, ok := errors.AsType[*glua.ApiError](thread.PCall(push(thread, args...), glua.MultRet, nil)); ok {
		return nil, failure.Object
	}
	return stack(thread, 1), nil
}

// guard has the Go functions in table and in its tables raise their panics as errors. Otherwise gopher-lua
// leaves the upvalues open, and closures would share the variables of the thread's next chunk.
func guard(table *glua.LTable) {
	table.ForEach(func(_, v glua.LValue) {
		if library, ok := v.(*glua.LTable); ok && library != table {
			guard(library)
		} else if f, ok := v.(*glua.LFunction); ok {
			call := f.GFunction
			f.GFunction = func(l *glua.LState) int {
				defer raisePanic(l)
				return call(l)
			}
		}
	})
}

func raisePanic(l *glua.LState) {
	switch r := recover().(type) {
	case nil:
	case *glua.ApiError:
		panic(r)
	default:
		l.Error(glua.LString(fmt.Sprint(r)), 0)
	}
}

// protect returns true and f's results, or false and its error.
func (p *threads) protect(l *glua.LState, f glua.LValue, args ...glua.LValue) []glua.LValue {
	if taskOf(l).threads > maxProtected {
		l.RaiseError("stack overflow")
	}
	results, raised := p.call(taskOf(l), f, args...)
	if raised != nil {
		return []glua.LValue{glua.LFalse, raised}
	}
	return append([]glua.LValue{glua.LTrue}, results...)
}

func (p *threads) pcall(l *glua.LState) int {
	return push(l, p.protect(l, l.CheckAny(1), stack(l, 2)...)...)
}

func (p *threads) xpcall(l *glua.LState) int {
	handler := l.CheckFunction(2)
	results := p.protect(l, l.Get(1))
	if results[0] == glua.LFalse {
		handled := append(p.protect(l, handler, results[1]), glua.LNil)
		results[1] = handled[1]
	}
	return push(l, results...)
}
