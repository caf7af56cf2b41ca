package lua

import (
	"fmt"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A place says which call failed. Each part may be empty.
type place struct{ line, method, member string }

// A failure is the error of a call.
type failure struct {
	place
	err error
	// unstarted is for a call that never reached a stub.
	unstarted bool
	marks     reflection.Value
}

// Error starts with the code, as every call's error does.
func (f *failure) Error() string {
	text := status.Detail(f.err)
	if f.member != "" {
		text = fmt.Sprintf("%s at %s: %s", clipName(f.method), f.member, text)
	}
	if f.line != "" {
		text = f.line + " " + text
	}
	return rpc.CodeOf(f.err).String() + ": " + text
}

func (f *failure) Unwrap() error { return f.err }

// failureKey is where the metatable of an error table has its *failure.
const failureKey = "failure"

// table returns the error as chunks see it.
func (f *failure) table(l *glua.LState) *glua.LTable {
	meta := l.CreateTable(0, 3)
	meta.RawSetString(failureKey, &glua.LUserData{Value: f, Metatable: glua.LNil})
	meta.RawSetString("__tostring", l.NewFunction(func(l *glua.LState) int { return push(l, glua.LString(f.Error())) }))
	meta.RawSetString("__concat", l.NewFunction(func(l *glua.LState) int {
		return push(l, join(l, 1, 2, "", func(i int) glua.LValue { return l.ToStringMeta(l.Get(i)) }))
	}))
	table := l.CreateTable(0, 4)
	table.RawSetString("Code", glua.LString(rpc.CodeOf(f.err).String()))
	table.RawSetString("Message", glua.LString(status.Detail(f.err)))
	table.RawSetString("NotExecuted", glua.LBool(f.unstarted || rpc.NotExecuted(f.err)))
	table.RawSetString("Marks", l.NewTable())
	table.Metatable = meta
	return table
}

// failureIn returns the error that v stands for, if it is an error table.
func failureIn(v glua.LValue) error {
	if table, ok := v.(*glua.LTable); ok {
		if meta, ok := table.Metatable.(*glua.LTable); ok {
			if held, ok := meta.RawGetString(failureKey).(*glua.LUserData); ok {
				if f, ok := held.Value.(*failure); ok {
					return f
				}
			}
		}
	}
	return nil
}

// raiseFailure raises err, unless it is nil, as the error of a call that has not started.
func raiseFailure(l *glua.LState, err error) {
	if err != nil {
		l.Error((&failure{place: place{line: l.Where(1)}, err: err, unstarted: true}).table(l), 0)
	}
}
