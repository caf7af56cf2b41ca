package lock

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// pair reviews two messages. root is where to report what has no position of its own.
func (r *review) pair(p *schema.Pair, root token.Position) {
	at := func(f *schema.Field) token.Position {
		if extra := r.next.fields[f]; extra != nil && extra.pos.IsValid() {
			return extra.pos
		}
		return root
	}
	for _, c := range p.Conflicts {
		if hidden := r.hidden(c.A, c.B, p.B); hidden != nil {
			r.breaks(at(c.B), "give the new field a name of its own with a tag, or tag it `rpc:\""+c.A.Name+"\"` if it takes over the data",
				"field %s was %s, which a new field now hides", p.Path(c.A), strings.Join(r.next.untagged(hidden).Path, "."))
			continue
		}
		fix := "restore the earlier numbers in the lock"
		switch {
		case c.A.Shape() == c.B.Shape():
		case r.foreign(c.B):
			fix = r.keepModule(c.B)
		case p.B.Kind == schema.Struct:
			fix = "keep the old type and add a field of the new one under another name"
		default:
			fix = "keep the old type"
		}
		r.breaks(at(c.B), fix, "%s%s", p.Describe(c, "in the earlier lock", "now"), r.goName(c.B))
	}
	if p.B.Kind == schema.Wrapper {
		return
	}
	for _, f := range p.OnlyB {
		if r.old.messages[p.A.Name].reserves(f.Number) {
			r.breaks(at(f), "give it an unused number in the lock", "field %s has number %d, which belonged to a removed field", p.Path(f), f.Number)
		}
	}
	renames := likelyRenames(p.OnlyA, p.OnlyB, func(a, b *schema.Field) int {
		score := 3 * likeness(a, b)
		if schema.Fold(a.Name) == schema.Fold(b.Name) {
			score += 3
		}
		if p.B.Kind != schema.Union && related(a, b) {
			score++
		}
		return score
	})
	gone, added := slices.Clone(p.OnlyA), slices.Clone(p.OnlyB)
	for _, f := range renames {
		gone = slices.DeleteFunc(gone, func(other *schema.Field) bool { return other == f[0] })
		added = slices.DeleteFunc(added, func(other *schema.Field) bool { return other == f[1] })
		was, is := f[0].Name, f[1].Name
		fix := r.renameFix(p.B.Kind, f[0], f[1])
		if p.B.Kind != schema.Union || !strings.HasSuffix(was, "_pointer") {
			r.renamed(at(f[1]), fix, "field "+p.Path(f[0]), is+r.goName(f[1]), "old and new peers would drop each other's data")
		}
	}
	// An old peer fails on a member that it does not know, so a union loses nothing in silence.
	if p.B.Kind == schema.Union || len(renames) == 0 && len(p.Conflicts) == 0 && r.moves(p, at) {
		return
	}
	if len(gone) > 0 && len(added) > 0 {
		r.replaced(p, gone, added, at(added[0]))
	}
	for _, f := range added {
		r.additions = append(r.additions, addition{p, f, at(f)})
	}
}

// keepModule is all that a user can do about a change in another module's struct.
func (r *review) keepModule(f *schema.Field) string {
	return "stay with the earlier version of the module that declares " + r.next.source(f).Owner
}

func (r *review) foreign(f *schema.Field) bool {
	source := r.next.source(f)
	return source != nil && source.Foreign
}

// replaced reports fields that went while others came. However unlike they are, they may hold the same data.
func (r *review) replaced(p *schema.Pair, gone, added []*schema.Field, pos token.Position) {
	others := func(fields []*schema.Field) string {
		if len(fields) == 1 {
			return ""
		}
		return fmt.Sprintf(" (and %d more)", len(fields)-1)
	}
	fix := "keep the old one beside the new, and remove it in a later release"
	if r.foreign(added[0]) {
		fix = r.keepModule(added[0])
	}
	r.breaks(pos, fix, "field %s%s is gone and %s%s%s is new, so if one replaces the other, old and new peers would drop each other's data",
		p.Path(gone[0]), others(gone), added[0].Name, r.goName(added[0]), others(added))
}

func (r *review) renameFix(kind schema.Kind, was, is *schema.Field) string {
	sameType := was.Shape() == is.Shape()
	fix := "keep the old name with the tag `rpc:\"" + was.Name + "\"`"
	switch directive := fieldDirective(r.next.source(is)); {
	case kind == schema.Params:
		fix = "keep the name " + was.Name + " or its position"
	case kind == schema.Union:
		fix = keepName(was.Name)
	case directive != "" && sameType:
		return "keep the old name with the directive " + directive + " " + was.Name
	case r.foreign(is):
		return r.keepModule(is)
	}
	if !sameType {
		fix += ", and the old type"
	}
	return fix
}

// fieldDirective returns the start of the directive that tags f, if f is another module's and a directive can name it.
func fieldDirective(f *idl.Field) string {
	if f == nil || !f.Foreign || f.Directive == "" {
		return ""
	}
	return "//rpcgen:field " + f.Directive
}

// moves reports data that changed place: into or out of a nested struct, or with its whole type.
func (r *review) moves(p *schema.Pair, at func(*schema.Field) token.Position) (found bool) {
	for _, gone := range p.OnlyA {
		for _, added := range p.OnlyB {
			if holdsLike(structOf(added), gone) || holdsLike(structOf(gone), added) {
				fix := "leave the data where it was (an embedded struct does so)"
				if r.foreign(added) {
					fix = r.keepModule(added)
				}
				r.breaks(at(added), fix, "the data of field %s seems to have moved to %s, so old and new peers would drop it", p.Path(gone), added.Name)
				return true
			}
		}
	}
	replaced := p.B.Kind == schema.Struct && p.A.Name != p.B.Name && len(p.OnlyA) == len(p.A.Fields)
	if found = replaced && len(p.OnlyA) > 0 && len(p.OnlyB) > 0; found {
		r.breaks(at(p.OnlyB[0]), "keep the old type", "%s was a %s and is now a %s, which has none of its fields", p.Place(), p.A.Name, p.B.Name)
	}
	return found
}

// goName returns " (Name)" if the field's Go name is known and is not its schema name.
func (r *review) goName(f *schema.Field) string {
	if source := r.next.source(f); source != nil && source.GoName != "" && source.GoName != f.Name {
		return " (" + source.GoName + " in Go)"
	}
	return ""
}
