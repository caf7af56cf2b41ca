package rpcvet

import (
	"go/token"
	"slices"
)

// A trail joins routes, to follow one context through the whole program.
type trail struct {
	*program
	// replacedBy names a function whose result no longer has the value of interest.
	replacedBy string
	ends       []trailEnd
	// lost says that the context also goes where it is not followed.
	lost     bool
	returned map[trailKey]bool
}

type trailKey struct {
	frame *frame
	route *route
}

// A trailEnd is a call that gets the context, of a stub or of a function whose code is not known.
type trailEnd struct {
	name string
	stub bool
	// derives says that the call returns a context, which the trail follows.
	derives bool
	in      *function
	step    int
	approach
}

// An approach is the functions on the way to a step, and the last step among them in the package under analysis.
type approach struct {
	path []string
	pos  token.Pos
}

func (a approach) into(f *function) approach {
	if !f.RangeBody {
		a.path = append(slices.Clip(a.path), f.Label)
	}
	return a
}

func (p *program) newTrail(replacedBy string) *trail {
	return &trail{program: p, replacedBy: replacedBy, returned: map[trailKey]bool{}}
}

// follow reports whether f returns the context.
func (t *trail) follow(f *frame, r *route, via approach) bool {
	if r == nil {
		t.lost = true
		return false
	}
	key := trailKey{f, r}
	if returned, ok := t.returned[key]; ok {
		return returned
	}
	returned := r.Returned
	t.returned[key], t.lost = returned, t.lost || r.Lost
	for _, capture := range r.Captures {
		closures := t.eval(f, capture.Closure)
		inner := t.functions[f.Values[capture.Closure].Name]
		// The result of a closure is not followed.
		if inner == nil || len(closures) == 0 || t.follow(t.frame(frame{function: inner, closure: closures[0]}), inner.CapturedRoutes[capture.Index], via.into(inner)) {
			t.lost = true
		}
	}
	for _, arg := range r.Args {
		if result := f.Steps[arg.Step].Result; t.pass(f, arg, via) && result != nil {
			returned = t.follow(f, result, via) || returned
		}
	}
	t.returned[key] = returned
	return returned
}

// pass follows the context into a call, and reports whether the result holds it.
func (t *trail) pass(f *frame, arg routeArg, via approach) (returned bool) {
	s := &f.Steps[arg.Step]
	calls := t.resolve(t.eval(f, s.Target), t.evalEach(f, s.Args))
	if len(calls) == 0 || s.Ignored {
		t.lost = true
		return false
	}
	if t.isOwn[f.function] {
		via.pos = s.pos
	}
	for _, c := range calls {
		callee := t.enter(c)
		if callee != nil && !callee.Generated {
			returned = t.follow(callee, callee.ParamRoutes[arg.Index+len(c.args)-len(s.Args)], via.into(callee.function)) || returned
			continue
		}
		derives := s.Result != nil && !s.Result.InStruct
		t.ends = append(t.ends, trailEnd{name: c.name, stub: callee != nil && !c.assumed, derives: derives, in: f.function, step: arg.Step, approach: via})
		returned = returned || derives && c.name != t.replacedBy
	}
	return returned
}

// enterWith follows the context that a handler or an interceptor gets, after its receiver.
func (t *trail) enterWith(c call) {
	if f := t.enter(c); f != nil {
		t.follow(f, f.ParamRoutes[len(c.args)], approach{}.into(f.function))
	}
}

func (e trailEnd) finding(message string) finding {
	f := finding{what: label(e.name), leftover: message, where: e.in.Steps[e.step].Where}
	for _, name := range slices.Backward(e.path) {
		f.path = &hop{name, f.path}
	}
	return f
}
