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

	dropsUnknown bool // in some build it has no wire.Unknown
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
	optional bool              // as read from a lock; see mayBeLost
	imported *idl.ProtoMessage // a well-known type, declared by name
	path     string            // the selectors of an untagged field of an embedded struct
	model    []*idl.Field      // the field in each generated file
}

// mayBeLost reports whether the field is tagged optional, in every build that has it.
func (f *field) mayBeLost() bool {
	return f.optional || len(f.model) > 0 && !slices.ContainsFunc(f.model, func(source *idl.Field) bool { return !source.Optional })
}

// source returns the Go field behind f, or nil if d was read from a lock.
func (d *document) source(f *schema.Field) *idl.Field {
	if extra := d.fields[f]; extra != nil && len(extra.model) > 0 {
		return extra.model[0]
	}
	return nil
}

// untagged returns the Go field behind f, if its name was left to rpcgen.
func (d *document) untagged(f *schema.Field) *idl.Field {
	if source := d.source(f); source != nil && !source.Pinned {
		return source
	}
	return nil
}

// path returns the field.path of f.
func (d *document) path(f *schema.Field) string {
	if extra := d.fields[f]; extra != nil {
		return extra.path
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
	services, errors := byName(d.services), byName(d.errors)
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
			if body := errors[e.Name].body; body != nil {
				e.Schema = schema.Encode([]schema.Signature{{Name: "Error", Bodies: [4]*schema.Message{body.Message}, Details: [4]string{body.Detail}}})
			}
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

// A sharedRoot is a method, error or stored message that two documents both have, with its message in each.
type sharedRoot struct {
	place     string
	pos       token.Position
	old, next *schema.Message
}

func sharedRoots(old, next *document) []sharedRoot {
	var all []sharedRoot
	for _, s := range matchNames(old.services, next.services).kept {
		for _, m := range matchNames(s[0].methods, s[1].methods).kept {
			all = append(all, sharedRoot{s[1].name + "." + m[1].name, m[1].pos, m[0].signature.Message(), m[1].signature.Message()})
		}
	}
	for _, r := range slices.Concat(matchNames(old.errors, next.errors).kept, matchCodecs(old, next).kept) {
		all = append(all, sharedRoot{r[1].name, r[1].pos, r[0].message(), r[1].message()})
	}
	return all
}

// matchCodecs counts a renamed stored message as kept, since its name is not in its bytes.
func matchCodecs(old, next *document) matching[*root] {
	m := matchNames(old.codecs, next.codecs)
	for _, pair := range likelyRenames(m.removed, m.added, func(a, b *root) int { return likeness(a.body, b.body) }) {
		m.kept = append(m.kept, pair)
		m.removed = slices.DeleteFunc(m.removed, func(r *root) bool { return r == pair[0] })
	}
	return m
}
