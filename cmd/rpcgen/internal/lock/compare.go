package lock

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A review looks for the changes that old peers or stored messages would not
// survive. Beyond the conflicts that peers notice themselves, those are renames,
// which look to a peer like one thing removed and another added.
type review struct {
	numbering
	accept      string // how to accept a breaking change
	removals    bool   // whether every removal of a service, method or stored message counts
	additions   []addition
	diagnostics idl.Diagnostics
}

func (r *review) run() error {
	old, next := r.old, r.next
	if old.pkg != next.pkg && len(old.services)+len(old.errors) > 0 {
		r.breaks(next.pos, "keep the old name", "the package was %s and is now %s, which renames all its services and errors", old.pkg, next.pkg)
	}
	r.services()
	r.errors()
	r.codecs()
	var c schema.Comparison
	for _, m := range sharedRoots(old, next) {
		c.Add(m.place, m.old, m.next)
		for pair := range c.Pairs() {
			r.pair(pair, m.pos)
		}
	}
	r.erasures()
	return r.diagnostics.Err()
}

func (r *review) breaks(pos token.Position, fix, format string, args ...any) {
	r.diagnostics.Addf(pos, "breaking change: %s; %s, or %s", fmt.Sprintf(format, args...), fix, r.accept)
}

func (r *review) renamed(pos token.Position, fix, was, is, harm string) {
	r.diagnostics.Addf(pos, "possible rename: %s is gone and %s is new, so %s; if it is a rename, %s; if not, %s", was, is, harm, fix, r.accept)
}

func keepName(name string) string { return "put //rpcgen:name " + name + " above it" }

func (r *review) services() {
	services := matchNames(r.old.services, r.next.services)
	reviewRemovals(r, r.next.pos, "service ", services, func(a, b *service) int { return len(matchNames(a.methods, b.methods).kept) })
	for _, s := range services.kept {
		methods := matchNames(s[0].methods, s[1].methods)
		reviewRemovals(r, s[1].pos, "method "+s[0].name+".", methods, methodLikeness)
		for _, m := range methods.kept {
			if was, is := m[0].signature.Shape(), m[1].signature.Shape(); was != is {
				r.breaks(m[1].pos, "add a method under a new name instead", "method %s.%s was %s and is now %s", s[1].name, m[1].name, was, is)
			}
		}
	}
}

// reviewRemovals reports the services or methods that are gone from the package or service at pos.
func reviewRemovals[T named](r *review, pos token.Position, prefix string, m matching[T], score func(old, next T) int) {
	renamed := schema.Names{}
	for _, pair := range likelyRenames(m.removed, m.added, score) {
		was, is := pair[0].base(), pair[1].base()
		renamed[was.name] = true
		r.renamed(is.pos, keepName(was.name), prefix+was.name, is.name, "calls between old and new peers would fail")
	}
	for _, gone := range m.removed {
		if name := gone.base().name; r.removals && !renamed[name] {
			r.breaks(pos, "keep it until they are gone", "%s%s is removed, and callers built from the earlier lock still use it", prefix, name)
		}
	}
}

// methodLikeness is above zero for methods that take and return the same types.
func methodLikeness(a, b *method) int {
	if a.signature.Shape() != b.signature.Shape() || a.signature.Details != b.signature.Details {
		return 0
	}
	for part, x := range a.signature.Bodies {
		if x != nil && !slices.EqualFunc(x.Fields, b.signature.Bodies[part].Fields, func(f, g *schema.Field) bool { return likeness(f, g) > 0 }) {
			return 0
		}
	}
	return 1
}

func (r *review) errors() {
	errors := matchNames(r.old.errors, r.next.errors)
	score := func(a, b *root) int {
		switch {
		case a.body != nil && b.body != nil:
			return likeness(a.body, b.body)
		case a.body == b.body:
			return 1
		}
		return 0
	}
	for _, e := range likelyRenames(errors.removed, errors.added, score) {
		was, is := strings.TrimPrefix(e[0].name, "*"), strings.TrimPrefix(e[1].name, "*")
		r.renamed(e[1].pos, keepName(was), "error "+was, is, "old and new peers would not recognise each other's error")
	}
	for _, e := range errors.kept {
		if (e[0].body == nil) != (e[1].body == nil) {
			r.breaks(e[1].pos, "give the new one another name", "error %s changed between a variable and a type", e[1].name)
		}
	}
}

// codecs reports the stored messages that are gone. If such a type is marked again, it
// is numbered afresh, and old bytes would be misread with no schema check to catch that.
func (r *review) codecs() {
	for _, gone := range matchCodecs(r.old, r.next).removed {
		if r.removals || r.old.hasHistory(gone) {
			r.breaks(gone.pos, "if it has moved to another package, keep its codec here by marking an alias",
				"stored message %s is removed, and what was stored can be read only with this lock's numbers", gone.name)
		}
	}
}

// hasHistory reports whether a new lock would number what root reaches in another way.
func (d *document) hasHistory(root *root) bool {
	for _, m := range schema.Reachable(root.body.Message) {
		if locked := d.messages[m.Name]; locked != nil && len(locked.reserved) > 0 {
			return true
		}
		for i, f := range m.Fields {
			if int(f.Number) != i+1 {
				return true
			}
		}
	}
	return false
}
