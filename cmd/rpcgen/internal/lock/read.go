package lock

import (
	"bytes"
	"cmp"
	"errors"
	"go/token"
	"maps"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"

	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

const restore = "restore the lock from version control"

// A reader fills a document from a lock's syntax tree, and keeps the first error. The lock
// is parsed but not compiled, so that what a merge leaves in it can be explained as such.
type reader struct {
	*document
	file        *ast.FileNode
	annotations map[ast.Token]settings // by the token that they follow
	defined     map[string]bool
	err         error
}

func read(f *File) (*document, error) {
	file, err := parse(f)
	if err != nil {
		return nil, err
	}
	r := reader{document: newDocument(""), file: file, annotations: map[ast.Token]settings{}, defined: map[string]bool{}}
	r.readAnnotations()
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.PackageNode:
			r.pkg, r.pos = string(decl.Name.AsIdentifier()), r.at(decl.Name)
		case *ast.ServiceNode:
			r.service(decl)
		case *ast.MessageNode:
			r.message(decl)
		case *ast.ImportNode:
		default:
			r.other(decl, "a service or message")
		}
	}
	if r.pkg == "" || len(r.services)+len(r.errors)+len(r.codecs) == 0 {
		r.failf(token.Position{Filename: f.Name, Line: 1, Column: 1}, "the lock is incomplete; %s", restore)
	}
	for _, name := range slices.Sorted(maps.Keys(r.messages)) {
		if !r.defined[name] {
			r.failf(r.messages[name].pos, "message %s is missing from the lock; %s", name, restore)
		}
	}
	unique(&r, "service", r.services)
	unique(&r, "error", r.errors)
	unique(&r, "stored message", r.codecs)
	r.noteKeepers(f.Stubs)
	return r.document, r.err
}

// parse looks for a wrong encoding, a merge conflict and an unknown format first,
// because each of them would otherwise show as a puzzling syntax error.
func parse(f *File) (*ast.FileNode, error) {
	if err := textfile.Check(f.Name, f.Data); err != nil {
		return nil, err
	}
	pos, versioned := token.Position{Filename: f.Name, Column: 1}, false
	for line := range strings.Lines(strings.TrimPrefix(string(f.Data), "\ufeff")) {
		pos.Line++
		switch line[:min(len(line), 7)] {
		case "<<<<<<<", "|||||||", "=======", ">>>>>>>":
			return nil, fault(pos, "merge conflict in the lock; take the side that has been released (git checkout --ours or --theirs), then run rpcgen to add the other side's changes")
		}
		if notes, first := parseAnnotation(line); first == "lock" && !versioned {
			if versioned = true; notes["lock"] != formatVersion {
				return nil, fault(pos, "the lock has format %.16q, and this rpcgen knows only %s; upgrade rpcgen", notes["lock"], formatVersion)
			}
		}
	}
	if pos.Line = 1; !versioned {
		return nil, fault(pos, "the lock lacks its line `// %s lock=%s`; %s", annotationPrefix, formatVersion, restore)
	}
	file, err := parser.Parse(f.Name, bytes.NewReader(f.Data), reporter.NewHandler(nil))
	if syntax, ok := errors.AsType[reporter.ErrorWithPos](err); ok {
		return nil, fault(position(syntax.GetPosition()), "the lock is damaged: %.120s; %s", syntax.Unwrap(), restore)
	}
	return file, err
}

func position(p ast.SourcePos) token.Position {
	return token.Position{Filename: p.Filename, Line: p.Line, Column: p.Col}
}

func (r *reader) at(n ast.Node) token.Position { return position(r.file.NodeInfo(n).Start()) }

func (r *reader) item(name ast.IdentValueNode) item {
	return item{name: string(name.AsIdentifier()), pos: r.at(name)}
}

func unique[T named](r *reader, what string, items []T) {
	seen := schema.Names{}
	for _, it := range items {
		if seen[it.base().name] {
			r.twice(what, *it.base())
		}
		seen[it.base().name] = true
	}
}

