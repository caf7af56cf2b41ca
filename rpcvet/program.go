package rpcvet

import (
	"encoding/binary"
	"go/token"
	"slices"
)

// Bounds that keep the work in step with the size of the program.
const (
	maxFrames      = 256    // calls of one function that are told apart
	maxTotalFrames = 20_000 // after which that is only minFrames
	minFrames      = 4
	maxVisits      = 100_000 // after which locks are not followed into calls
	maxOrigins     = 32      // that one value may be
)

// A program is a package and all that it depends on. It works out on demand what
// each value may be, separately for each call of a function with other arguments.
type program struct {
	own       *outline
	isOwn     map[*function]bool
	functions map[string]*function
	promoted  map[string]promotion
	reported  map[string]bool
	stores    map[string][]site[store]
	callers   map[string][]site[step]
	// embeddings are by the type that embeds.
	embeddings   map[string][]embedding
	interceptors []*function
	// grpcServices are the calls that give a service to a gRPC server.
	grpcServices []site[step]

	origins     map[origin]*origin
	frames      map[frameKey]*frame
	frameCount  map[*function]int
	stored      map[storeQuery][]*origin
	intercepted map[string]bool
}

type site[T any] struct {
	in *function
	at *T
}

type storeQuery struct {
	name         string
	initializers bool
}

// An origin is something that a value may be when the program runs: a function, a struct
// or channel made at some place, or just a type or role. Equal origins share one pointer.
type origin struct {
	// frame and id are the value that made it, if that is known.
	frame *frame
	id    valueID
	typ   string
	role  role
	// once names what has wrapped a function, such as sync.OnceValue.
	once string

	capacity         int
	lasting, inField bool

	serial uint64
}

type role uint8

const (
	loopMode role = iota + 1
	parallelMode
	console // standard output or error
	waiter  // a function that may suspend a fiber, such as a stream
)

var globalRoles = map[string]role{
	rpcPath + ".OnLoop": loopMode, rpcPath + ".Parallel": parallelMode, "os.Stdout": console, "os.Stderr": console,
}

func (t *origin) value() value {
	if t.frame == nil {
		return value{}
	}
	return t.frame.Values[t.id]
}

// A frame is a function with what is known of its arguments.
type frame struct {
	*function
	args    [][]*origin
	closure *origin
	// anyCaller takes the arguments from all the calls in the program.
	anyCaller bool
	values    map[valueID][]*origin
}

func newProgram(own *outline, known []*outline) *program {
	p := &program{
		own: own, isOwn: map[*function]bool{}, functions: map[string]*function{}, promoted: map[string]promotion{},
		reported: map[string]bool{}, stores: map[string][]site[store]{}, callers: map[string][]site[step]{},
		origins: map[origin]*origin{}, frames: map[frameKey]*frame{}, frameCount: map[*function]int{}, stored: map[storeQuery][]*origin{},
		embeddings: map[string][]embedding{}, intercepted: map[string]bool{},
	}
	all := append(slices.Clip(known), own)
	for _, o := range all {
		for _, f := range o.Functions {
			p.functions[f.Name], p.isOwn[f] = f, o == own
		}
	}
	for _, o := range all {
		for _, promoted := range o.Promoted {
			p.promoted[promoted.Method] = promoted
		}
		for _, e := range o.Embedded {
			if o != own {
				e.pos = token.NoPos
			}
			p.embeddings[e.Type] = append(p.embeddings[e.Type], e)
		}
		for _, id := range o.Reported {
			p.reported[id] = true
		}
		for _, f := range o.Functions {
			if slices.ContainsFunc(f.Params, func(param valueID) bool { return f.Values[param].Type == callInfoType }) {
				p.interceptors = append(p.interceptors, f)
			}
			for i, s := range f.Stores {
				p.stores[s.Name] = append(p.stores[s.Name], site[store]{f, &f.Stores[i]})
			}
			for i, s := range f.Steps {
				if p.registersWithGRPC(f, s) {
					p.grpcServices = append(p.grpcServices, site[step]{f, &f.Steps[i]})
				}
				if callee := f.Values[s.Target]; callee.Kind == funcValue {
					p.callers[callee.Name] = append(p.callers[callee.Name], site[step]{f, &f.Steps[i]})
				}
			}
		}
	}
	return p
}

func (p *program) one(t origin) []*origin {
	if p.origins[t] == nil {
		numbered := t
		numbered.serial = uint64(len(p.origins))
		p.origins[t] = &numbered
	}
	return []*origin{p.origins[t]}
}

func merge(into, more []*origin) []*origin {
	for _, t := range more {
		if len(into) < maxOrigins && !slices.Contains(into, t) {
			into = append(slices.Clip(into), t)
		}
	}
	return into
}

func argument(args [][]*origin, i int) []*origin {
	if i < len(args) {
		return args[i]
	}
	return nil
}

func hasRole(origins []*origin, r role) bool {
	return slices.ContainsFunc(origins, func(t *origin) bool { return t.role == r })
}

type frameKey struct {
	function  *function
	closure   *origin
	anyCaller bool
	args      string
}

