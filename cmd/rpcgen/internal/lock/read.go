package lock

import (
	"cmp"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

const restore = "restore the lock from version control"

// A reader parses the part of protobuf's language that locks use, however it
// is laid out. After the first error it sees only the end of the file.
type reader struct {
	*document
	words   []word // ends with an empty word
	notes   settings
	defined map[string]bool
	err     error
}

func read(f *File) (*document, error) {
	if err := textfile.Check(f.Name, f.Data); err != nil {
		return nil, err
	}
	words, standalone, err := scan(f)
	if err != nil {
		return nil, err
	}
	r := reader{document: newDocument(""), words: words, notes: settings{}, defined: map[string]bool{}}
	start := token.Position{Filename: f.Name, Line: 1, Column: 1}
	if i := slices.IndexFunc(standalone, func(w word) bool { return w.notes.has("lock") }); i < 0 {
		return nil, fault(start, "the lock lacks its line `// %s lock=%s`; %s", annotationPrefix, formatVersion, restore)
	} else if version := standalone[i].notes["lock"]; version != formatVersion {
		return nil, fault(standalone[i].pos, "the lock has format %.16q, and this rpcgen knows only %s; upgrade rpcgen", version, formatVersion)
	}
	for r.peek() != "" {
		r.statement()
	}
	for _, w := range standalone {
		r.root(w)
	}
	if r.pkg == "" || len(r.services)+len(r.errors)+len(r.codecs) == 0 {
		r.failf(start, "the lock is incomplete; %s", restore)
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
		r.err, r.words = fault(pos, format, args...), r.words[len(r.words)-1:]
	}
}

func (r *reader) peek() string { return r.words[0].text }

// next takes a word, and adds its annotations to those of the statement.
func (r *reader) next() word {
	w := r.words[0]
	if len(r.words) > 1 {
		r.words = r.words[1:]
	}
	maps.Copy(r.notes, w.notes)
	return w
}

func (r *reader) accept(text string) bool {
	ok := r.peek() == text
	if ok {
		r.next()
	}
	return ok
}

func (r *reader) unexpected(want string) {
	found := "the end of the file"
	if r.peek() != "" {
		found = strconv.Quote(r.peek()[:min(len(r.peek()), 40)])
	}
	r.failf(r.words[0].pos, "the lock is damaged: expected %s, found %s; %s", want, found, restore)
}

func (r *reader) expect(texts ...string) {
	for _, text := range texts {
		if !r.accept(text) {
			r.unexpected(strconv.Quote(text))
		}
	}
}

// skipThrough passes over what does not matter to the lock, such as an option.
func (r *reader) skipThrough(end string) {
	for r.peek() != "" && r.peek() != end {
		r.next()
	}
	r.expect(end)
}

// block calls statement for each statement up to the closing brace.
func (r *reader) block(statement func()) {
	for r.peek() != "" && r.peek() != "}" {
		if r.peek() == "option" {
			r.skipThrough(";")
		} else if !r.accept(";") {
			r.notes = settings{}
			statement()
		}
	}
	r.expect("}")
}

func (r *reader) name() item {
	if !schema.IsIdentifier(r.peek()) {
		r.unexpected("a name")
	}
	w := r.next()
	return item{name: w.text, pos: w.pos}
}

func (r *reader) number() int32 {
	if r.accept("max") {
		return schema.NilNumber - 1
	}
	n, err := strconv.ParseUint(r.peek(), 0, 29)
	if err != nil || n == 0 {
		r.unexpected("a field number")
	}
	r.next()
	return int32(n)
}

func (r *reader) statement() {
	r.notes = settings{}
	switch {
	case r.peek() == "syntax" || r.peek() == "import" || r.peek() == "option" || r.peek() == ";":
		r.skipThrough(";")
	case r.accept("package"):
		if !schema.IsFullName(r.peek()) {
			r.unexpected("a package name")
		}
		w := r.next()
		r.pkg, r.pos = w.text, w.pos
		r.expect(";")
	case r.accept("service"):
		s := &service{item: r.name()}
		r.expect("{")
		r.block(func() { s.methods = append(s.methods, r.method()) })
		unique(r, "method", s.methods)
		r.services = append(r.services, s)
	case r.accept("message"):
		r.message()
	default:
		r.unexpected("a service or message")
	}
}

// refer returns the message of a name that may be qualified, and may be declared later.
func (r *reader) refer(w word) *message {
	name := w.text[strings.LastIndexByte(w.text, '.')+1:]
	if !schema.IsIdentifier(name) {
		r.failf(w.pos, "the lock is damaged: expected a type, found %.40q; %s", w.text, restore)
	}
	if r.messages[name] == nil {
		r.declare(item{name: name, pos: w.pos}, schema.Struct)
	}
	return r.messages[name]
}

func (r *reader) root(w word) {
	it := &root{item: item{pos: w.pos}}
	if w.notes.has("body") || w.notes.has("message") {
		it.body = newBody(r.refer(word{text: w.notes["body"], pos: w.pos}).schema, w.notes["type"])
	}
	if w.notes.has("error") {
		it.name, r.errors = w.notes["error"], append(r.errors, it)
	} else if w.notes.has("message") {
		it.name, r.codecs = w.notes["message"], append(r.codecs, it)
	}
}

func (r *reader) method() *method {
	r.expect("rpc")
	m := &method{item: r.name()}
	s := &m.signature
	body := func(single, streamed schema.Part) {
		r.expect("(")
		if r.accept("stream") {
			single = streamed
		}
		s.Bodies[single] = r.refer(r.next()).schema
		r.expect(")")
	}
	body(schema.Request, schema.In)
	r.expect("returns")
	body(schema.Response, schema.Out)
	if r.accept("{") {
		r.block(func() { r.unexpected("an option") })
	} else {
		r.expect(";")
	}
	if s.Bodies[schema.In] != nil {
		s.Bodies[schema.Request] = r.refer(word{text: r.notes["request"], pos: m.pos}).schema
	}
	s.Name, s.Details[schema.In], s.Details[schema.Out] = m.name, r.notes["in"], r.notes["out"]
	if s.OneWay = r.notes.has("oneway"); s.OneWay {
		s.Bodies = [4]*schema.Message{schema.Request: s.Bodies[schema.Request]}
	}
	return m
}

func (r *reader) message() {
	it := r.name()
	if r.defined[it.name] {
		r.twice("message", it)
	}
	m := r.refer(word{text: it.name, pos: it.pos})
	m.pos, r.defined[it.name] = it.pos, true
	r.expect("{")
	m.dropsUnknown = !r.notes.has("unknown")
	for _, kind := range slices.Sorted(maps.Keys(kindWords)) {
		if r.notes.has(kindWords[kind]) {
			m.schema.Kind = kind
		}
	}
	r.block(func() {
		switch {
		case r.accept("reserved"):
			r.reserved(m)
		case r.accept("oneof"):
			r.name()
			r.expect("{")
			if m.schema.Kind != schema.Any {
				m.schema.Kind = schema.Union
			}
			r.block(func() { r.field(m, schema.Single) })
		case r.accept("optional"):
			r.field(m, schema.Single)
		case r.accept("repeated"):
			r.field(m, schema.Repeated)
		case r.accept("map"):
			r.field(m, schema.Map)
		default:
			r.unexpected("a field")
		}
	})
	r.checkNumbers(m)
}

func (r *reader) reserved(m *message) {
	if strings.HasPrefix(r.peek(), `"`) {
		r.skipThrough(";")
		return
	}
	for more := true; more; more = r.accept(",") {
		s := span{first: r.number()}
		if s.last = s.first; r.accept("to") {
			s.last = max(s.first, r.number())
		}
		m.reserved = append(m.reserved, s)
	}
	r.expect(";")
	if was := r.notes["was"]; schema.IsIdentifier(was) {
		m.reserved[len(m.reserved)-1].was = was
	}
}

func (r *reader) field(m *message, label schema.Label) {
	var f *schema.Field
	if label == schema.Map {
		r.expect("<")
		key := r.fieldType("key", 1)
		r.expect(",")
		value := r.fieldType("value", 2)
		r.expect(">")
		f = &schema.Field{Type: schema.Nested, Message: &schema.Message{Kind: schema.Wrapper, Fields: []*schema.Field{key, value}}}
	} else {
		f = r.fieldType("", 0)
	}
	it := r.name()
	r.expect("=")
	f.Name, f.Label, f.Number = it.name, label, r.number()
	if r.accept("[") {
		r.skipThrough("]")
	}
	r.expect(";")
	if f.Detail = r.notes["type"]; label == schema.Repeated && strings.HasPrefix(f.Detail, "map[") {
		f.Label = schema.Map
	}
	if f.Number < schema.NilNumber {
		m.schema.Fields, r.fields[f] = append(m.schema.Fields, f), &field{pos: it.pos, path: r.notes["embedded"], critical: r.notes.has("critical"), optional: r.notes.has("optional")}
	}
}

func (r *reader) fieldType(name string, number int32) *schema.Field {
	f := &schema.Field{Name: name, Number: number, Label: schema.Single}
	switch w := r.next(); {
	case schema.Type(w.text).Scalar():
		f.Type = schema.Type(w.text)
	case strings.HasPrefix(strings.TrimPrefix(w.text, "."), "google.protobuf."):
		f.Type = schema.Bytes
	default:
		f.Type, f.Message = schema.Nested, r.refer(w).schema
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
