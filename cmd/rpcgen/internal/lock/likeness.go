package lock

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// likelyRenames pairs each removed item with the added one that scores best, if any is above zero.
func likelyRenames[T any](removed, added []T, score func(old, next T) int) [][2]T {
	var pairs [][2]T
	added = slices.Clone(added)
	for _, old := range removed {
		best, bestScore := -1, 0
		for i, next := range added {
			if s := score(old, next); s > bestScore {
				best, bestScore = i, s
			}
		}
		if best >= 0 {
			pairs = append(pairs, [2]T{old, added[best]})
			added = slices.Delete(added, best, best+1)
		}
	}
	return pairs
}

// likeness is zero for fields of different types, and grows with what their structs have in common.
func likeness(a, b *schema.Field) int {
	if a.Shape() != b.Shape() {
		return 0
	}
	return structLikeness(a, b)
}

func structLikeness(a, b *schema.Field) int {
	x, y := structOf(a), structOf(b)
	if x == nil || y == nil || len(x.Fields)+len(y.Fields) == 0 {
		return 1
	}
	score := 0
	if x.Name == y.Name {
		score++
	}
	for _, f := range x.Fields {
		if holdsLike(y, f) {
			score++
		}
	}
	return score
}

// holdsLike reports whether m, which may be nil, has a field with the name and type of f.
func holdsLike(m *schema.Message, f *schema.Field) bool {
	return m != nil && slices.ContainsFunc(m.Fields, func(g *schema.Field) bool { return g.Name == f.Name && g.Shape() == f.Shape() })
}

// structOf returns the struct or union that f holds, within any containers, or nil.
func structOf(f *schema.Field) *schema.Message {
	seen := map[*schema.Message]bool{}
	for m := f.Message; m != nil && !seen[m]; m = m.Fields[len(m.Fields)-1].Message {
		if m.Kind != schema.Wrapper || len(m.Fields) == 0 {
			return m
		}
		seen[m] = true
	}
	return nil
}

var pointersAndWidths = regexp.MustCompile(`[*\d]`)

// related reports whether b may be a under another name and type: their names
// share a word, as do timeout_ms and timeout, or their types differ only in
// pointers and widths.
func related(a, b *schema.Field) bool {
	x, y := schema.Fold(a.Name), schema.Fold(b.Name)
	if x == y || x+"s" == y || x == y+"s" {
		return true
	}
	const shortest = 4 // "at", "id" and "is" say nothing
	for word := range strings.SplitSeq(a.Name, "_") {
		if len(word) >= shortest && slices.Contains(strings.Split(b.Name, "_"), word) {
			return true
		}
	}
	outline := func(f *schema.Field) string { return pointersAndWidths.ReplaceAllString(f.Shape(), "") }
	return outline(a) == outline(b) && structLikeness(a, b) > 0
}
