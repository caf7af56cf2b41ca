package rpcvet

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file decides whether a function waits for a goroutine. When in doubt it assumes
// that the function does, and so reports nothing.

// A join is something through which a goroutine tells that it has finished, such as a channel or a WaitGroup.
type join struct {
	// Kind is its type. It is empty if it may be anything.
	Kind string
	// ID tells it from others of its kind. It is empty if it may be any of them.
	ID    string
	local bool
}

func (j join) matches(other join) bool {
	mayEqual := func(a, b string) bool { return a == "" || b == "" || a == b }
	return mayEqual(j.Kind, other.Kind) && (j.Kind != other.Kind || mayEqual(j.ID, other.ID))
}

// awaited reports whether any of the waits can be for one of the signals.
func awaited(signals, waits []join) bool {
	return slices.ContainsFunc(signals, func(j join) bool { return slices.ContainsFunc(waits, j.matches) })
}

// joins are those that some code signals, and those that it waits for.
type joins struct{ Signals, Waits []join }

func union(a, b []join) []join {
	for _, j := range b {
		if !slices.Contains(a, j) {
			a = append(slices.Clip(a), j)
		}
	}
	return a
}

func (j *joins) add(more joins) {
	j.Signals, j.Waits = union(j.Signals, more.Signals), union(j.Waits, more.Waits)
}

var (
	anyJoin = []join{{}}
	// joinKinds lists the joins that have no Wait method.
	joinKinds = map[string]string{
		"io.PipeReader": "pipe", "io.PipeWriter": "pipe", "time.Timer": "timer", loopPath + ".Chan": "loop.Chan",
		loopPath + ".Semaphore": "semaphore", "golang.org/x/sync/semaphore.Weighted": "semaphore",
	}
	// onlySignals are the methods of joins that never wait.
	onlySignals = names("", "{Add,Done,Go,TryGo,SetLimit,Signal,Broadcast,Release,Send,Reset}")
	// awaitsCallback lists what waits until a function is called.
	awaitsCallback = names(runtimePath, "loop.{Park} loop.Future.{Await}")
)

func hasMethod(t types.Type, name string) bool {
	method, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	return method != nil
}

// joinOf returns the join that v is, if any.
func joinOf(v ssa.Value) []join {
	v = definition(v)
	kind := typeName(v.Type())
	switch channel, isChannel := v.Type().Underlying().(*types.Chan); {
	case isChannel && (isDone(v) || typeName(channel.Elem()) == "time.Time"):
		return nil
	case isChannel:
		kind = "channel"
	case joinKinds[kind] != "":
		return []join{{Kind: joinKinds[kind]}}
	case kind == "" || !hasMethod(v.Type(), "Wait"):
		return nil
	case types.IsInterface(v.Type()):
		return anyJoin
	}
	switch v := v.(type) {
	case *ssa.Alloc, *ssa.MakeChan:
		return []join{{kind, fmt.Sprint(functionName(v.Parent()), " ", v.Name()), true}}
	case *ssa.FieldAddr:
		return []join{{Kind: kind, ID: fieldName(v.X.Type(), v.Field)}}
	case *ssa.Global:
		return []join{{Kind: kind, ID: v.String()}}
	}
	return []join{{Kind: kind}}
}

func isDone(channel ssa.Value) bool {
	call, ok := channel.(*ssa.Call)
	return ok && calleeName(call) == contextType+".Done"
}

// definition looks through conversions, captures and variables that are set once.
func definition(v ssa.Value) ssa.Value {
	for range 16 { // a variable may be set from itself
		switch at := v.(type) {
		case *ssa.ChangeType:
			v = at.X
		case *ssa.MakeInterface:
			v = at.X
		case *ssa.FreeVar, *ssa.UnOp:
			source := sourceOf(at)
			if source == nil {
				return v
			}
			v = source
		default:
			return v
		}
	}
	return v
}

// sourceOf returns what a free variable is bound to, or the only value that a load can give. It may be nil.
func sourceOf(v ssa.Value) (source ssa.Value) {
	if free, ok := v.(*ssa.FreeVar); ok {
		if makers := free.Parent().Referrers(); makers != nil && len(*makers) == 1 {
			if closure, ok := (*makers)[0].(*ssa.MakeClosure); ok {
				return closure.Bindings[slices.Index(free.Parent().FreeVars, free)]
			}
		}
		return nil
	}
	load := v.(*ssa.UnOp)
	place := load.X
	for free, ok := place.(*ssa.FreeVar); ok; free, ok = place.(*ssa.FreeVar) {
		place = sourceOf(free)
	}
	variable, ok := place.(*ssa.Alloc)
	if !ok || load.Op != token.MUL {
		return nil
	}
	for _, use := range *variable.Referrers() {
		if store, ok := use.(*ssa.Store); ok && store.Addr == variable {
			if source != nil {
				return nil
			}
			source = store.Val
		}
	}
	return source
}

