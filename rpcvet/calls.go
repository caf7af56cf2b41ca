package rpcvet

import "slices"

// A call is one place that a call in the source may go. A receiver is its first argument.
type call struct {
	name    string
	args    [][]*origin
	closure *origin
	waits   bool
	once    string
	// assumed marks a stub that stands for a value of which nothing is known.
	assumed bool
}

// streamName stands for a function that is known only to wait on the loop.
const streamName = "a stream"

func (p *program) resolve(targets []*origin, args [][]*origin) (calls []call) {
	for _, target := range targets {
		first := len(calls)
		switch v := target.value(); {
		case target.role == waiter:
			calls = append(calls, call{name: streamName, args: args, waits: true})
		case v.Kind == funcValue && len(v.From) > 0:
			calls = append(calls, call{name: v.Name, args: args, closure: target})
		case v.Kind == funcValue:
			calls = append(calls, call{name: v.Name, args: args, waits: v.Waits})
		case v.Kind == methodValue:
			receivers := p.evalAny(target.frame, v.From)
			_, method := cutLast(v.Name)
			var found []call
			if !v.Waits {
				found = p.dispatch(receivers, method, args)
			}
			if len(found) == 0 {
				found = []call{{name: v.Name, args: slices.Insert(slices.Clone(args), 0, receivers), waits: v.Waits}}
			}
			// If nothing is known of the value in a service's interface, assume that it is the sync stub.
			if owner, _ := cutLast(v.Name); len(found) == 1 && found[0].name == v.Name {
				if stub := p.functions[owner+"Client."+method]; stub != nil && stub.Generated {
					found[0].name, found[0].assumed = stub.Name, true
				}
			}
			calls = append(calls, found...)
		}
		for i := first; i < len(calls); i++ {
			calls[i].once = target.once
		}
	}
	return calls
}

func (p *program) dispatch(receivers []*origin, method string, args [][]*origin) (calls []call) {
	// Embedded values join the list, each once, since wrappers may wrap each other.
	for i := 0; i < len(receivers); i++ {
		receiver := receivers[i]
		name, self := receiver.typ+"."+method, []*origin{receiver}
		if v := receiver.value(); v.Kind == boxedValue {
			self = p.evalAny(receiver.frame, v.From)
		}
		if promoted, ok := p.promoted[name]; ok {
			embedded := p.field(self, promoted.Field)
			if len(embedded) == 0 {
				embedded = p.one(origin{typ: promoted.FieldType})
			}
			receivers = merge(receivers, embedded)
		} else if receiver.typ != "" {
			calls = append(calls, call{name: name, args: slices.Insert(slices.Clone(args), 0, self), waits: isRuntime(name) && (method == "Await" || waitsAnyway[name])})
		}
	}
	return calls
}

// enter returns the frame of a call, or nil if its code is not known or the tables describe it better.
func (p *program) enter(c call) *frame {
	f := p.functions[c.name]
	if f == nil || f.Values == nil || blockers[c.name] != "" || runtimePlaces[c.name] != elsewhere || c.waits && !f.Generated {
		return nil
	}
	return p.frame(frame{function: f, args: c.args, closure: c.closure})
}

func (p *program) result(c call, index int) []*origin {
	switch {
	case c.name == rpcPath+".On":
		return p.one(origin{role: loopMode})
	case returnsWaiter[c.name]:
		return p.one(origin{role: waiter})
	case onceMakers[c.name]:
		return p.asOnce(c.name, argument(c.args, 0))
	case wrappers[c.name] && index == 0:
		return argument(c.args, 0)
	}
	if f := p.enter(c); f != nil && index < len(f.Results) {
		return p.evalAny(f, f.Results[index])
	}
	return nil
}

// blocks returns the fix for a call that blocks, and else "".
func (p *program) blocks(c call) string {
	first := argument(c.args, 0)
	method := copiers[c.name]
	if renderers[c.name] {
		first, method = argument(c.args, 1), "Write"
	}
	if method != "" {
		inner := p.dispatch(first, method, nil)
		if owner, _ := cutLast(c.name); owner == "io" && method == "Write" {
			inner = append(inner, p.dispatch(argument(c.args, 1), "Read", nil)...)
		}
		if slices.ContainsFunc(inner, func(c call) bool { return blockers[c.name] != "" }) {
			return fixIO
		}
		return ""
	}
	if len(first) > 0 && !slices.ContainsFunc(first, func(t *origin) bool { return t.role != console }) {
		return ""
	}
	if f := p.functions[c.name]; f != nil && f.Blocker != "" && blockers[c.name] == "" {
		return "it waits for " + f.Blocker + "; " + fixIO
	}
	return blockers[c.name]
}
