package lock

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A lowering turns the model into a document. The files of a package are its
// variants under build constraints, and what they declare under one name is merged.
type lowering struct {
	*document
	names       schema.Names
	helpers     map[string]*schema.Message
	diagnostics idl.Diagnostics
}

func lower(pkg *idl.Package, protoPackage string) (*document, error) {
	l := lowering{document: newDocument(protoPackage), names: schema.Names{}, helpers: map[string]*schema.Message{}}
	var messages []*idl.Message
	responses := map[*idl.Message]bool{}
	for _, f := range pkg.Files {
		messages = append(messages, f.Messages()...)
		for _, s := range f.Services {
			l.names[s.Name] = true
			for _, m := range s.Methods {
				if m.Response != nil {
					responses[m.Response.Message] = true
				}
			}
		}
	}
	for _, m := range messages {
		kind := kinds[m.Form]
		if responses[m] {
			kind = schema.Params // even the Wrapper of a single result, since the method may gain more
		}
		if l.messages[m.Name] == nil {
			l.names[m.Name] = true
			l.declare(item{m.Name, m.Doc, m.Pos}, kind)
		}
	}
	for _, m := range messages {
		l.fill(l.messages[m.Name], m)
	}
	for _, f := range pkg.Files {
		l.file(f)
	}
	return l.document, l.diagnostics.Err()
}

var kinds = map[idl.Form]schema.Kind{idl.Struct: schema.Struct, idl.Tuple: schema.Params, idl.Wrapper: schema.Wrapper, idl.Union: schema.Union, idl.Converted: schema.Wrapper}

func (d *document) declare(it item, kind schema.Kind) *message {
	m := &message{item: it, schema: &schema.Message{Name: it.name, Kind: kind}}
	d.messages[it.name] = m
	return m
}

func (l *lowering) differs(pos token.Position, what, one, other string) {
	if one != other {
		l.diagnostics.Addf(pos, "%s is %s in one build and %s in another, so the two could not talk; use one type in both, or different names", what, one, other)
	}
}

func (l *lowering) fill(m *message, from *idl.Message) {
	earlier := m.schema.Fields
	m.dropsUnknown = m.dropsUnknown || from.Unknown == nil
	for _, source := range from.Fields {
		i := slices.IndexFunc(earlier, func(f *schema.Field) bool { return f.Name == source.Name })
		if i >= 0 {
			extra := l.fields[earlier[i]]
			l.differs(source.Pos, "field "+m.name+"."+source.Name, shape(extra.model[0].Type, nil)+messageNames(extra.model[0].Type), shape(source.Type, nil)+messageNames(source.Type))
			extra.model, extra.critical = append(extra.model, source), extra.critical || source.Critical
			continue
		}
		f := l.field(m.name, source.Name, source.Type)
		f.Detail = detail(f, source.Type)
		if m.schema.Kind == schema.Wrapper {
			f.Number = 1
		}
		extra := l.fields[f]
		extra.doc, extra.pos, extra.critical, extra.model = source.Doc, source.Pos, source.Critical, []*idl.Field{source}
		if !source.Pinned && len(source.Path) > 1 {
			extra.path = schema.Identifier(strings.Join(source.Path, "_"))
		}
		m.schema.Fields = append(m.schema.Fields, f)
	}
}

// messageNames lists the messages that t refers to directly.
func messageNames(t *idl.Type) string {
	switch {
	case t == nil:
		return ""
	case t.Message != nil:
		return " " + t.Message.Name
	}
	return messageNames(t.Key) + messageNames(t.Elem)
}

func detail(f *schema.Field, t *idl.Type) string {
	if text := shape(t, nil); text != f.Shape() {
		return text
	}
	return ""
}

