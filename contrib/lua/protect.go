package lua

import (
	"errors"

	glua "github.com/yuin/gopher-lua"
)

const maxProtected = 100

// A protector is pcall and xpcall. After an error, gopher-lua closes all the upvalues of
// the thread, so even closures outside the protected call stop sharing their variables.
// Each level of protection therefore has a thread of its own.
type protector struct {
	threads []*glua.LState
	depth   int
}

// call returns true and f's results, or false and its error.
func (p *protector) call(l *glua.LState, f glua.LValue, args ...glua.LValue) []glua.LValue {
	if p.depth == maxProtected {
		l.RaiseError("stack overflow")
	}
	if p.depth == len(p.threads) {
		thread, cancel := l.NewThread()
		cancel() // each call brings its own context
		p.threads = append(p.threads, thread)
	}
	thread := p.threads[p.depth]
	p.depth++
	defer func() {
		thread.SetTop(0)
		p.depth--
	}()
	thread.SetContext(l.Context())
	thread.Push(f)
	if failure, ok := errors.AsType[*glua.ApiError](thread.PCall(push(thread, args...), glua.MultRet, nil)); ok {
		return []glua.LValue{glua.LFalse, failure.Object}
	}
	return append([]glua.LValue{glua.LTrue}, stack(thread, 1)...)
}

func (p *protector) pcall(l *glua.LState) int {
	return push(l, p.call(l, l.CheckAny(1), stack(l, 2)...)...)
}

func (p *protector) xpcall(l *glua.LState) int {
	handler := l.CheckFunction(2)
	results := p.call(l, l.Get(1))
	if results[0] == glua.LFalse {
		handled := append(p.call(l, handler, results[1]), glua.LNil)
		results[1] = handled[1]
	}
	return push(l, results...)
}