func (r *reader) twice(what string, it item) {
	r.failf(it.pos, "%s %s is in the lock twice, as can happen in a merge; remove the one that has not been released", what, it.name)
}

func (r *reader) failf(pos token.Position, format string, args ...any) {
	if r.err == nil {
		r.err = fault(pos, format, args...)
	}
}

func (r *reader) unexpected(n ast.Node, want string) {
	r.failf(r.at(n), "the lock is damaged: expected %s, found %.40q; %s", want, r.file.TokenInfo(n.Start()).RawText(), restore)
}

// other passes over an option, which does not matter to the lock, and refuses anything else.
func (r *reader) other(decl ast.Node, want string) {
	switch decl.(type) {
	case *ast.OptionNode, *ast.EmptyDeclNode:
	default:
		r.unexpected(decl, want)
	}
}

func (r *reader) number(n ast.IntValueNode) int32 {
	number, ok := ast.AsInt32(n, 1, schema.CriticalNumber)
	if !ok {
		r.unexpected(n, "a field number")
	}
	return number
}

// refer returns the message of a name that may be qualified, and may be declared later.
func (r *reader) refer(it item) *message {
	name := it.name[strings.LastIndexByte(it.name, '.')+1:]
	if !schema.IsIdentifier(name) {
		r.failf(it.pos, "the lock is damaged: expected a type, found %.40q; %s", it.name, restore)
	}
	if r.messages[name] == nil {
		r.declare(item{name: name, pos: it.pos}, schema.Struct)
	}
	return r.messages[name]
}

func (r *reader) root(notes settings, pos token.Position) {
	it := &root{item: item{pos: pos}}
	if notes.has("body") || notes.has("message") {
		it.body = newBody(r.refer(item{name: notes["body"], pos: pos}).schema, notes["type"])
	}
	if notes.has("error") {
		it.name, r.errors = notes["error"], append(r.errors, it)
	} else {
		it.name, r.codecs = notes["message"], append(r.codecs, it)
	}
}

func (r *reader) service(n *ast.ServiceNode) {
	s := &service{item: r.item(n.Name)}
	for _, decl := range n.Decls {
		if rpc, ok := decl.(*ast.RPCNode); ok {
			s.methods = append(s.methods, r.method(rpc))
		}
	}
	unique(r, "method", s.methods)
	r.services = append(r.services, s)
}

func (r *reader) method(n *ast.RPCNode) *method {
	m, notes := &method{item: r.item(n.Name)}, r.notes(n.Start(), n.End())
	s := &m.signature
	body := func(t *ast.RPCTypeNode, single, streamed schema.Part) {
		if t.Stream != nil {
			single = streamed
		}
		s.Bodies[single] = r.refer(r.item(t.MessageType)).schema
	}
	body(n.Input, schema.Request, schema.In)
	body(n.Output, schema.Response, schema.Out)
	if s.Bodies[schema.In] != nil {
		s.Bodies[schema.Request] = r.refer(item{name: notes["request"], pos: m.pos}).schema
	}
	s.Name, s.Details[schema.In], s.Details[schema.Out] = m.name, notes["in"], notes["out"]
	if s.OneWay = notes.has("oneway"); s.OneWay {
		s.Bodies = [4]*schema.Message{schema.Request: s.Bodies[schema.Request]}
	}
	return m
}

func (r *reader) message(n *ast.MessageNode) {
	it, notes := r.item(n.Name), r.notes(n.Start(), n.OpenBrace.End())
	if r.defined[it.name] {
		r.twice("message", it)
	}
	m := r.refer(it)
	m.pos, m.dropsUnknown, r.defined[it.name] = it.pos, !notes.has("unknown"), true
	for _, kind := range slices.Sorted(maps.Keys(kindWords)) {
		if notes.has(kindWords[kind]) {
			m.schema.Kind = kind
		}
	}
	for _, decl := range n.Decls {
		r.member(m, decl)
	}
	r.checkNumbers(m)
}

