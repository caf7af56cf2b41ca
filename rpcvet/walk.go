package rpcvet

import (
	"slices"
	"strings"
)

// A walker follows a program's calls, knowing whether it is on a loop and which locks it holds.
type walker struct {
	*program
	outcomes map[visit]outcome
	visited  map[*function]bool
}

type visit struct {
	frame  *frame
	onLoop bool
	held   string
}

type state struct {
	onLoop bool
	// held are the locks that are held on every path to here.
	held []string
}

type outcome struct {
	findings []finding
	held     []string
}

func intersect(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(lock string) bool { return !slices.Contains(b, lock) })
}

func without(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(lock string) bool { return slices.Contains(b, lock) })
}

func (w *walker) walk(f *frame, entry state) outcome {
	if len(w.outcomes) > maxVisits && len(entry.held) > 0 {
		return outcome{w.walk(f, state{onLoop: entry.onLoop}).findings, nil}
	}
	key := visit{f, entry.onLoop, strings.Join(entry.held, " ")}
	if known, ok := w.outcomes[key]; ok {
		return known
	}
	w.outcomes[key] = outcome{held: entry.held} // for a recursive call
	w.visited[f.function] = true

	var findings findingSet
	take := func(index int, held []string) []string {
		result := w.step(f, &f.Steps[index], state{entry.onLoop, held})
		if !f.Steps[index].Ignored {
			for _, found := range result.findings {
				findings.add(found.through(f.function, index, w.isOwn[f.function], entry.held))
			}
		}
		return result.held
	}
	exits := make([][]string, len(f.Blocks))
	// A lock whose release is deferred stays held where paths meet.
	var untilReturn []string
	common := func(blocks []int) []string {
		if len(blocks) == 0 {
			return entry.held
		}
		held := exits[blocks[0]]
		for _, b := range blocks[1:] {
			held = slices.DeleteFunc(slices.Concat(held, without(exits[b], held)), func(lock string) bool {
				return !slices.Contains(untilReturn, lock) && (!slices.Contains(held, lock) || !slices.Contains(exits[b], lock))
			})
		}
		return held
	}
	var deferred, returns []int
	for i, b := range f.Blocks {
		exits[i] = common(b.After)
		for index := b.First; index < b.End; index++ {
			if f.Steps[index].Kind == deferStep {
				deferred = append(deferred, index)
				untilReturn = append(untilReturn, without(exits[i], w.step(f, &f.Steps[index], state{entry.onLoop, exits[i]}).held)...)
			} else {
				exits[i] = take(index, exits[i])
			}
		}
		if b.Returns {
			returns = append(returns, i)
		}
	}
	held := common(returns)
	for _, index := range slices.Backward(deferred) {
		held = take(index, held)
	}
	w.outcomes[key] = outcome{findings.all, held}
	return w.outcomes[key]
}

func (w *walker) step(f *frame, s *step, now state) outcome {
	result := outcome{held: now.held}
	blocked := func(what, fix string) {
		if now.onLoop {
			result.findings = []finding{{what: what, fix: fix}}
		}
	}
	switch s.Kind {
	case sendStep:
		if !hasRoom(w.eval(f, s.Target), s.Repeats) {
			blocked("a send on a Go channel", fixSend)
		}
	case receiveStep:
		blocked("a receive from a Go channel", fixReceive)
	case selectStep:
		if !slices.ContainsFunc(s.Args, func(channel valueID) bool { return hasRoom(w.eval(f, channel), s.Repeats) }) {
			blocked("a select without default", fixSelect)
		}
	case goStep:
		result.findings = w.callAny(w.eval(f, s.Target), w.evalEach(f, s.Args), s.Subject, state{}).findings
	default:
		result = w.callAny(w.eval(f, s.Target), w.evalEach(f, s.Args), s.Subject, now)
		result.findings = append(result.findings, w.outgoingLeftovers(f, s)...)
	}
	return result
}

func (w *walker) callAny(targets []*origin, args [][]*origin, subject string, now state) outcome {
	result := outcome{held: now.held}
	for i, c := range w.resolve(targets, args) {
		one := w.call(c, subject, now)
		result.findings = append(result.findings, one.findings...)
		if i > 0 {
			one.held = intersect(result.held, one.held)
		}
		result.held = one.held
	}
	// Whatever the sequence is, a range runs its body.
	for _, body := range argument(args, 0) {
		if f := w.functions[body.value().Name]; f != nil && f.RangeBody && body.value().Kind == funcValue {
			result.findings = append(w.run([]*origin{body}, now), result.findings...)
		}
	}
	return result
}

// run calls functions with arguments that are not known.
func (w *walker) run(functions []*origin, now state) []finding {
	functions = slices.DeleteFunc(slices.Clone(functions), func(t *origin) bool { return t.role == waiter })
	return w.callAny(functions, nil, "", now).findings
}