// functionJoins returns those of f and of all that it calls.
func (t *tracer) functionJoins(f *ssa.Function) joins {
	all, ok := t.joinsIn[f]
	if ok {
		return all
	}
	t.joinsIn[f] = all // for a recursive call
	for _, in := range instructions[ssa.Instruction](f) {
		own := t.joinsAt(in)
		if starter(in) != "" {
			own.Waits = nil
		}
		all.add(own)
	}
	if f.Parent() == nil {
		isLocal := func(j join) bool { return j.local }
		all = joins{slices.DeleteFunc(slices.Clone(all.Signals), isLocal), slices.DeleteFunc(slices.Clone(all.Waits), isLocal)}
	}
	t.joinsIn[f] = all
	return all
}

// joinsAt returns those of an instruction, and of the functions that it calls or passes on.
func (t *tracer) joinsAt(in ssa.Instruction) (all joins) {
	switch in := in.(type) {
	case *ssa.Send:
		all.Signals = joinOf(in.Chan)
	case *ssa.UnOp:
		if in.Op == token.ARROW && isDone(in.X) {
			all.Waits = anyJoin // the function waits until the context ends, so no goroutine loses it early
		} else if in.Op == token.ARROW {
			all.Waits = joinOf(in.X)
		}
	case *ssa.Select:
		for _, state := range in.States {
			if state.Dir == types.SendOnly {
				all.add(joins{Signals: joinOf(state.Chan)})
			} else if in.Blocking {
				all.add(joins{Waits: joinOf(state.Chan)})
			}
		}
	case *ssa.Return:
		all = t.closureJoins(in.Results)
	case ssa.CallInstruction:
		known, ok := t.joinsOfCall[in]
		if !ok {
			known = t.callJoins(in)
			known.add(t.closureJoins(in.Common().Args))
			t.joinsOfCall[in] = known
		}
		return known
	}
	return all
}

func (t *tracer) closureJoins(values []ssa.Value) (all joins) {
	for _, v := range values {
		if f := t.source(definition(v)); f != nil {
			all.add(t.functionJoins(f))
		}
	}
	return all
}

func (t *tracer) callJoins(call ssa.CallInstruction) (all joins) {
	common, name := call.Common(), calleeName(call)
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		if builtin.Name() == "close" {
			all.Signals = joinOf(common.Args[0])
		}
		return all
	}
	if f := t.source(definition(common.Value)); f != nil {
		return t.functionJoins(f)
	}
	switch imported := t.imported[name]; {
	case imported != nil && imported.Joins != nil:
		return *imported.Joins
	case awaitsCallback[name]:
		return joins{Waits: []join{{Kind: "callback"}}}
	case name == "time.AfterFunc":
		return joins{Signals: []join{{Kind: "timer"}}} // stopping the timer counts as waiting for it
	case common.IsInvoke():
		if common.Method.Name() == "Wait" {
			all.Waits = anyJoin
		}
	case common.StaticCallee() == nil && !isCancel(common.Value):
		all.Signals = anyJoin
	}
	_, method := cutLast(name)
	for _, arg := range common.Args {
		j := joinOf(arg)
		if all.add(joins{Signals: j}); !onlySignals[method] {
			all.add(joins{Waits: j})
		}
	}
	return all
}

// waitsAfter returns what the function of an instruction may wait for before it returns.
func (t *tracer) waitsAfter(start ssa.Instruction) (waits []join) {
	var goroutines []joins
	note := func(in ssa.Instruction) bool {
		if j := t.joinsAt(in); starter(in) != "" {
			goroutines = append(goroutines, j)
		} else {
			waits = union(waits, j.Waits)
		}
		return true
	}
	walkAfter(start.Block(), start, note)
	for _, deferred := range instructions[*ssa.Defer](start.Parent()) {
		note(deferred)
	}
	// One goroutine may wait for the others, and then close a channel.
	for _, g := range goroutines {
		if awaited(g.Signals, waits) {
			waits = union(waits, g.Waits)
		}
	}
	return waits
}

// instructions returns those of f that have the type T.
func instructions[T ssa.Instruction](f *ssa.Function) (all []T) {
	for _, block := range f.Blocks {
		for _, in := range block.Instrs {
			if in, ok := in.(T); ok {
				all = append(all, in)
			}
		}
	}
	return all
}

// walkAfter visits the instructions that can follow start in block, or all of block if
// start is nil. It leaves a path when visit returns false.
func walkAfter(block *ssa.BasicBlock, start ssa.Instruction, visit func(ssa.Instruction) bool) {
	seen := map[*ssa.BasicBlock]bool{}
	var walk func(*ssa.BasicBlock, int)
	walk = func(b *ssa.BasicBlock, from int) {
		for _, in := range b.Instrs[from:] {
			if !visit(in) {
				return
			}
		}
		for _, next := range b.Succs {
			if !seen[next] {
				seen[next] = true
				walk(next, 0)
			}
		}
	}
	walk(block, slices.Index(block.Instrs, start)+1)
}
