package lock

import (
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// An addition is a field that the old side of a pair lacks.
type addition struct {
	pair  *schema.Pair
	field *schema.Field
	pos   token.Position
}

// A direction says which way a struct is sent. An old program can erase a new field
// only if it both receives the struct and sends it.
type direction uint8

const (
	inRequests direction = 1 << iota
	inResponses
	bothWays = inRequests | inResponses
)

// directions returns which way each message of d is sent. A stored message counts as going both ways.
func (d *document) directions() map[*schema.Message]direction {
	ways := map[*schema.Message]direction{}
	roots := map[direction][]*schema.Message{}
	for _, s := range d.services {
		for _, m := range s.methods {
			bodies := m.signature.Bodies
			roots[inRequests] = append(roots[inRequests], bodies[schema.Request], bodies[schema.In])
			roots[inResponses] = append(roots[inResponses], bodies[schema.Response], bodies[schema.Out])
		}
	}
	for _, e := range d.errors {
		roots[inResponses] = append(roots[inResponses], e.message())
	}
	for _, c := range d.codecs {
		roots[bothWays] = append(roots[bothWays], c.message())
	}
	for way, messages := range roots {
		for _, m := range schema.Reachable(messages...) {
			ways[m] |= way
		}
	}
	return ways
}

// declaration names the Go field behind a, which is the same in all the structs that embed its own.
func (r *review) declaration(a addition) string {
	if source := r.next.source(a.field); source != nil {
		return source.Owner + "." + source.GoName
	}
	if steps := strings.Split(r.next.path(a.field), "_"); len(steps) > 1 {
		return steps[len(steps)-2] + "." + a.field.Name
	}
	return a.pair.B.Name + "." + a.field.Name
}

// erasures reports each new field that an old program would drop from a value
// which it gets and puts back, unless a tag says what should happen.
func (r *review) erasures() {
	const maxForeign = 10 // an upgrade of a dependency may add hundreds
	directions, ways := r.old.directions(), map[string]direction{}
	additions := slices.DeleteFunc(r.additions, func(a addition) bool { return a.pair.A.Kind != schema.Struct })
	for _, a := range additions {
		ways[r.declaration(a)] |= directions[a.pair.A]
	}
	foreign := 0
	for _, a := range additions {
		name, extra := r.declaration(a), r.next.fields[a.field]
		if ways[name] != bothWays || !r.old.messages[a.pair.A.Name].dropsUnknown || extra.critical || extra.mayBeLost() {
			continue
		}
		delete(ways, name)
		if source := r.next.source(a.field); source == nil || source.Foreign { // a lock does not say whose a field is
			if foreign++; foreign > maxForeign {
				continue
			}
		}
		r.breaks(a.pos, r.erasureFix(a.field), "field %s%s is new, and an old program that gets or loads the struct and puts it back would erase it",
			a.pair.Path(a.field), r.goName(a.field))
	}
	if foreign > maxForeign {
		r.diagnostics.Addf(token.Position{}, "old programs would erase %d new fields, of which %d are shown; if the rest are safe to lose, %s",
			foreign, maxForeign, r.accept)
	}
}

func (r *review) erasureFix(f *schema.Field) string {
	const choice = " to make such a program refuse a value that has it set, or %s if it is safe to lose"
	source := r.next.source(f)
	if directive := fieldDirective(source); directive != "" {
		return fmt.Sprintf("write `%s ,critical` in this package"+choice, directive, "`"+directive+" ,optional`")
	}
	if r.foreign(f) {
		return r.keepModule(f)
	}
	name, elsewhere := "", ""
	if source == nil {
		elsewhere = " (//rpcgen:field tags a field of another module)"
	} else if source.Pinned {
		name = f.Name
	}
	return fmt.Sprintf("tag it `rpc:\"%s,critical\"`"+choice, name, "`rpc:\""+name+",optional\"`") + elsewhere
}

// keepCall finds where stubs keep a struct's unknown fields. The last argument ends in the message's name.
var keepCall = regexp.MustCompile(`\.ReadUnknown\(.*\.(\w+)"\)`)

// noteKeepers marks the structs whose stubs keep unknown fields, because the first release's locks do not record that.
func (d *document) noteKeepers(stubs []byte) {
	for _, call := range keepCall.FindAllSubmatch(stubs, -1) {
		if m := d.messages[string(call[1])]; m != nil {
			m.dropsUnknown = false
		}
	}
}
