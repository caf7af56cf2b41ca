package rpcvet

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file follows a context from a function's parameter to the goroutines that get it.
// Unlike the walk it minds the order of statements, so that `ctx = context.WithoutCancel(ctx)` counts.

const contextType = "context.Context"

// A contextUse is what a function does with a context, or with a struct or closure that holds one.
type contextUse struct {
	// Needs says that something would fail if the context ended, and Watches that it waits for that end.
	Needs, Watches bool
	// Returned says that a result holds the context.
	Returned bool
	Escapes  []escape
}

var (
	watchesContext = names("", "context.Context.{Done,Err} context.{AfterFunc,Cause}")
	// readsContext matches what takes only a context's values.
	readsContext = regexp.MustCompile(`^(context\.(WithoutCancel|Context\.(Value|Deadline))|` + rpcPath + `\.(Caller|RequestMetadata)|(log|fmt)[./].*|.*\.\w*FromContext)$`)
	// keepsContext lists the types of other modules that go on using the context that they were made with.
	keepsContext = names("", "net/http.{Request} os/exec.{Cmd}")
)

func isContext(t types.Type) bool { return typeName(t) == contextType }

func isCancel(v ssa.Value) bool { return strings.HasPrefix(typeName(v.Type()), "context.Cancel") }

// canHold reports whether a value of type t is followed when it is given a context.
func canHold(t types.Type) bool {
	if fields, ok := pointee(t).Underlying().(*types.Struct); ok {
		return slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return isContext(f.Type()) })
	}
	return isContext(t) || is[*types.Signature](t)
}

// A tracer works out the context uses and joins of one package's functions.
type tracer struct {
	fset     *token.FileSet
	ignored  ignoredLines
	sources  map[string]*ssa.Function
	builders map[*ssa.Function]*builder
	imported map[string]*function

	uses        map[ssa.Value]contextUse
	joinsIn     map[*ssa.Function]joins
	joinsOfCall map[ssa.Instruction]joins
}

// traceContexts completes the outlines that the builders have made.
func traceContexts(builders []*builder, known []*outline) {
	t := &tracer{
		sources: map[string]*ssa.Function{}, builders: map[*ssa.Function]*builder{}, imported: map[string]*function{},
		uses: map[ssa.Value]contextUse{}, joinsIn: map[*ssa.Function]joins{}, joinsOfCall: map[ssa.Instruction]joins{},
	}
	for _, o := range known {
		for _, f := range o.Functions {
			t.imported[f.Name] = f
		}
	}
	builders = slices.DeleteFunc(slices.Clone(builders), func(b *builder) bool { return b.Generated })
	for _, b := range builders {
		t.fset, t.ignored, t.sources[b.Name], t.builders[b.source] = b.fset, b.ignored, b.source, b
	}
	for _, b := range builders {
		b.Joins, b.Contexts = new(t.functionJoins(b.source)), map[int]contextUse{}
		for i, param := range b.source.Params {
			if canHold(param.Type()) {
				b.Contexts[i] = t.use(param)
			}
		}
	}
}

// source returns the code of a function value, if this package has it.
func (t *tracer) source(v ssa.Value) *ssa.Function {
	switch v := v.(type) {
	case *ssa.MakeClosure:
		return v.Fn.(*ssa.Function)
	case *ssa.Function:
		return t.sources[functionName(v)]
	}
	return nil
}

// use follows a parameter or a free variable through its function.
func (t *tracer) use(v ssa.Value) contextUse {
	if known, ok := t.uses[v]; ok || len(v.Parent().Blocks) == 0 {
		return known
	}
	t.uses[v] = contextUse{} // for a recursive call
	f := &flow{tracer: t, seen: map[flowEdge]bool{}}
	if _, captured := v.(*ssa.FreeVar); captured {
		f.spread(v, v.Parent().Blocks[0], nil, true)
	} else {
		f.follow(v, contextUse{Needs: true})
	}
	// A function that ignores its context has not promised to.
	f.Needs = f.Needs || isContext(v.Type()) && len(*v.Referrers()) == 0
	// A stream's context lasts until its iterator ends.
	if results := v.Parent().Signature.Results(); results.Len() > 0 && typeName(results.At(0).Type()) == "iter.Seq2" {
		f.Escapes = nil
	}
	t.uses[v] = f.contextUse
	return f.contextUse
}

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
	case *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.UnOp:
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
		if field, ok := in.Addr.(*ssa.FieldAddr); ok && in.Val == holder && isContext(holder.Type()) {
			f.spread(field.X, in.Block(), in, false)
		} else if in.Val == holder {
			f.spread(in.Addr, in.Block(), in, true)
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

func (f *flow) call(holder ssa.Value, call ssa.CallInstruction, called contextUse) {
	common, use := call.Common(), called
	if arg := slices.Index(common.Args, holder); arg >= 0 || common.IsInvoke() {
		use = f.callee(call, arg)
		use.Watches = use.Watches || called.Watches
	}
	f.Needs, f.Watches = f.Needs || use.Needs, f.Watches || use.Watches
	if starter(call) != "" && use.Needs && !(use.Watches && defersCancel(call.Parent())) {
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
	return slices.ContainsFunc(defers(f), func(d *ssa.Defer) bool { return isCancel(d.Call.Value) })
}
