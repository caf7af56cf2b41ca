package rpcvet

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An escape is a place where a context goes to a goroutine that nothing has waited for yet.
type escape struct {
	// Starter names what starts the goroutine. It is empty for a call through an
	// interface or a function value, which only the whole program can resolve.
	Starter string
	// Function and Where are the place, and Path the calls that lead there.
	Function, Where string
	Path            []string
	// Signals are the goroutine's.
	Signals []join
	// Of an unresolved call: its step, the argument that is the context, and what the callers wait for afterwards.
	Step, Arg int
	Waits     []join

	// pos is the place of the package under analysis that is nearest to the goroutine.
	pos token.Pos
}

// starter names what starts a goroutine in an instruction, if anything does.
func starter(in ssa.Instruction) string {
	switch in := in.(type) {
	case *ssa.Go:
		return "a go statement"
	case *ssa.Call:
		callee := in.Call.StaticCallee()
		if callee == nil {
			return ""
		}
		if method := callee.Name(); method != "AfterFunc" && method != "Go" && method != "TryGo" {
			return ""
		}
		name, group := functionName(callee), callee.Signature.Recv()
		if name == "time.AfterFunc" || group != nil && hasMethod(group.Type(), "Wait") && !isRuntime(name) {
			return label(name)
		}
	}
	return ""
}

func (f *flow) escapeAt(in ssa.Instruction) escape {
	return escape{Function: functionName(in.Parent()), Where: where(f.fset.Position(in.Pos())), pos: in.Pos()}
}

// start notes that a call starts a goroutine with the context.
func (f *flow) start(call ssa.CallInstruction) {
	e := f.escapeAt(call)
	e.Starter, e.Signals = starter(call), f.joinsAt(call).Signals
	f.keep(call, []escape{e})
}

// send notes that the context goes to whatever goroutine reads a channel.
func (f *flow) send(in ssa.Instruction) {
	e := f.escapeAt(in)
	e.Starter, e.Signals, f.Needs = "a send on a channel", anyJoin, true
	f.keep(in, []escape{e})
}

func (f *flow) indirect(call ssa.CallInstruction, arg int) []escape {
	b := f.builders[call.Parent()]
	if b == nil {
		return nil
	}
	step, ok := b.steps[call]
	if !ok {
		return nil
	}
	e := f.escapeAt(call)
	e.Step, e.Arg = step, arg
	return []escape{e}
}

// inherit takes on the escapes of a function that an instruction calls or makes. Its source may be nil.
func (f *flow) inherit(in ssa.Instruction, source *ssa.Function, escapes []escape) {
	escapes = slices.Clone(escapes)
	for i := range escapes {
		e := &escapes[i]
		if source != nil {
			e.Path = slices.Concat([]string{label(functionName(source))}, e.Path)
		} else if call := in.(ssa.CallInstruction); call.Common().StaticCallee() != nil {
			e.Path, e.pos = slices.Concat([]string{label(calleeName(call))}, e.Path), in.Pos()
		}
	}
	f.keep(in, escapes)
}

// keep adds those of an instruction's escapes that its function does not wait for.
func (f *flow) keep(in ssa.Instruction, escapes []escape) {
	if len(escapes) == 0 || f.ignored.has(f.fset.Position(in.Pos())) {
		return
	}
	waits := f.waitsAfter(in)
	for _, e := range escapes {
		known := slices.ContainsFunc(f.Escapes, func(other escape) bool {
			return other.Function == e.Function && other.Where == e.Where && other.Starter == e.Starter
		})
		switch {
		case known || awaited(e.Signals, waits):
		case e.Starter != "":
			f.Escapes = append(f.Escapes, e)
		case len(f.Escapes) < maxForeign:
			e.Waits = union(e.Waits, waits)
			f.Escapes = append(f.Escapes, e)
		}
	}
}

// handlerEscapes returns the findings for the context of a handler or interceptor, whose
// only argument so far is its receiver.
func (w *walker) handlerEscapes(handler call) (findings []finding) {
	type entry struct {
		function string
		param    int
	}
	seen := map[entry]bool{}
	var follow func(c call, param int, via escape)
	follow = func(c call, param int, via escape) {
		callee := w.enter(c)
		if callee == nil || seen[entry{c.name, param}] {
			return
		}
		seen[entry{c.name, param}] = true
		for _, e := range callee.Contexts[param].Escapes {
			e.Path, e.Waits = slices.Concat(via.Path, []string{callee.Label}, e.Path), union(e.Waits, via.Waits)
			if !w.isOwn[callee.function] {
				e.pos = via.pos
			}
			if e.Starter != "" {
				if !awaited(e.Signals, e.Waits) {
					findings = append(findings, e.finding(handler.name))
				}
				continue
			}
			in := callee
			if e.Function != c.name {
				in = w.anyCall(w.functions[e.Function])
			}
			s := in.Steps[e.Step]
			for _, next := range w.resolve(w.eval(in, s.Target), w.evalEach(in, s.Args)) {
				follow(next, e.Arg+len(next.args)-len(s.Args), e)
			}
		}
	}
	follow(handler, len(handler.args), escape{})
	return findings
}

func (e escape) finding(handler string) finding {
	f := finding{what: e.Starter, escapes: true, where: e.Where, pos: e.pos, culprit: stepID{function: e.Function + " " + e.Where}, entry: stepID{function: handler}}
	for _, name := range slices.Backward(e.Path) {
		f.path = &hop{name, f.path}
	}
	return f
}