func (l *lowering) field(owner, name string, t *idl.Type) *schema.Field {
	f := &schema.Field{Name: name, Label: schema.Single}
	l.fields[f] = new(field)
	switch t.Kind {
	case idl.Map:
		key, value := l.field(owner, "key", t.Key), l.field(owner, "value", t.Elem)
		key.Number, value.Number = 1, 2
		entry := l.declare(item{name: l.names.Claim(owner + entryName(name))}, schema.Wrapper).schema
		entry.Fields = []*schema.Field{key, value}
		f.Label, f.Type, f.Message = schema.Map, schema.Nested, entry
		return f
	case idl.Slice, idl.Array:
		f.Label, t = schema.Repeated, t.Elem
	case idl.Pointer:
		t = t.Elem
	}
	if t.Kind == idl.Nullable {
		if t = t.Elem; t.Kind == idl.Nested {
			l.messages[t.Message.Name].nullable = true
		}
	}
	switch f.Type = scalarType(t); t.Kind {
	case idl.Nested:
		m := l.messages[t.Message.Name]
		f.Message, m.nullable = m.schema, m.nullable || t.Message.Form == idl.Converted
	case idl.Any:
		f.Message = l.anyValue()
	case idl.Cause:
		f.Message = l.cause()
	case idl.Time:
		f.Message = l.helper("Time", "An instant in Unix time, and its zone's offset in seconds east of UTC.\nIt reads as a google.protobuf.Timestamp too.",
			schema.Time, []string{"seconds", "nanos", "offset"}, schema.Int64, schema.Int32, schema.Sint64)
	case idl.Complex:
		part := scalarType(&idl.Type{Kind: idl.Float, Bits: t.Bits / 2})
		f.Message = l.helper(fmt.Sprint("Complex", t.Bits), "", schema.Wrapper, []string{"real", "imag"}, part, part)
	case idl.Proto:
		if schema.IsWellKnown(t.Proto.File) {
			l.fields[f].imported = t.Proto
		}
	}
	return f
}

// scalarType returns the protobuf type of a single kind. A protobuf message is
// declared as its bytes, so that the lock compiles without that message's source.
func scalarType(t *idl.Type) schema.Type {
	pick := func(narrow, wide schema.Type) schema.Type {
		if t.Bits == 0 || t.Bits == 64 {
			return wide
		}
		return narrow
	}
	switch t.Kind {
	case idl.Bool:
		return schema.Bool
	case idl.Int, idl.Duration:
		return pick(schema.Int32, schema.Int64)
	case idl.Uint:
		return pick(schema.Uint32, schema.Uint64)
	case idl.Float:
		return pick(schema.Float, schema.Double)
	case idl.String, idl.Text:
		return schema.String
	case idl.Bytes, idl.ByteArray, idl.Binary, idl.Proto:
		return schema.Bytes
	}
	return schema.Nested
}

// helper returns a message that the lock declares once for all fields of a kind.
func (l *lowering) helper(name, doc string, kind schema.Kind, fields []string, types ...schema.Type) *schema.Message {
	if l.helpers[name] == nil {
		m := l.declare(item{name: l.names.Claim(name), doc: doc}, kind).schema
		for i, t := range types {
			f := &schema.Field{Name: fields[i], Number: int32(i + 1), Label: schema.Single, Type: t}
			m.Fields, l.fields[f] = append(m.Fields, f), new(field)
		}
		l.helpers[name] = m
	}
	return l.helpers[name]
}

// shape returns what the lock and peers know of a Go type: all but its names
// and the insides of structs. open lists the wrappers that are being described.
func shape(t *idl.Type, open []*idl.Message) string {
	switch t.Kind {
	case idl.Int:
		return fmt.Sprint("int", cmp.Or(t.Bits, 64))
	case idl.Uint:
		return fmt.Sprint("uint", cmp.Or(t.Bits, 64))
	case idl.Float:
		return fmt.Sprint("float", t.Bits)
	case idl.Complex:
		return fmt.Sprint("complex", t.Bits)
	case idl.Duration:
		return "duration"
	case idl.Time:
		return "time"
	case idl.ByteArray:
		return fmt.Sprintf("[%d]byte", t.Len)
	case idl.Binary:
		return marshaledShape("binary", t)
	case idl.Text:
		return marshaledShape("text", t)
	case idl.Any:
		return "any"
	case idl.Cause:
		return "error"
	case idl.Proto:
		return schema.ProtoDetail + t.Proto.FullName
	case idl.Nested:
		return messageShape(t.Message, open)
	case idl.Nullable, idl.Pointer:
		if t.Elem.Kind == idl.Proto {
			return shape(t.Elem, open)
		}
		return "*" + shape(t.Elem, open)
	case idl.Slice:
		return "[]" + shape(t.Elem, open)
	case idl.Array:
		return fmt.Sprintf("[%d]%s", t.Len, shape(t.Elem, open))
	case idl.Map:
		return "map[" + shape(t.Key, open) + "]" + shape(t.Elem, open)
	}
	return string(scalarType(t))
}