func (p *program) frame(want frame) *frame {
	var args []byte
	for _, arg := range want.args {
		args = append(args, byte(len(arg)))
		for _, t := range arg {
			args = binary.AppendUvarint(args, t.serial)
		}
	}
	key := frameKey{want.function, want.closure, want.anyCaller, string(args)}
	if f := p.frames[key]; f != nil {
		return f
	}
	limit := maxFrames
	if len(p.frames) > maxTotalFrames {
		limit = minFrames
	}
	// Stubs are exempt: they are called from everywhere, and cannot recurse.
	if p.frameCount[want.function] >= limit && !want.Generated && (want.args != nil || want.closure != nil) {
		return p.frame(frame{function: want.function})
	}
	p.frameCount[want.function]++
	f := &frame{want.function, want.args, want.closure, want.anyCaller, map[valueID][]*origin{}}
	p.frames[key] = f
	return f
}

func (p *program) anyCall(f *function) *frame { return p.frame(frame{function: f, anyCaller: true}) }

// eval returns what a value may be. A cycle adds nothing.
func (p *program) eval(f *frame, id valueID) []*origin {
	if origins, ok := f.values[id]; ok || id == 0 {
		return origins
	}
	f.values[id] = nil
	v := f.Values[id]
	origins := p.derive(f, id)
	if len(origins) == 0 && v.Type != "" {
		origins = p.one(origin{typ: v.Type})
	}
	if len(origins) == 0 && v.Lasting {
		origins = p.one(origin{lasting: true})
	}
	if v.Lasting || v.Kind == fieldValue {
		origins = slices.Clone(origins)
		for i, t := range origins {
			if t.capacity != 0 {
				origins[i] = p.one(origin{capacity: t.capacity, inField: true, lasting: t.lasting || v.Lasting || v.Kind == fieldValue && t.capacity > 1})[0]
			}
		}
	}
	f.values[id] = origins
	return origins
}

func (p *program) evalAny(f *frame, ids []valueID) (origins []*origin) {
	for _, id := range ids {
		origins = merge(origins, p.eval(f, id))
	}
	return origins
}

func (p *program) evalEach(f *frame, ids []valueID) (args [][]*origin) {
	for _, id := range ids {
		args = append(args, p.eval(f, id))
	}
	return args
}

func (p *program) derive(f *frame, id valueID) (origins []*origin) {
	switch v := f.Values[id]; v.Kind {
	case paramValue:
		if !f.anyCaller {
			return argument(f.args, v.Index)
		}
		for _, call := range p.callers[f.Name] {
			if v.Index < len(call.at.Args) {
				origins = merge(origins, p.eval(p.anyCall(call.in), call.at.Args[v.Index]))
			}
		}
		return origins
	case capturedValue:
		if f.closure != nil {
			return p.eval(f.closure.frame, f.closure.value().From[v.Index])
		}
		if parent := p.functions[f.Parent]; f.Closure != 0 {
			return p.eval(p.frame(frame{function: parent, anyCaller: f.anyCaller}), parent.Values[f.Closure].From[v.Index])
		}
		return nil
	case funcValue, methodValue, boxedValue:
		return p.one(origin{frame: f, id: id, typ: v.Type})
	case objectValue:
		copied := merge(p.evalAny(f, v.From), p.storedIn(v.Name, true))
		if len(copied) > 0 && !slices.ContainsFunc(f.Stores, func(s store) bool { return s.Object == id }) {
			return copied
		}
		return merge(p.one(origin{frame: f, id: id, typ: v.Type}), copied)
	case channelValue:
		return p.one(origin{capacity: v.Index})
	case fieldValue:
		return p.field(p.evalAny(f, v.From), v.Name)
	case variableValue:
		if role := globalRoles[v.Name]; role != 0 {
			return p.one(origin{role: role})
		}
		return merge(p.evalAny(f, v.From), p.storedIn(v.Name, true))
	case resultValue:
		s := f.Steps[v.Step]
		for _, c := range p.resolve(p.eval(f, s.Target), p.evalEach(f, s.Args)) {
			origins = merge(origins, p.result(c, v.Index))
		}
		return origins
	default:
		return p.evalAny(f, v.From)
	}
}

// field returns what a field may hold: what the owner was made with, and what
// anything stores there later. If the owner is unknown, any may be it.
func (p *program) field(owners []*origin, name string) (origins []*origin) {
	unknown := len(owners) == 0
	for _, owner := range owners {
		if owner.value().Kind != objectValue {
			unknown = true
			continue
		}
		for _, s := range owner.frame.Stores {
			if s.Object == owner.id && s.Name == name {
				origins = merge(origins, p.eval(owner.frame, s.Value))
			}
		}
	}
	return merge(origins, p.storedIn(name, unknown))
}

func (p *program) storedIn(name string, initializers bool) []*origin {
	query := storeQuery{name, initializers}
	origins, ok := p.stored[query]
	if ok {
		return origins
	}
	p.stored[query] = nil
	for _, s := range p.stores[name] {
		if initializers || s.at.Object == 0 {
			origins = merge(origins, p.eval(p.anyCall(s.in), s.at.Value))
		}
	}
	p.stored[query] = origins
	return origins
}
