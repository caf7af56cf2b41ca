package lock

import (
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// Protobuf keeps these field numbers for itself.
const firstForbidden, lastForbidden = 19000, 19999

// A numbering carries numbers over from one document to the next.
type numbering struct{ old, next *document }

// number gives the fields of next the numbers they had in old, and fresh ones to the rest.
func number(old, next *document) error {
	n := numbering{old, next}
	ancestors := n.findAncestors()
	var diagnostics idl.Diagnostics
	for _, m := range next.messages {
		if m.schema.Kind == schema.Wrapper || m.schema.Kind == schema.Time || m.schema.Kind == schema.Any {
			continue
		}
		from := ancestors[m.schema]
		if from == nil {
			from = []*message{old.messages[m.name]}
		}
		from = slices.DeleteFunc(from, func(a *message) bool { return a == nil || a.schema.Kind != m.schema.Kind })
		if !n.inherit(m, merge(from)) {
			diagnostics.Addf(m.pos, "message %s has no field numbers left; narrow its reserved ranges in the lock", m.name)
		}
	}
	return diagnostics.Err()
}

// findAncestors follows both documents from the places they share, and returns
// the old messages that each new one stands in for, that of the same name first.
// Messages are matched by where they are used, so that types can be renamed and moved.
func (n numbering) findAncestors() map[*schema.Message][]*message {
	ancestors := map[*schema.Message][]*message{}
	var queue [][2]*schema.Message
	for _, m := range sharedRoots(n.old, n.next) {
		queue = append(queue, [2]*schema.Message{m.old, m.next})
	}
	seen := map[[2]*schema.Message]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		before, after := queue[0][0], queue[0][1]
		place := len(ancestors[after])
		if before.Name == after.Name {
			place = 0
		}
		ancestors[after] = slices.Insert(ancestors[after], place, n.old.messages[before.Name])
		earlier := n.matchFields(before, after)
		for _, f := range after.Fields {
			if was := earlier[f]; was != nil && was.Message != nil && f.Message != nil && was.Shape() == f.Shape() {
				if pair := [2]*schema.Message{was.Message, f.Message}; !seen[pair] {
					seen[pair] = true
					queue = append(queue, pair)
				}
			}
		}
	}
	return ancestors
}

// merge returns a message in which every number of the ancestors is a field or
// reserved. Where they disagree, the earliest of them decides.
func merge(ancestors []*message) *message {
	if len(ancestors) == 1 {
		return ancestors[0]
	}
	merged := &message{schema: new(schema.Message)}
	names, numbers := schema.Names{}, map[int32]bool{}
	for _, a := range ancestors {
		for _, f := range a.schema.Fields {
			switch {
			case numbers[f.Number] || merged.reserves(f.Number):
			case names[f.Name]:
				merged.reserved = append(merged.reserved, span{f.Number, f.Number, f.Name})
			default:
				names[f.Name], numbers[f.Number] = true, true
				merged.schema.Fields = append(merged.schema.Fields, f)
			}
		}
		for _, s := range a.reserved {
			overlaps := func(other span) bool { return other.first <= s.last && s.first <= other.last }
			holds := func(f *schema.Field) bool { return overlaps(span{first: f.Number, last: f.Number}) }
			if !slices.ContainsFunc(merged.reserved, overlaps) && !slices.ContainsFunc(merged.schema.Fields, holds) {
				merged.reserved = append(merged.reserved, s)
			}
		}
	}
	return merged
}

