package lock

import (
	"go/token"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A document is the content of a lock, read from its text or lowered from the model.
type document struct {
	pkg      string
	pos      token.Position
	services []*service
	errors   []*root
	codecs   []*root

	messages map[string]*message // by name
	fields   map[*schema.Field]*field
}

func newDocument(pkg string) *document {
	return &document{pkg: pkg, messages: map[string]*message{}, fields: map[*schema.Field]*field{}}
}

// An item is what all the named parts of a document have.
type item struct {
	name string
	doc  string
	pos  token.Position
}

func (i *item) base() *item { return i }

type service struct {
	item
	methods []*method
}

type method struct {
	item
	signature  schema.Signature
	idempotent bool
}

// A root is a marked error or a stored message.
type root struct {
	item
	body *schema.Field // nil for an error variable
}

// message returns a message that holds r's body, so that roots can be compared.
func (r *root) message() *schema.Message {
	m := &schema.Message{Kind: schema.Wrapper}
	if r.body != nil {
		m.Fields = []*schema.Field{r.body}
	}
	return m
}

func newBody(m *schema.Message, detail string) *schema.Field {
	return &schema.Field{Number: 1, Label: schema.Single, Type: schema.Nested, Message: m, Detail: detail}
}

type message struct {
	item
	schema   *schema.Message
	reserved []span
	nullable bool // some pointer to it can be nil
}

// A span is a range of reserved numbers.
type span struct {
	first, last int32
	was         string // the field that had the number, if known
}

func (m *message) reserves(number int32) bool {
	return slices.ContainsFunc(m.reserved, func(s span) bool { return s.first <= number && number <= s.last })
}

// A field holds what a lock says of a field beyond its schema.
type field struct {
	doc      string
	pos      token.Position
	critical bool
	imported *idl.ProtoMessage // a well-known type, declared by name
	path     string            // as read from a lock; see goPath
	model    []*idl.Field      // the field in each generated file
}

// untagged returns the Go field behind f, if its name was left to rpcgen.
func (d *document) untagged(f *schema.Field) *idl.Field {
	if extra := d.fields[f]; extra != nil && len(extra.model) > 0 && !extra.model[0].Pinned {
		return extra.model[0]
	}
	return nil
}

// goPath returns the selectors of an untagged field in an embedded struct, or "".
// The lock records them where a field of the same name has forced a longer one.
func (d *document) goPath(f *schema.Field) string {
	if source := d.untagged(f); source != nil && len(source.Path) > 1 {
		return schema.Identifier(strings.Join(source.Path, "_"))
	}
	return ""
}

// publish writes what the lock has settled into the model.
func (d *document) publish(pkg *idl.Package) {
	for f, extra := range d.fields {
		for _, target := range extra.model {
			target.Name, target.Number = f.Name, f.Number
		}
	}
	services := byName(d.services)
	for _, f := range pkg.Files {
		for _, s := range f.Services {
			methods := byName(services[s.Name].methods)
			signatures := make([]schema.Signature, len(s.Methods))
			for i, m := range s.Methods {
				signatures[i] = methods[m.Name].signature
			}
			s.FullName, s.Schema = d.pkg+"."+s.Name, schema.Encode(signatures)
		}
		for _, e := range f.Errors {
			name := strings.TrimPrefix(e.Name, "*")
			e.FullName = strings.TrimSuffix(e.Name, name) + d.pkg + "." + name
		}
	}
}

type named interface{ base() *item }

func byName[T named](items []T) map[string]T {
	index := make(map[string]T, len(items))
	for _, it := range items {
		index[it.base().name] = it
	}
	return index
}

// A matching sorts the items of an old and a new document by whether their names remain.
type matching[T named] struct {
	kept           [][2]T // old, new
	removed, added []T
}

func matchNames[T named](old, next []T) matching[T] {
	var m matching[T]
	before, after := byName(old), byName(next)
	for _, it := range next {
		if earlier, ok := before[it.base().name]; ok {
			m.kept = append(m.kept, [2]T{earlier, it})
		} else {
			m.added = append(m.added, it)
		}
	}
	for _, it := range old {
		if _, ok := after[it.base().name]; !ok {
			m.removed = append(m.removed, it)
		}
	}
	return m
}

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

// A meeting is a place where a message of the old document meets one of the new.
type meeting struct {
	place     string
	pos       token.Position
	old, next *schema.Message
}

// meetings returns the methods, errors and stored messages that two documents share.
func meetings(old, next *document) []meeting {
	var all []meeting
	for _, s := range matchNames(old.services, next.services).kept {
		for _, m := range matchNames(s[0].methods, s[1].methods).kept {
			all = append(all, meeting{s[1].name + "." + m[1].name, m[1].pos, m[0].signature.Message(), m[1].signature.Message()})
		}
	}
	// A stored message's name is not in its bytes, so a renamed one simply carries on.
	codecs := matchNames(old.codecs, next.codecs)
	renamed := likelyRenames(codecs.removed, codecs.added, func(a, b *root) int { return likeness(a.body, b.body) })
	for _, r := range slices.Concat(matchNames(old.errors, next.errors).kept, codecs.kept, renamed) {
		all = append(all, meeting{r[1].name, r[1].pos, r[0].message(), r[1].message()})
	}
	return all
}

// likeness is zero for fields of different types, and grows with what their structs have in common.
func likeness(a, b *schema.Field) int {
	if a.Shape() != b.Shape() {
		return 0
	}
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