func (r *reader) member(m *message, decl ast.Node) {
	switch n := decl.(type) {
	case *ast.ReservedNode:
		r.reserved(m, n)
	case *ast.OneofNode:
		if m.schema.Kind != schema.Any {
			m.schema.Kind = schema.Union
		}
		for _, decl := range n.Decls {
			r.member(m, decl)
		}
	case *ast.FieldNode:
		f := r.fieldOfType(n.FldType, "", 0)
		if n.Label.Repeated {
			f.Label = schema.Repeated
		}
		r.field(m, f, n, n.Name, n.Tag)
	case *ast.MapFieldNode:
		key, value := r.fieldOfType(n.MapType.KeyType, "key", 1), r.fieldOfType(n.MapType.ValueType, "value", 2)
		entry := &schema.Message{Kind: schema.Wrapper, Fields: []*schema.Field{key, value}}
		r.field(m, &schema.Field{Label: schema.Map, Type: schema.Nested, Message: entry}, n, n.Name, n.Tag)
	default:
		r.other(decl, "a field")
	}
}

func (r *reader) reserved(m *message, n *ast.ReservedNode) {
	for _, numbers := range n.Ranges {
		s := span{first: r.number(numbers.StartVal)}
		if numbers.Max != nil {
			s.last = schema.NilNumber - 1
		} else if numbers.EndVal != nil {
			s.last = r.number(numbers.EndVal)
		}
		s.last = max(s.first, s.last)
		m.reserved = append(m.reserved, s)
	}
	if was := r.notes(n.Start(), n.End())["was"]; len(n.Ranges) > 0 && schema.IsIdentifier(was) {
		m.reserved[len(m.reserved)-1].was = was
	}
}

// field completes f, which has its type and label, and adds it to m.
func (r *reader) field(m *message, f *schema.Field, decl ast.Node, name *ast.IdentNode, number *ast.UintLiteralNode) {
	if number == nil { // the parser leaves this check to the compiler
		r.failf(r.at(name), "the lock is damaged: field %s has no number; %s", name.Val, restore)
		return
	}
	notes := r.notes(decl.Start(), decl.End())
	f.Name, f.Number, f.Detail = name.Val, r.number(number), notes["type"]
	if f.Label == schema.Repeated && strings.HasPrefix(f.Detail, "map[") {
		f.Label = schema.Map
	}
	if f.Number < schema.NilNumber {
		m.schema.Fields = append(m.schema.Fields, f)
		r.fields[f] = &field{pos: r.at(name), path: notes["embedded"], critical: notes.has("critical"), optional: notes.has("optional")}
	}
}

func (r *reader) fieldOfType(typeName ast.IdentValueNode, name string, number int32) *schema.Field {
	f := &schema.Field{Name: name, Number: number, Label: schema.Single}
	switch text := string(typeName.AsIdentifier()); {
	case schema.Type(text).Scalar():
		f.Type = schema.Type(text)
	case strings.HasPrefix(strings.TrimPrefix(text, "."), "google.protobuf."):
		f.Type = schema.Bytes
	default:
		f.Type, f.Message = schema.Nested, r.refer(r.item(typeName)).schema
	}
	return f
}

// checkNumbers finds what a merge leaves when two branches each took the next number.
func (r *reader) checkNumbers(m *message) {
	spans := slices.Clone(m.reserved)
	names := schema.Names{}
	for _, f := range m.schema.Fields {
		if names[f.Name] {
			r.twice("field", item{name: m.name + "." + f.Name, pos: r.fields[f].pos})
		}
		names[f.Name] = true
		spans = append(spans, span{f.Number, f.Number, f.Name})
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for i := 1; i < len(spans); i++ {
		if a, b := spans[i-1], spans[i]; b.first <= a.last {
			r.failf(m.pos, "merge conflict in the lock: message %s uses number %d for both %s and %s; remove the line that has not been released, then run rpcgen",
				m.name, b.first, cmp.Or(a.was, "a removed field"), cmp.Or(b.was, "a removed field"))
		}
	}
}