// matchFields returns the field of before that each field of after continues.
func (n numbering) matchFields(before, after *schema.Message) map[*schema.Field]*schema.Field {
	matches := make(map[*schema.Field]*schema.Field, len(after.Fields))
	taken := make(map[*schema.Field]bool, len(before.Fields))
	// match pairs the fields left over that are alone with their key on both sides.
	match := func(oldKey, newKey func(*schema.Field) string) {
		if len(matches) == len(after.Fields) {
			return
		}
		olds, news := map[string][]*schema.Field{}, map[string][]*schema.Field{}
		for _, f := range before.Fields {
			if !taken[f] {
				olds[oldKey(f)] = append(olds[oldKey(f)], f)
			}
		}
		for _, f := range after.Fields {
			if matches[f] == nil {
				news[newKey(f)] = append(news[newKey(f)], f)
			}
		}
		for key, fields := range news {
			if len(fields) == 1 && len(olds[key]) == 1 {
				matches[fields[0]], taken[olds[key][0]] = olds[key][0], true
			}
		}
	}
	name := func(f *schema.Field) string { return f.Name }
	folded := func(f *schema.Field) string { return schema.Fold(f.Name) + " " + f.Shape() }

	match(name, n.lockedNames(before, after))
	match(name, name)
	match(folded, folded)
	if after.Kind == schema.Params {
		for i, f := range after.Fields[:min(len(after.Fields), len(before.Fields))] {
			if matches[f] == nil && !taken[before.Fields[i]] {
				matches[f] = before.Fields[i]
			}
		}
	}
	return matches
}

// lockedNames returns a function that gives a field's name in the old lock, if that was
// a longer one chosen to avoid a clash with a sibling, and otherwise "-". The field keeps that
// name when the sibling is removed, so that it does not inherit the sibling's number.
func (n numbering) lockedNames(before, after *schema.Message) func(*schema.Field) string {
	earlier, current := fieldNames(before), fieldNames(after)
	byPath := map[string]string{}
	for _, was := range before.Fields {
		if path := n.old.path(was); path != "" {
			byPath[path] = was.Name
		}
	}
	return func(f *schema.Field) string {
		if source := n.next.untagged(f); source != nil {
			for _, name := range []string{byPath[n.next.path(f)], schema.Identifier(source.GoName)} {
				if earlier[name] && !current[name] {
					return name
				}
			}
		}
		return "-"
	}
}

// hidden returns the embedded field of after that was locked as was, if the new field f has taken its name.
func (n numbering) hidden(was, f *schema.Field, after *schema.Message) *schema.Field {
	path := n.old.path(was)
	if path == "" || path == n.next.path(f) || n.next.untagged(f) == nil {
		return nil
	}
	for _, other := range after.Fields {
		if n.next.path(other) == path {
			return other
		}
	}
	return nil
}

// inherit numbers the fields of m, and reports whether there were numbers enough.
func (n numbering) inherit(m, ancestor *message) bool {
	matches, lockedName := n.matchFields(ancestor.schema, m.schema), n.lockedNames(ancestor.schema, m.schema)
	kept := map[*schema.Field]bool{}
	for f, was := range matches {
		// A field of a new type takes a new number, so that stored messages are not
		// misread. Parameters are not stored, and peers know them only by number.
		if was.Shape() == f.Shape() && n.hidden(was, f, m.schema) == nil || m.schema.Kind == schema.Params {
			f.Number, kept[was] = was.Number, true
		}
		if was.Name == lockedName(f) {
			f.Name = was.Name
		}
	}
	m.reserved = slices.Clone(ancestor.reserved)
	var highest int32
	for _, was := range ancestor.schema.Fields {
		highest = max(highest, was.Number)
		if !kept[was] {
			m.reserved = append(m.reserved, span{was.Number, was.Number, was.Name})
		}
	}
	slices.SortFunc(m.reserved, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	blocked := append(slices.Clone(m.reserved), span{first: firstForbidden, last: lastForbidden})
	slices.SortFunc(blocked, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, f := range m.schema.Fields {
		if f.Number != 0 {
			continue
		}
		for highest++; len(blocked) > 0 && blocked[0].first <= highest; blocked = blocked[1:] {
			highest = max(highest, blocked[0].last+1)
		}
		if f.Number = highest; highest >= schema.EmptyNumber {
			return false
		}
	}
	return true
}