func (w *walker) call(c call, subject string, now state) outcome {
	result := outcome{held: now.held}
	if subject == "" {
		subject = "a mutex"
	}
	switch fix := w.blocks(c); {
	case c.once != "":
		inside := now.inside(c.once)
		c.once = ""
		result.findings = w.call(c, subject, inside).findings
		return result
	case isOnce(c.name):
		result.findings = w.run(argument(c.args, max(len(c.args)-1, 0)), now.inside(c.name))
		return result
	case locks[c.name]:
		if now.onLoop && !slices.Contains(now.held, subject) {
			result.held = append(slices.Clip(now.held), subject)
		}
		return result
	case unlocks[c.name]:
		result.held = slices.DeleteFunc(slices.Clone(now.held), isMutex) // under another name, it may be any of them
		if i := slices.Index(now.held, subject); i >= 0 {
			result.held = slices.Delete(slices.Clone(now.held), i, i+1)
		}
		return result
	case c.name == serveInTest:
		result.findings = w.callAny(argument(c.args, 1), [][]*origin{nil, argument(c.args, 3), argument(c.args, 2)}, "", now).findings
		return result
	case nodeInterceptors[c.name] != nil:
		for _, interceptor := range w.resolve(argument(c.args, 0), nil) {
			result.findings = append(result.findings, startedBy(label(c.name), nodeInterceptors[c.name](w.program, interceptor))...)
		}
		return result
	case fix != "" && now.onLoop:
		result.findings = []finding{{what: label(c.name), fix: fix}}
		return result
	}
	if f := w.functions[c.name]; f != nil && !f.UsesLoops && !now.onLoop {
		return result // it starts no fiber
	}
	if f := w.enter(c); f != nil && f.Serves != nil {
		result.findings = w.register(c, f.Serves)
	} else if f != nil {
		result = w.walk(f, now)
	} else {
		result.findings = w.callOpaque(c, now)
	}
	return result
}

// callOpaque follows a call by what the tables say of it.
func (w *walker) callOpaque(c call, now state) (findings []finding) {
	if c.waits && len(now.held) > 0 {
		findings = []finding{{what: label(c.name), lock: now.held[len(now.held)-1]}}
	}
	for i, arg := range c.args {
		place := runtimePlaces[c.name]
		if f := w.functions[c.name]; f != nil && slices.Contains(f.OnceParams, i) {
			findings = append(findings, w.run(arg, now.inside(c.name))...)
		} else if callsBack[c.name] || f != nil && slices.Contains(f.CallsParams, i) {
			place = inline
		}
		switch place {
		case inline:
			findings = append(findings, w.run(arg, now)...)
		case beside:
			findings = append(findings, w.run(arg, state{onLoop: now.onLoop})...)
		case onLoop:
			findings = append(findings, startedBy(label(c.name), w.run(arg, state{onLoop: true}))...)
		case elsewhere:
			if c.name == loopPath+".Blocking" {
				findings = append(findings, w.run(arg, state{})...)
			}
		}
	}
	switch c.name {
	case runtimePath + "actor.Supervise":
		findings = append(findings, w.supervised(c, w.field(argument(c.args, 2), runtimePath+"actor.Supervisor.Children"))...)
	case runtimePath + "actor.System.AddChild":
		findings = append(findings, w.supervised(c, argument(c.args, len(c.args)-1))...)
	}
	return findings
}

// supervised follows the Start functions of the children that c hands to a supervisor.
func (w *walker) supervised(c call, children []*origin) []finding {
	return startedBy(label(c.name), w.run(w.field(children, supervisedStart), state{onLoop: true}))
}

// register follows a generated Register function to the handlers, the iterators
// that they return, and the service's interceptors.
func (w *walker) register(c call, methods []string) (findings []finding) {
	implementations, modes := argument(c.args, 1), argument(c.args, 2)
	// With several of each, there is no telling which goes with which.
	now := state{onLoop: hasRole(modes, loopMode) && (len(implementations) == 1 || !hasRole(modes, parallelMode))}
	stream := w.one(origin{role: waiter})
	findings = w.embeddedLeftovers(implementations, methods)
	for _, method := range methods {
		for _, handler := range w.dispatch(implementations, method, nil) {
			findings = slices.Concat(findings, w.handlerEscapes(handler), w.incomingLeftovers(handler))
			if f := w.functions[handler.name]; f != nil && len(f.Params) > 0 {
				for _, param := range f.Params[1:] {
					var arg []*origin
					if f.Values[param].Type == "iter.Seq2" {
						arg = stream
					}
					handler.args = append(handler.args, arg)
				}
			}
			findings = append(findings, w.call(handler, "", now).findings...)
			findings = append(findings, w.callAny(w.result(handler, 0), [][]*origin{stream}, "", now).findings...)
		}
	}
	for _, interceptor := range w.resolve(argument(c.args, 3), nil) {
		findings = slices.Concat(findings, w.handlerEscapes(interceptor), w.incomingLeftovers(interceptor))
	}
	return startedBy(label(c.name), append(findings, w.run(argument(c.args, 3), now)...))
}
