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
// Unlike the walker, it follows the order of statements, so that `ctx = context.WithoutCancel(ctx)` counts.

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
	if list, ok := t.Underlying().(*types.Slice); ok {
		t = list.Elem()
	}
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
		b.addRoutes()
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
	// A function that ignores its context may start to use it, so count it as needing it.
	f.Needs = f.Needs || isContext(v.Type()) && len(*v.Referrers()) == 0
	// A stream's context lasts until its iterator ends.
	if results := v.Parent().Signature.Results(); results.Len() > 0 && typeName(results.At(0).Type()) == "iter.Seq2" {
		f.Escapes = nil
	}
	t.uses[v] = f.contextUse
	return f.contextUse
}
