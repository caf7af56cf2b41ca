package rpcvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A route is where one context goes within one function. It concerns the context's
// values, which outlast a goroutine and context.WithoutCancel, and not its end as a flow does.
type route struct {
	// Args are the calls that get it, and Captures the closures.
	Args     []routeArg
	Captures []routeCapture
	// Lost says that it also goes where it is not followed.
	Returned, Lost bool
	// InStruct says that the route starts with a struct that may hold a context.
	InStruct bool
}

// A routeArg is an argument of a step. Index -1 is an interface's receiver.
type routeArg struct{ Step, Index int }

type routeCapture struct {
	Closure valueID
	Index   int
}

func carriesContext(t types.Type) bool { return canHold(t) && !is[*types.Signature](t) }

// addRoutes follows each context that the function is given, captures or gets from a call.
func (b *builder) addRoutes() {
	b.ParamRoutes, b.CapturedRoutes = map[int]*route{}, map[int]*route{}
	for i, param := range b.source.Params {
		if carriesContext(param.Type()) {
			r := b.newRouter(param)
			r.follow(param)
			b.ParamRoutes[i] = r.route
		}
	}
	for i, free := range b.source.FreeVars {
		if carriesContext(free.Type()) {
			r := b.newRouter(free)
			r.spread(free, b.source.Blocks[0], nil)
			b.CapturedRoutes[i] = r.route
		}
	}
	for call, index := range b.steps {
		if call, ok := call.(*ssa.Call); ok {
			if result := contextResult(call); result != nil {
				r := b.newRouter(result)
				r.follow(result)
				b.Steps[index].Result = r.route
			}
		}
	}
}

func contextResult(call *ssa.Call) ssa.Value {
	if carriesContext(call.Type()) {
		return call
	}
	for _, user := range *call.Referrers() {
		if result, ok := user.(*ssa.Extract); ok && carriesContext(result.Type()) {
			return result
		}
	}
	return nil
}

// A router makes one route.
type router struct {
	*builder
	*route
	seen map[flowEdge]bool
}

func (b *builder) newRouter(start ssa.Value) router {
	return router{b, &route{InStruct: !isContext(start.Type())}, map[flowEdge]bool{}}
}

func (r router) follow(holder ssa.Value) {
	for _, user := range *holder.Referrers() {
		r.visit(holder, user)
	}
}

// spread visits the users of a place from start until its next assignment.
func (r router) spread(place ssa.Value, block *ssa.BasicBlock, start ssa.Instruction) {
	if place.Referrers() == nil { // a global variable
		return
	}
	walkAfter(block, start, func(in ssa.Instruction) bool {
		if store, ok := in.(*ssa.Store); ok && store.Addr == place {
			return false
		}
		if slices.Contains(*place.Referrers(), in) {
			r.visit(place, in)
		}
		return true
	})
}

func (r router) visit(holder ssa.Value, user ssa.Instruction) {
	if r.seen[flowEdge{holder, user}] {
		return
	}
	r.seen[flowEdge{holder, user}] = true
	switch in := user.(type) {
	case *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.UnOp:
		r.follow(in.(ssa.Value))
	case *ssa.Field, *ssa.FieldAddr:
		if field := in.(ssa.Value); isContext(field.Type()) {
			r.follow(field)
		}
	case *ssa.Store:
		if in.Val == holder {
			r.store(in)
		}
	case *ssa.MakeClosure:
		r.Captures = append(r.Captures, routeCapture{r.id(in), slices.Index(in.Bindings, holder)})
	case *ssa.Return:
		r.Returned = true
	case ssa.CallInstruction:
		step, ok := r.steps[in]
		if r.Lost = r.Lost || !ok; ok {
			r.Args = append(r.Args, routeArg{step, slices.Index(in.Common().Args, holder)})
		}
	case *ssa.BinOp:
	default:
		r.Lost = true
	}
}

func (r router) store(in *ssa.Store) {
	place := in.Addr
	if field, ok := place.(*ssa.FieldAddr); ok {
		if place = field.X; !isContext(in.Val.Type()) {
			r.Lost = true
			return
		}
	}
	if _, local := place.(*ssa.Alloc); !local {
		r.Lost = true
	}
	r.spread(place, in.Block(), in)
}