// marshaledShape gives "text", "binary.netip.Addr" or "text-json.big.Amount".
func marshaledShape(kind string, t *idl.Type) string {
	return strings.TrimSuffix(strings.TrimSuffix(kind+"-"+t.Format, "-")+"."+t.Library, ".")
}

func messageShape(m *idl.Message, open []*idl.Message) string {
	switch {
	case m.Form == idl.Union:
		return "union"
	case m.Form != idl.Wrapper && m.Form != idl.Converted:
		return "struct"
	case slices.Contains(open, m):
		return "self"
	case m.Form == idl.Converted:
		return "converted(" + shape(m.Fields[0].Type, append(open, m)) + ")"
	}
	return shape(m.Fields[0].Type, append(open, m))
}

func (l *lowering) body(t *idl.Type) *schema.Field {
	f := l.field("", "", t)
	body := newBody(f.Message, "")
	if f.Message.Kind != schema.Params {
		body.Detail = detail(f, t)
	}
	return body
}

func (l *lowering) file(f *idl.File) {
	for _, s := range f.Services {
		i := slices.IndexFunc(l.services, func(other *service) bool { return other.name == s.Name })
		if i < 0 {
			i, l.services = len(l.services), append(l.services, &service{item: item{s.Name, s.Doc, s.Pos}})
		}
		l.methods(l.services[i], s.Methods)
	}
	for _, e := range f.Errors {
		l.errors = l.root(l.errors, item{name: e.Name, pos: e.Pos}, e.Body)
	}
	for _, c := range f.Codecs {
		l.codecs = l.root(l.codecs, item{name: c.Name, pos: c.Pos}, c.Body)
	}
}

func (l *lowering) methods(s *service, methods []*idl.Method) {
	earlier := byName(s.methods)
	for _, source := range methods {
		m := &method{item: item{source.Name, source.Doc, source.Pos}, idempotent: source.Idempotent}
		m.signature = schema.Signature{Name: source.Name, OneWay: source.OneWay}
		for part, t := range [...]*idl.Type{schema.Request: source.Request, schema.Response: source.Response, schema.In: source.In, schema.Out: source.Out} {
			if t != nil {
				body := l.body(t)
				m.signature.Bodies[part], m.signature.Details[part] = body.Message, body.Detail
			}
		}
		if other := earlier[m.name]; other != nil {
			l.differs(m.pos, "method "+s.name+"."+m.name, outline(other.signature.Shape(), other.signature.Message()), outline(m.signature.Shape(), m.signature.Message()))
		} else {
			s.methods = append(s.methods, m)
		}
	}
}

func (l *lowering) root(roots []*root, it item, t *idl.Type) []*root {
	r := &root{item: it}
	if t != nil {
		r.body = l.body(t)
	}
	if i := slices.IndexFunc(roots, func(other *root) bool { return other.name == r.name }); i >= 0 {
		l.differs(r.pos, r.name, outline("a value", roots[i].message()), outline("a value", r.message()))
		return roots
	}
	return append(roots, r)
}

// outline follows a description with the names of the messages that a method or root sends.
func outline(description string, bodies *schema.Message) string {
	for _, f := range bodies.Fields {
		description += strings.TrimRight(" "+f.Message.Name+" "+f.Detail, " ")
	}
	return description
}
