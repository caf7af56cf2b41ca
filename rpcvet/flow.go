package rpcvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A flow is the way of one context through one function.
type flow struct {
	*tracer
	contextUse
	seen map[flowEdge]bool
}

type flowEdge struct {
	holder ssa.Value
	user   ssa.Instruction
}

// follow visits the users of a value that holds the context. If that is a function, called is what a call of it does.
func (f *flow) follow(holder ssa.Value, called contextUse) {
	for _, user := range *holder.Referrers() {
		f.visit(holder, user, called)
	}
}

// spread visits the users of a place after start has put the context there. With
// replaceable, that lasts until the next assignment.
func (f *flow) spread(place ssa.Value, block *ssa.BasicBlock, start ssa.Instruction, replaceable bool) {
	users := place.Referrers()
	if users == nil { // a global variable
		return
	}
	walkAfter(block, start, func(in ssa.Instruction) bool {
		if store, ok := in.(*ssa.Store); ok && store.Addr == place {
			return !replaceable
		}
		if slices.Contains(*users, in) {
			f.visit(place, in, contextUse{Needs: true})
		}
		return true
	})
}

func (f *flow) visit(holder ssa.Value, user ssa.Instruction, called contextUse) {
	if f.seen[flowEdge{holder, user}] {
		return
	}
	f.seen[flowEdge{holder, user}] = true
	switch in := user.(type) {
	case *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.UnOp, *ssa.Slice, *ssa.IndexAddr:
		f.follow(in.(ssa.Value), called)
	case *ssa.MakeInterface:
		// A context with a Done method of its own is how programs detach one by hand.
		if done := types.NewMethodSet(in.X.Type()).Lookup(nil, "Done"); done == nil || len(done.Index()) > 1 {
			f.follow(in, called)
		}
	case *ssa.Field, *ssa.FieldAddr:
		if field := in.(ssa.Value); isContext(field.Type()) {
			f.follow(field, called)
		}
	case *ssa.Store:
		if in.Val == holder {
			f.store(in)
		}
	case *ssa.MakeClosure:
		inner := f.use(in.Fn.(*ssa.Function).FreeVars[slices.Index(in.Bindings, holder)])
		f.inherit(in, in.Fn.(*ssa.Function), inner.Escapes)
		if f.Watches = f.Watches || inner.Watches; inner.Needs {
			f.follow(in, contextUse{Needs: true, Watches: inner.Watches})
		}
	case *ssa.Return:
		f.Returned = true
	case *ssa.Send:
		f.send(in)
	case *ssa.Select:
		f.send(in)
	case ssa.CallInstruction:
		f.call(holder, in, called)
	}
}

func (f *flow) store(in *ssa.Store) {
	switch place := in.Addr.(type) {
	case *ssa.FieldAddr:
		if isContext(in.Val.Type()) {
			f.spread(place.X, in.Block(), in, false)
		}
	case *ssa.IndexAddr:
		if canHold(in.Val.Type()) {
			f.spread(place.X, in.Block(), in, false)
		}
	default:
		f.spread(place, in.Block(), in, true)
	}
}

func (f *flow) call(holder ssa.Value, call ssa.CallInstruction, called contextUse) {
	common, use := call.Common(), called
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		if builtin.Name() == "append" {
			f.follow(call.Value(), called)
		}
		return
	}
	if arg := slices.Index(common.Args, holder); arg >= 0 || common.IsInvoke() {
		use = f.callee(call, arg)
		use.Watches = use.Watches || called.Watches
	}
	f.Needs, f.Watches = f.Needs || use.Needs, f.Watches || use.Watches
	if stopped := use.Watches && defersCancel(call.Parent()); starter(call) != "" && use.Needs && !stopped {
		f.start(call)
	}
	f.inherit(call, f.source(common.Value), use.Escapes)
	if result := call.Value(); result != nil && use.Returned {
		f.followResults(result)
	}
}

// callee returns what a call does with its argument, or with its receiver if arg is -1.
func (f *flow) callee(call ssa.CallInstruction, arg int) contextUse {
	common, name := call.Common(), calleeName(call)
	if source := f.source(definition(common.Value)); source != nil && !common.IsInvoke() && arg < len(source.Params) {
		return f.use(source.Params[arg])
	}
	if imported := f.imported[name]; imported != nil {
		if use, ok := imported.Contexts[arg]; ok {
			return use
		}
	}
	switch owner, _ := cutLast(name); {
	case watchesContext[name]:
		return contextUse{Watches: true}
	case readsContext.MatchString(name):
		return contextUse{}
	case owner == "context" || observers.MatchString(owner) || returnsOnlyContext(common.Signature()):
		return contextUse{Returned: returnsKeeper(common.Signature())}
	}
	use := contextUse{Needs: true, Returned: returnsKeeper(common.Signature())}
	if common.StaticCallee() == nil && arg >= 0 && isContext(common.Args[arg].Type()) {
		use.Escapes = f.indirect(call, arg)
	}
	return use
}

// returnsOnlyContext reports whether a function does no more than derive a context, by the look of it.
func returnsOnlyContext(s *types.Signature) bool {
	results := slices.Collect(s.Results().Variables())
	return len(results) > 0 && isContext(results[0].Type()) && results[len(results)-1].Type() != types.Universe.Lookup("error").Type()
}

func returnsKeeper(s *types.Signature) bool {
	return slices.ContainsFunc(slices.Collect(s.Results().Variables()), func(result *types.Var) bool {
		return isContext(result.Type()) || keepsContext[typeName(result.Type())]
	})
}

func (f *flow) followResults(call *ssa.Call) {
	results := []ssa.Value{call}
	for _, user := range *call.Referrers() {
		if result, ok := user.(*ssa.Extract); ok {
			results = append(results, result)
		}
	}
	hasContext := slices.ContainsFunc(results, func(v ssa.Value) bool { return isContext(v.Type()) })
	for _, result := range results {
		// Beside a context, a function is the one that cancels it.
		if isContext(result.Type()) || !hasContext && canHold(result.Type()) {
			f.follow(result, contextUse{Needs: true})
		}
	}
}

// defersCancel reports whether a function ends a context itself when it returns, as it does to stop a helper.
func defersCancel(f *ssa.Function) bool {
	return slices.ContainsFunc(instructions[*ssa.Defer](f), func(d *ssa.Defer) bool { return isCancel(d.Call.Value) })
}
